"""Steps from what was measured earlier: recordings, the fusion center's store or level tables."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from os import PathLike
from pathlib import Path

import numpy as np

from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES
from hydrofix.core.errors import UserError
from hydrofix.core.framer import Framer
from hydrofix.core.frames import FRAME_S, OCTAVES, Frames
from hydrofix.core.recordings import find_recordings
from hydrofix.core.site import Site
from hydrofix.core.table_kinds import LevelRow, read_levels
from hydrofix.core.takes import Take, assign_recordings
from hydrofix.core.times import format_time
from hydrofix.fusion_center import archive
from hydrofix.fusion_center.tracking.steps import Step, Steps

log = logging.getLogger(__name__)

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
STEPS_AHEAD = 100
ALWAYS_S = (-math.inf, math.inf)

Arrival = tuple[Sequence[tuple[int, Frames]], float]
"""Frames by node, and the time up to which no more will come."""


class Relation(Enum):
    """Of a step to the one before."""

    FOLLOWS = auto()
    REVISES = auto()
    """It is the same step, with one more row pooled into it."""
    STARTS_A_TRACK = auto()


class Measurements:
    """The inputs of a command, which must be of one kind. Raises UserError."""

    def __init__(self, site: Site, inputs: Iterable[str | PathLike[str]]) -> None:
        self._site, paths = site, [Path(given) for given in inputs]
        self.tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
        self._databases = [path for path in paths if archive.is_database(path)]
        self._takes: Sequence[Take] = ()
        if some := self.tables or self._databases:
            if some != paths:
                raise UserError(
                    f"{some[0]} is a {'table' if self.tables else 'database'}. Give either level "
                    "tables, databases or recordings, not a mixture."
                )
            return
        self._takes = assign_recordings(find_recordings(paths, site.zone), site.node_ids)
        recorded = {node_id for take in self._takes for node_id in take.node_ids}
        if absent := [node_id for node_id in site.node_ids if node_id not in recorded]:
            log.warning("There is no recording of %s.", ", ".join(absent))

    def span_s(self) -> tuple[float, float]:
        if self.tables:
            times_s = [row.time_s for row in self._rows()]
        elif self._databases:
            times_s = [time_s for path in self._databases for time_s in archive.span_s(path)]
        else:
            times_s = [time_s for take in self._takes for time_s in (take.start_s, take.end_s)]
        return min(times_s), max(times_s)

    def steps(
        self, during_s: tuple[float, float] = ALWAYS_S, fewest_nodes: int = MIN_NODES
    ) -> Iterator[tuple[Step, Relation]]:
        """Those outside `during_s` are left unread where that saves time.

        A table's row with under `fewest_nodes` levels borrows none from the rest of its step.
        """
        site, (first_s, last_s) = self._site, during_s
        if self.tables:
            yield from _pooled_rows(site, self._rows(), fewest_nodes)
            return
        if self._databases:
            sources = [_stored(site, path, during_s) for path in self._databases]
        else:
            takes = [one for one in self._takes if one.start_s <= last_s and one.end_s >= first_s]
            sources = [_heard(site, takes)]
        for arrivals in sources:
            relation = Relation.STARTS_A_TRACK
            steps = _pooled_frames(site, arrivals)
            # A model runs twice as fast if no audio passes through the cache between its steps.
            for ahead in itertools.batched(steps, STEPS_AHEAD, strict=False):
                for step in ahead:
                    yield step, relation
                    relation = Relation.FOLLOWS
            if relation is Relation.STARTS_A_TRACK and during_s == ALWAYS_S:
                raise UserError("The recordings hold no whole 40 ms frame. Give longer ones.")

    def _rows(self) -> Iterator[LevelRow]:
        for path in self.tables:
            yield from read_levels(path, self._site.node_ids, self._site.zone)


def _heard(site: Site, takes: Sequence[Take]) -> Iterator[Arrival]:
    """Reading all recordings side by side."""
    framers = {node_id: Framer.for_node(site, node_id) for node_id in site.node_ids}
    blocks = {
        take: take.blocks(min(one.quickest_block_s for one in take.recordings)) for take in takes
    }
    reached_s = {take: take.start_s for take in takes}
    while reached_s:
        take, frames = min(reached_s, key=reached_s.__getitem__), []
        if block := next(blocks[take], None):
            reached_s[take] = block.end_s
            for node_id, channel in zip(take.node_ids, block.by_channel(), strict=True):
                frames.append((site.index_of(node_id), framers[node_id].push(channel)))
        else:
            del reached_s[take]
        yield frames, min(reached_s.values(), default=math.inf) - FRAME_S


def _stored(site: Site, path: Path, during_s: tuple[float, float]) -> Iterator[Arrival]:
    archive.span_s(path)  # which refuses a database with no features
    for second, frames in archive.stored_frames(path, site.node_ids, during_s):
        yield frames, second + 1
    yield (), math.inf


def _pooled_frames(site: Site, arrivals: Iterable[Arrival]) -> Iterator[Step]:
    steps, last = Steps(site), None
    for frames_by_node, complete_s in arrivals:
        for node, frames in frames_by_node:
            steps.add(node, frames)
        while (step := steps.earliest()) is not None and steps.end_s(step) <= complete_s:
            if last is None or _too_long_to_list(steps.end_s(last), steps.end_s(step - 1)):
                last = step - 1
            yield from map(steps.close, range(last + 1, step + 1))
            last = step


def _too_long_to_list(from_s: float, to_s: float) -> bool:
    if to_s - from_s <= LONGEST_PAUSE_S:
        return False
    log.warning("There is no audio from %s to %s.", format_time(from_s), format_time(to_s))
    return True


def _pooled_rows(
    site: Site, rows: Iterable[LevelRow], fewest_nodes: int
) -> Iterator[tuple[Step, Relation]]:
    """A step for each row. Rows that come faster than the model steps are pooled as they come."""
    previous: LevelRow | None = None
    opened_s, warned = -math.inf, False
    for row in rows:
        relation = Relation.REVISES
        if not previous or row.track != previous.track or row.time_s < previous.time_s:
            if previous and row.track == previous.track and not warned:
                warned = True
                log.warning("Time runs back to %s: a new track starts.", format_time(row.time_s))
            relation = Relation.STARTS_A_TRACK
        elif row.time_s - opened_s > site.tracker.step_s - FRAME_S / 2:
            relation = Relation.FOLLOWS
        if relation is not Relation.REVISES:
            opened_s, (total_db, count) = row.time_s, np.zeros((2, len(site.nodes)))
        previous, heard = row, ~np.isnan(row.level_db)
        total_db[heard] += row.level_db[heard]
        count += heard
        # Nodes that this row lacks may not vouch for a fix that it could not give alone.
        enough = count > 0 if heard.sum() >= fewest_nodes else heard
        levels_db = np.full((len(site.nodes), 1 + OCTAVES), np.nan, np.float32)
        levels_db[:, 0] = np.where(enough, total_db / np.maximum(count, 1), np.nan)
        yield Step(row.time_s, levels_db), relation
