"""Audio from the simulation bridge, which also sets the node's clock."""

import math
from collections.abc import Sequence

from hydrofix.core import sockets, wire
from hydrofix.core.clock import Clock
from hydrofix.core.site import Site
from hydrofix.node.sources.base import Heard


class BridgeSource:
    fault = None

    def __init__(self, site: Site, node_ids: Sequence[str], clock: Clock) -> None:
        self._clock = clock
        self._owners = {wire.audio_topic(node_id): node_id for node_id in node_ids}
        self.wakeup = sockets.subscribe(
            site.network.bridge_host, site.network.bridge_port, *self._owners
        )

    def wait_s(self) -> float:
        return math.inf

    def read(self) -> Heard:
        heard = [
            (self._owners[topic], message.block)
            for topic, message in wire.published(sockets.waiting(self.wakeup))
            if topic in self._owners and isinstance(message, wire.Audio)
        ]
        if heard:
            self._clock.set(heard[-1][1].end_s)
        return heard

    def close(self) -> None:
        self.wakeup.close()
