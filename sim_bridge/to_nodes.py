"""Playing a sea to node processes, in real time or faster."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing

import zmq

from hydrofix.core import sockets, wire
from hydrofix.core.site import Site
from hydrofix.sim_bridge.beats import Beat, Sea, paced

log = logging.getLogger(__name__)

PATIENCE_S = 5.0
"""How long after the last node joined, or after opening, the bridge starts without the rest."""


class Bridge:
    def __init__(self, site: Site) -> None:
        self._owners = {wire.audio_topic(node_id): node_id for node_id in site.node_ids}
        self._listeners: set[str] = set()
        self._socket = sockets.new_socket(zmq.XPUB)
        network = site.network
        sockets.bind(
            self._socket, network.bridge_host, network.bridge_port, "bridge_host", "bridge_port"
        )

    def listeners(self) -> set[str]:
        """The nodes that have joined."""
        for news, *_ in sockets.waiting(self._socket):
            if news[1:] in self._owners:
                self._listeners.add(self._owners[news[1:]])
        return self._listeners

    def await_nodes(self) -> int:
        """Returns how many joined. Others may join later, and miss what has been played."""
        while len(self.listeners()) < len(self._owners):
            if not self._socket.poll(round(PATIENCE_S * 1000)):
                break
        return len(self._listeners)

    def publish(self, beat: Beat) -> None:
        tick = wire.Tick(beat.end_s, beat.vessel_m)
        self._socket.send_multipart([wire.TICK_TOPIC, wire.encode(tick)])
        for node_id, block in beat.heard:
            audio = wire.encode(wire.Audio.of(block))
            self._socket.send_multipart([wire.audio_topic(node_id), audio])
        self.listeners()  # or news of subscriptions would pile up

    def close(self) -> None:
        self._socket.close(linger=1000)


def play_to_nodes(site: Site, sea: Sea, speed: float) -> Iterator[Beat]:
    with closing(Bridge(site)) as bridge:
        log.info("Playing to %d of %d nodes.", bridge.await_nodes(), len(site.nodes))
        start_s = math.ceil(time.time())
        for beat in paced(sea.beats(start_s, site), start_s, speed):
            bridge.publish(beat)
            yield beat
