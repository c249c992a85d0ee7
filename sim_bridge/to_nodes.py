"""Playing a simulation to node processes, in real time or faster."""

import logging
import math
import time
from collections.abc import Iterable, Iterator

import zmq

from hydrofix.core import sockets, wire
from hydrofix.core.blocks import Block
from hydrofix.core.site import Site
from hydrofix.sim_bridge.renderer import Position, Simulation

log = logging.getLogger(__name__)

PATIENCE_S = 5.0
"""How long after the last node joined, or after opening, the bridge starts without the rest."""


class Bridge:
    def __init__(self, site: Site) -> None:
        self._topics = [wire.audio_topic(node_id) for node_id in site.node_ids]
        self._socket = sockets.new_socket(zmq.XPUB)
        network = site.network
        sockets.bind(
            self._socket, network.bridge_host, network.bridge_port, "bridge_host", "bridge_port"
        )

    def await_nodes(self) -> int:
        """Returns how many joined. Others may join later, and miss what has been played."""
        absent = set(self._topics)
        while absent and self._socket.poll(round(PATIENCE_S * 1000)):
            absent.discard(self._socket.recv()[1:])
        return len(self._topics) - len(absent)

    def publish(self, block: Block, vessel_m: Position | None) -> None:
        self._socket.send_multipart(
            [wire.TICK_TOPIC, wire.encode(wire.Tick(block.end_s, vessel_m))]
        )
        for topic, channel in zip(self._topics, block.by_channel(), strict=True):
            self._socket.send_multipart([topic, wire.encode(wire.Audio.of(channel))])
        list(sockets.waiting(self._socket))  # news of subscriptions, which would pile up

    def close(self) -> None:
        self._socket.close(linger=1000)


def play_to_nodes(simulation: Simulation, speed: float) -> Iterator[tuple[float, Position | None]]:
    """Yields the time and the truth at the end of each block."""
    bridge = Bridge(simulation.site)
    try:
        joined = bridge.await_nodes()
        log.info("Playing to %d of %d nodes.", joined, len(simulation.site.nodes))
        start_s = math.ceil(time.time())
        for block in paced(simulation.blocks(start_s), start_s, speed):
            vessel_m = simulation.truth_m(block.end_s - start_s)
            bridge.publish(block, vessel_m)
            yield block.end_s, vessel_m
    finally:
        bridge.close()


def paced(blocks: Iterable[Block], start_s: float, speed: float) -> Iterator[Block]:
    """Release each block when its last sample would have been recorded."""
    warned = False
    for block in blocks:
        early_s = start_s + (block.end_s - start_s) / speed - time.time()
        if early_s < -2 and not warned:
            warned = True
            log.warning("This machine cannot simulate at %g × real time, and plays slower.", speed)
        time.sleep(max(early_s, 0))
        yield block
