"""Fixes from recordings or from a level table, by the same steps as live."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from os import PathLike
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES
from hydrofix.core.errors import UserError
from hydrofix.core.framer import Framer
from hydrofix.core.frames import FRAME_S, OCTAVES
from hydrofix.core.recordings import find_recordings
from hydrofix.core.site import Site
from hydrofix.core.table_kinds import LevelRow, read_levels
from hydrofix.core.takes import Take, assign_recordings
from hydrofix.core.times import format_time
from hydrofix.fusion_center.tracking.fix import Fix
from hydrofix.fusion_center.tracking.steps import Steps
from hydrofix.fusion_center.tracking.tracker import DEAF, Tracker

log = logging.getLogger(__name__)

TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}
BLOCK_S = 2.0


def track(site: Site, *inputs: str | PathLike[str]) -> Iterator[Fix]:
    """Fixes from audio files, folders of them, or level tables. Raises UserError."""
    paths = [Path(given) for given in inputs]
    tracker = Tracker(site)
    tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
    if tables and tables != paths:
        raise UserError(
            f"{tables[0]} is a table. Give either level tables or recordings, not both."
        )
    if tables:
        rows = (row for path in tables for row in read_levels(path, site.node_ids, site.zone))
        return _naming_deaf_nodes(tracker, _track_rows(tracker, rows))
    takes = assign_recordings(find_recordings(paths, site.zone), site.node_ids)
    if absent := [one for one in site.node_ids if all(one not in t.node_ids for t in takes)]:
        log.warning("There is no recording of %s.", ", ".join(absent))
    return _naming_deaf_nodes(tracker, starmap(tracker.step, pooled_steps(site, takes)))


def _naming_deaf_nodes(tracker: Tracker, fixes: Iterable[Fix]) -> Iterator[Fix]:
    named: set[str] = set()
    for fix in fixes:
        for node_id in sorted(tracker.deaf - named):
            log.warning("At %s, %s is left out: %s.", format_time(fix.time_s), node_id, DEAF)
        named |= tracker.deaf
        yield fix


def pooled_steps(site: Site, takes: Sequence[Take]) -> Iterator[tuple[float, Floats]]:
    """Each step's end and levels (nodes, 7), reading all recordings side by side."""
    steps = Steps(site)
    framers = {node_id: Framer.for_node(site, node_id) for node_id in site.node_ids}
    blocks = {take: take.blocks(BLOCK_S) for take in takes}
    reached_s = {take: take.start_s for take in takes}
    last: int | None = None
    while reached_s:
        take = min(reached_s, key=reached_s.__getitem__)
        if block := next(blocks[take], None):
            reached_s[take] = block.end_s
            for node_id, channel in zip(take.node_ids, block.by_channel(), strict=True):
                steps.add(site.index_of(node_id), framers[node_id].push(channel))
        else:
            del reached_s[take]

        complete_s = min(reached_s.values(), default=math.inf) - FRAME_S
        while (step := steps.earliest()) is not None and steps.end_s(step) <= complete_s:
            if last is None or _too_long_to_list(steps.end_s(last), steps.end_s(step - 1)):
                last = step - 1
            yield from map(steps.close, range(last + 1, step + 1))
            last = step
    if last is None:
        raise UserError("The recordings hold no whole 40 ms frame. Give longer ones.")


def _too_long_to_list(from_s: float, to_s: float) -> bool:
    if to_s - from_s <= LONGEST_PAUSE_S:
        return False
    log.warning("There is no audio from %s to %s.", format_time(from_s), format_time(to_s))
    return True


def _track_rows(tracker: Tracker, rows: Iterable[LevelRow]) -> Iterator[Fix]:
    """A fix for each row. Rows that come faster than the model steps are pooled as they come."""
    levels_db = np.full((len(tracker.site.nodes), 1 + OCTAVES), np.nan, np.float32)
    previous: LevelRow | None = None
    opened_s, warned = -math.inf, False
    for row in rows:
        if previous and (row.track != previous.track or row.time_s < previous.time_s):
            if row.track == previous.track and not warned:
                warned = True
                log.warning("Time runs back to %s: a new track starts.", format_time(row.time_s))
            tracker.memory, opened_s = None, -math.inf
        if row.time_s - opened_s > tracker.site.tracker.step_s - FRAME_S / 2:
            opened_s, before = row.time_s, tracker.memory
            total_db, count = np.zeros((2, len(levels_db)))
        previous, tracker.memory = row, before
        heard = ~np.isnan(row.level_db)
        total_db[heard] += row.level_db[heard]
        count += heard
        # Nodes that this row lacks may not vouch for a fix that it could not give alone.
        enough = count > 0 if heard.sum() >= MIN_NODES else heard
        levels_db[:, 0] = np.where(enough, total_db / np.maximum(count, 1), np.nan)
        yield tracker.step(row.time_s, levels_db)
