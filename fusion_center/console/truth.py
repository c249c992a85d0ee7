"""Setting the bridge's truth beside fixes, after they are published and so too late to help."""

import math
from typing import Any

from hydrofix.core import sockets, wire
from hydrofix.core.site import Site
from hydrofix.core.times import format_time

REMEMBERED_TICKS = 2000


class TruthFollower:
    def __init__(self, site: Site) -> None:
        network = site.network
        self._ticks = sockets.subscribe(network.bridge_host, network.bridge_port, wire.TICK_TOPIC)
        self._truths: dict[str, tuple[float, ...] | None] = {}
        self.first_s = math.inf
        """When the bridge began to play."""

    def beside(self, message: dict[str, Any]) -> dict[str, Any]:
        """A fix gains `truth_m` and `error_m` if the bridge was playing. Give it every message."""
        for _, tick in wire.published(sockets.waiting(self._ticks)):
            if isinstance(tick, wire.Tick):
                self._truths[format_time(tick.time_s)] = tick.vessel_m
                self.first_s = min(self.first_s, tick.time_s)
        while len(self._truths) > REMEMBERED_TICKS:
            del self._truths[next(iter(self._truths))]
        if message["type"] != "fix" or message["time"] not in self._truths:
            return message
        true_m, error_m = self._truths[message["time"]], None
        if true_m and message["position_m"]:
            error_m = round(math.dist(true_m[:2], message["position_m"][:2]), 3)
        return message | {"truth_m": true_m and [round(m, 3) for m in true_m], "error_m": error_m}

    def close(self) -> None:
        self._ticks.close()
