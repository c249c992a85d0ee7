"""Fixes from recordings, stored features or a level table, by the same steps as live."""

import logging
from collections.abc import Iterator
from os import PathLike

from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.fusion_center.tracking.fix import Fix, Reason
from hydrofix.fusion_center.tracking.measurements import Measurements, Relation
from hydrofix.fusion_center.tracking.tracker import Tracker

log = logging.getLogger(__name__)


def track(
    site: Site, *inputs: str | PathLike[str], model: str | PathLike[str] | None = None
) -> Iterator[Fix]:
    """Fixes from audio files, folders of them, databases or level tables. Raises UserError."""
    return _fixes(Tracker(site, model), Measurements(site, inputs))


def _fixes(tracker: Tracker, measurements: Measurements) -> Iterator[Fix]:
    before, said = tracker.memory, set[str]()
    contract = tracker.model.contract
    # A model of measurements learnt from whole steps, however their rows were split.
    fewest_nodes = 0 if contract.measured else contract.min_nodes
    for step, relation in measurements.steps(fewest_nodes=fewest_nodes):
        if relation is not Relation.REVISES:
            before = tracker.memory if relation is Relation.FOLLOWS else None
        tracker.memory = before
        fix = tracker.step(*step)
        news = [f"{node_id}: {fault}" for node_id, fault in tracker.faults.items()]
        news += [fix.reason] if fix.reason is Reason.UNCALIBRATED else []
        for warning in (one for one in news if one not in said):
            said.add(warning)
            log.warning("At %s, %s.", format_time(fix.time_s), warning)
        yield fix
