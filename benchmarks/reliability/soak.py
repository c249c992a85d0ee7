"""A day of stream as fast as it will go, from cards whose clocks run at +100, 0 and −100 ppm.

The node's and the fusion center's own logic and the store run in this process, with no sockets.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import psutil

from hydrofix import Site, Tracker
from hydrofix.core import wire
from hydrofix.core.blocks import Block
from hydrofix.core.framer import Framer
from hydrofix.core.frames import FRAME_S, Flag
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.center import Center, acknowledgements
from hydrofix.fusion_center.lookout import Lookout
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.store import Store
from hydrofix.node.gatherer import Gatherer
from hydrofix.node.outbox import Outbox
from hydrofix.node.sources.sample_clock import SampleClock

START_S = 1_798_884_000
RATE_HZ, BLOCK = 4000, 160
DRIFTS = {"h1": 1e-4, "h3": 0, "h9": -1e-4}
MEAN_LATENESS_S = 0.005


class Board:
    def __init__(self, site: Site, node_id: str, seed: int) -> None:
        self._rng, self._block_s = np.random.default_rng(seed), FRAME_S / (1 + DRIFTS[node_id])
        self._noise = self._rng.normal(0, 1e-4, (997, BLOCK, 1)).astype(np.float32)
        self._clock, self._gatherer = SampleClock(RATE_HZ), Gatherer(25)
        self._framer, self.outbox = Framer.for_node(site, node_id), Outbox(25)
        self._taken = self._stamped = 0
        self._arrived_s = self.worst_s = 0.0
        self.gaps = self.frames = 0

    def messages(self, until_s: float) -> list[wire.Features]:
        messages = []
        for late_s in self._rng.exponential(MEAN_LATENESS_S, 27).tolist():
            end_s = START_S + (self._taken + 1) * self._block_s
            if end_s > until_s:
                break
            self._arrived_s, self._taken = max(self._arrived_s, end_s + late_s), self._taken + 1
            for block in self._clock.stamp(self._noise[self._taken % 997], self._arrived_s):
                messages += self._measure(block, until_s)
        return messages

    def _measure(self, block: Block, now_s: float) -> list[wire.Features]:
        """Frames are cut by the stamps, so a stamp's error is their distance from the grid."""
        self._stamped += 1
        self.worst_s = max(self.worst_s, abs(block.end_s - START_S - self._stamped * self._block_s))
        messages = []
        for frames in map(self._framer.push, self._gatherer.push(block)):
            self.frames += len(frames.records)
            self.gaps += int(np.count_nonzero(frames.records["flags"] & Flag.GAP.value))
            messages += self.outbox.add(frames, now_s)
        return messages


def soak(folder: Path, hours: int) -> None:
    site, process = create_site(folder), psutil.Process()
    boards = {node_id: Board(site, node_id, seed) for seed, node_id in enumerate(DRIFTS)}
    center, store = Center(site, Tracker(site), START_S), Store(folder / "hydrofix.sqlite")
    store.db.execute("PRAGMA synchronous = OFF")
    lookout, sizes_mb, full = Lookout(Plan.of(site, None)), [], 0
    for second in range(1, 3600 * hours + 1):
        now_s = START_S + second + 0.1
        deliveries = [
            center.receive(node_id, wire.encode(message), now_s)
            for node_id, board in boards.items()
            for message in board.messages(now_s)
        ]
        fixes = list(center.fixes(now_s))
        for fix in fixes:
            lookout.note_fix(fix)
            full += fix.nodes == len(boards)
        center.report(now_s, None)
        store.write(fixes, deliveries)
        for node_id, ack in acknowledgements(deliveries):
            boards[node_id].outbox.acknowledge(ack)
        if second % 3600 == 0:
            sizes_mb.append(process.memory_info().rss / 1e6)
    print(
        f"Memory: {sizes_mb[0]:.1f} MB after an hour, at most {max(sizes_mb):.1f} MB over {hours}"
    )
    print(f"{full:,} of {3600 * hours:,} steps had all three nodes")
    for node_id, board in boards.items():
        print(
            f"{1e6 * DRIFTS[node_id]:+.0f} ppm: {board.frames:,} frames, {board.gaps} gaps, "
            f"at most {1000 * board.worst_s:.1f} ms from the grid"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24)
    with tempfile.TemporaryDirectory() as folder:
        soak(Path(folder), parser.parse_args().hours)


if __name__ == "__main__":
    main()
