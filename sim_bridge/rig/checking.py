"""Holding what a run saw to what its scenario expects. Seeing nothing is never a pass."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.checks import Check, Verdict
from hydrofix.core.feed import Message
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND
from hydrofix.core.site import Wall
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.tracking.fix import Status
from hydrofix.fusion_center.tracking.scoring import summarise
from hydrofix.sim_bridge.rig import expectations as expect
from hydrofix.sim_bridge.rig.faults import Kind
from hydrofix.sim_bridge.rig.record import Record
from hydrofix.sim_bridge.scenario import Scenario

Finding = tuple[bool, str]


def check_run(scenario: Scenario, record: Record) -> Iterator[Check]:
    failures = [ping["reason"] for _, ping in record.pings if ping["type"] == "ping_failed"]
    if failures or (scenario.pings_s and not record.pings):
        yield Check("pings", Verdict.FAILED, next(iter(failures), "None was answered."))
    for one in scenario.expectations:
        span = one.start_s, min(one.end_s, record.duration_s)
        match one:
            case expect.ExpectStatus():
                held, detail = _status(one, record, *span)
            case expect.ExpectRecovery():
                held, detail = _recovery(one, record, *span)
            case expect.ExpectError():
                held, detail = _error(one, record, *span)
            case expect.ExpectHealth():
                held, detail = _health(one, record, *span)
            case expect.ExpectStored():
                held, detail = _stored(one, record, *span)
            case expect.ExpectWalls():
                walls = _true_walls(scenario, record) if one.walls is None else one.walls
                held, detail = _walls(one, walls, record, *span)
            case expect.ExpectAlerts():
                held, detail = _alerts(one, record, *span)
        name = one.name or "{} from {:g} to {:g} s".format(one.kind, *span)
        yield Check(name, Verdict.OK if held else Verdict.FAILED, detail)


def _true_walls(scenario: Scenario, record: Record) -> list[Wall]:
    ping = record.site.ping
    return scenario.sea_of(record.site).boundaries(ping.dimensions if ping else 2)


def _status(one: expect.ExpectStatus, record: Record, first_s: float, end_s: float) -> Finding:
    """A step that gave no fix at all counts as a miss."""
    step_s, fixes = record.site.tracker.step_s, record.fixes_within(first_s, end_s)
    first_step = math.ceil((record.start_s + first_s - 1e-3) / step_s)
    steps = math.floor((record.start_s + end_s + 1e-3) / step_s) - first_step
    count = sum(fix.status is one.status and fix.nodes >= one.least_nodes for fix in fixes)
    with_nodes = f" with {one.least_nodes} nodes" * bool(one.least_nodes)
    detail = f"{one.status}{with_nodes} in {count} of {steps} steps; wanted {one.share:.0%}."
    return steps > 0 and count >= one.share * steps, detail


def _recovery(one: expect.ExpectRecovery, record: Record, first_s: float, end_s: float) -> Finding:
    wanted = f"wanted within {one.within_s:g} s."
    for published_s, fix in record.fixes:
        is_good = fix.status is Status.TRACKING and fix.nodes >= one.least_nodes
        if is_good and first_s < fix.time_s - record.start_s <= end_s:
            took_s = published_s - first_s
            detail = f"Tracking with {fix.nodes} nodes after {took_s:.2f} s; {wanted}"
            return took_s <= one.within_s, detail
    return False, f"Never tracking with {one.least_nodes or 'enough'} nodes; {wanted}"


def _error(one: expect.ExpectError, record: Record, first_s: float, end_s: float) -> Finding:
    fixes = record.fixes_within(first_s, end_s)
    median_m = summarise(fixes, record.true_m(fixes))["median_error_m"] if fixes else None
    if median_m is None:
        return False, "No fix has both a position and a truth."
    detail = f"The median error is {median_m:.1f} m; wanted at most {one.median_m:g} m."
    return median_m <= one.median_m, detail


def _health(one: expect.ExpectHealth, record: Record, first_s: float, end_s: float) -> Finding:
    def fits(state: str, fault: str | None) -> bool:
        return one.state in {None, state} and (one.fault or "").lower() in (fault or "").lower()

    wanted = " and ".join(filter(None, [one.state, one.fault and repr(one.fault)]))
    reports = [(at_s, nodes) for at_s, nodes in record.reports if first_s <= at_s <= end_s]
    if not reports:
        return False, "The fusion center made no report."
    slowest_s = 0.0
    for node_id in one.nodes or record.site.node_ids:
        history = [(at_s, *nodes[node_id]) for at_s, nodes in reports]
        misses = [report for report in history if not fits(*report[1:])]
        fitting_s = (at_s for at_s, state, fault in history if fits(state, fault))
        took_s = min(fitting_s, default=math.inf) - first_s
        failed = bool(misses) if one.within_s is None else took_s > one.within_s
        if failed:
            at_s, state, fault = misses[-1] if misses else history[0]
            found = f"{node_id} was {state} at {at_s:.1f} s ({fault or 'no fault'})"
            return False, f"{found}; wanted {wanted}."
        slowest_s = max(slowest_s, took_s)
    if one.within_s is None:
        return True, f"All {len(reports)} reports say {wanted}."
    return True, f"It says {wanted} after {slowest_s:.2f} s; wanted within {one.within_s:g} s."


def _stored(one: expect.ExpectStored, record: Record, first_s: float, end_s: float) -> Finding:
    frames = np.arange(round(first_s * FRAMES_PER_SECOND), round(end_s * FRAMES_PER_SECOND))
    lost_s, doubled = {}, 0
    for node_id in one.nodes or record.site.node_ids:
        copies = record.copies[node_id][frames]
        missing_s = FRAME_S * (frames[copies == 0] + 0.5)
        unheard = (
            record.timeline.has(node_id, s, Kind.DEATH, Kind.UNPLUG) for s in missing_s.tolist()
        )
        lost_s[node_id] = round(FRAME_S * (len(missing_s) - sum(unheard)), 2)
        doubled += int((copies > 1).sum())
    worst = max(lost_s, key=lost_s.__getitem__)
    lost = f"{worst} lost the most, {lost_s[worst]:g} s" if lost_s[worst] else "No frame is lost"
    detail = f"{lost}, and {doubled} are doubled; wanted at most {one.most_lost_s:g} s lost."
    return len(frames) > 0 and lost_s[worst] <= one.most_lost_s and not doubled, detail


def _walls(
    one: expect.ExpectWalls, walls: Sequence[Wall], record: Record, first_s: float, end_s: float
) -> Finding:
    # A ping sounds a second after it is asked for, so the last may fall just past the end.
    end_s = math.inf if end_s >= record.duration_s else end_s
    pings = [ping for at_s, ping in record.pings if first_s <= at_s <= end_s]
    allowed, worst = (one.within_m, one.within_deg), np.zeros(2)
    for ping in pings:
        if ping["type"] == "ping_failed":
            return False, f"A ping failed. {ping['reason']}"
        spare = list(ping["boundaries"])
        for wall in walls:
            near = [found for found in spare if (_miss(wall, found) <= allowed).all()]
            if not near:
                seen = "; ".join("{range_m:.3f} m at {theta_deg:.1f}°".format(**f) for f in spare)
                wanted = f"{wall.range_m:g} m, {wall.theta_deg:g}°"
                return False, f"No wall at {wanted}. Others: {seen or '–'}."
            spare.remove(near[0])
            worst = np.maximum(worst, _miss(wall, near[0]))
        if spare:
            return False, "A false wall at {range_m:.3f} m and {theta_deg:.1f}°.".format(**spare[0])
    if not pings:
        return False, "There was no ping. Give pings_s."
    detail = f"{len(pings)} ping(s) found all {len(walls)} walls"
    return True, f"{detail}, within {worst[0]:.3f} m and {worst[1]:.2f}°."


def _miss(wall: Wall, found: Message) -> Floats:
    """In metres, and in degrees. A wall through the origin may come with either normal."""
    facing = wall.normal @ found["normal"]
    miss_m = abs(np.sign(facing) * found["range_m"] - wall.range_m)
    return np.array([miss_m, math.degrees(math.acos(min(abs(facing), 1)))])


def _alerts(one: expect.ExpectAlerts, record: Record, first_s: float, end_s: float) -> Finding:
    raised = [alert for alert in record.alerts.values() if alert["kind"] == one.alert]
    count = sum(first_s <= parse_time(alert["time"]) - record.start_s <= end_s for alert in raised)
    return bool(record.reports) and count == one.count, f"{count} {one.alert}; wanted {one.count}."
