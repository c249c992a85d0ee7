"""A sea, simulated or recorded, as a beat every 40 ms."""

import itertools
import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S
from hydrofix.core.recordings import find_recordings
from hydrofix.core.site import Site
from hydrofix.core.takes import assign_recordings, merged_blocks, span_s
from hydrofix.core.truth import read_truth
from hydrofix.sim_bridge.pings import as_projector
from hydrofix.sim_bridge.renderer import Position, Simulation
from hydrofix.sim_bridge.scenario import Scenario

log = logging.getLogger(__name__)

ROUNDING_S = 1e-5


class Beat(NamedTuple):
    end_s: float
    heard: Sequence[tuple[str, Block]]
    """The audio that is complete by then, each block with its node."""
    vessel_m: Position | None

    @classmethod
    def of(cls, block: Block, node_ids: Sequence[str], vessel_m: Position | None = None) -> Beat:
        return cls(block.end_s, list(zip(node_ids, block.by_channel(), strict=True)), vessel_m)


class Sea(Protocol):
    @property
    def duration_s(self) -> float | None: ...

    def beats(self, start_s: int, site: Site) -> Iterator[Beat]:
        """`site` is where the fusion center announces its pings."""


class SimulatedSea:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self.duration_s = simulation, simulation.duration_s

    def beats(self, start_s: int, site: Site) -> Iterator[Beat]:
        simulation = self._simulation
        for block in as_projector(site, simulation.ping, simulation.blocks(start_s)):
            yield Beat.of(block, site.node_ids, simulation.truth_m(block.end_s - start_s))


class RealSea:
    """The nodes hear it for themselves, so its beats only keep time."""

    def __init__(self, duration_s: float | None) -> None:
        self.duration_s = duration_s

    def beats(self, start_s: int, site: Site) -> Iterator[Beat]:
        return (Beat(end_s, (), None) for end_s in _ends_s(start_s, self.duration_s))


class RecordedSea(RealSea):
    """Recordings, moved by whole seconds so that each sample stays in its frame."""

    def __init__(
        self, site: Site, folder: Path, truth_path: Path | None, duration_s: float | None
    ) -> None:
        recordings = find_recordings([folder], site.zone)
        self._takes, self._site = assign_recordings(recordings, site.node_ids), site
        first_s, last_s = span_s([one for take in self._takes for one in take.recordings])
        self._first_s = math.floor(first_s)
        super().__init__(min(duration_s or math.inf, last_s - self._first_s))
        self._truth = truth_path and read_truth(truth_path, site.zone, (first_s, last_s))
        if self._truth and self._truth.geographic and not site.local_frame:
            raise UserError(f"{truth_path} is in lat and lon. Set origin in the site file.")

    def beats(self, start_s: int, site: Site) -> Iterator[Beat]:
        shift_s = start_s - self._first_s
        blocks = merged_blocks(self._takes, shift_s)
        coming = next(blocks, None)
        for end_s in _ends_s(start_s, self.duration_s):
            heard = []
            while coming and coming[1].end_s <= end_s + ROUNDING_S:
                heard.append(coming)
                coming = next(blocks, None)
            yield Beat(end_s, heard, self._vessel_m(end_s - shift_s))

    def _vessel_m(self, time_s: float) -> Position | None:
        if not self._truth:
            return None
        (place,), (known,) = self._truth.at(np.array([time_s]))
        if not known or np.isnan(place[0]):
            return None
        if self._truth.geographic and self._site.local_frame:
            place = self._site.local_frame.to_metres(place)
        return float(place[0]), float(place[1]), -self._site.target.depth_m


def sea_of(site: Site, scenario: Scenario, seed: int) -> Sea:
    if not scenario.plays:
        return RealSea(scenario.duration_s)
    if scenario.replay:
        return RecordedSea(site, scenario.replay, scenario.truth, scenario.duration_s)
    return SimulatedSea(Simulation(site, scenario, seed))


def _ends_s(start_s: int, duration_s: float | None) -> Iterator[float]:
    count = math.ceil(duration_s / FRAME_S - ROUNDING_S) if duration_s else None
    return (start_s + FRAME_S * number for number in itertools.islice(itertools.count(1), count))


def paced(beats: Iterable[Beat], start_s: float, speed: float) -> Iterator[Beat]:
    """Release each beat when its last sample would have been recorded."""
    warned = False
    for beat in beats:
        early_s = start_s + (beat.end_s - start_s) / speed - time.time()
        if early_s < -2 and not warned:
            warned = True
            log.warning("This machine cannot simulate at %g × real time, and plays slower.", speed)
        if early_s > 0:
            time.sleep(early_s)
        yield beat
