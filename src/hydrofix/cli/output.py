"""Results as aligned text for a terminal and as JSON Lines for programs, and progress bars."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from hydrofix.core.checks import Check, Verdict
from hydrofix.fusion_center.outputs.text import printable

Result = dict[str, Any]


class Printer:
    def __init__(self, as_json: bool, live: bool = False) -> None:
        self._as_text = sys.stdout.isatty() and not as_json
        self._live = live

    def __call__(self, result: Result) -> None:
        sys.stdout.write((as_text(result) if self._as_text else json.dumps(result)) + "\n")
        if self._live:
            sys.stdout.flush()


def show_checks(checks: Iterable[Check], as_json: bool) -> None:
    """Exits with 1 if any failed."""
    show, has_failed = Printer(as_json, live=True), False
    for check in checks:
        show(check.as_json())
        has_failed |= check.verdict is Verdict.FAILED
    if has_failed:
        sys.exit(1)


def as_text(result: Result) -> str:
    return _LAYOUTS.get(result["type"], _listing)(result)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float, float], None]]:
    """Yields a function that takes a stage's name, and how much of how much is done."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    stages: dict[str, TaskID] = {}
    logged: set[tuple[str, int]] = set()

    def report(stage: str, done: float, total: float) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=total)
        bars.update(stages[stage], completed=done, total=total)
        if not console.is_terminal and (mark := (stage, int(10 * done / total))) not in logged:
            logged.add(mark)
            print(f"{stage}: {done / total:.0%}", file=sys.stderr)

    with Progress(console=console, disable=not console.is_terminal) as bars:
        yield report


def _place(position_m: list[float] | None) -> str:
    return f"{position_m[0]:7.1f} E {position_m[1]:7.1f} N" if position_m else " " * 19


def place_text(fix: Result) -> str:
    from hydrofix.core.geometry import semi_major_axis_m

    reach = f"±{semi_major_axis_m(fix['covariance_m2']):.0f} m" if fix["position_m"] else ""
    return f"{_place(fix['position_m'])} {reach:>7}"


def way_text(fix: Result) -> str:
    moving = fix.get("speed_mps") is not None
    return f"{fix['speed_mps']:4.1f} m/s {fix['course_deg']:03.0f}°" if moving else ""


def _fix(fix: Result) -> str:
    line = f"{fix['time']}  {fix['status']:13} {place_text(fix)}  {way_text(fix):13}"
    degrees = f"  {fix['lat']:.6f}, {fix['lon']:.6f}" if "lat" in fix else ""
    return f"{line}  {fix['nodes']:2} nodes{degrees}  {fix.get('reason', '')}".rstrip()


def _alerts(news: Result) -> str:
    return "\n".join(
        f"{alert['time']}  Alert {alert['id']}: {printable(alert['text'])}"
        + "".join(f" ({change})" for change in ("ended", "acknowledged") if alert[change])
        for alert in news["alerts"]
    )


def _gain(gain: Result) -> str:
    return "{node:12} trim {trim_db:+6.1f} ± {std_db:.1f} dB".format(**gain)


def _levels(frame: Result) -> str:
    place = f"{frame['file']}  channel {frame['channel']}  "
    level = "silence" if frame["level_db"] is None else f"{frame['level_db']:7.2f} {frame['unit']}"
    peak = "" if frame["peak_hz"] is None else f"  peak {frame['peak_hz']:5} Hz"
    return f"{place}{frame['time']}  {level}{peak}  {' '.join(frame['flags'])}".rstrip()


def _truth(truth: Result) -> str:
    return f"{truth['time']}  {_place(truth['position_m']) if truth['position_m'] else 'no vessel'}"


def _health(health: Result) -> str:
    faults = [
        f"{name}: {node['fault']}." for name, node in health["nodes"].items() if node["fault"]
    ]
    if health["store_fault"]:
        faults.append(f"Storage: {health['store_fault']}.")
    return "\n".join(f"{health['time']}  {line}" for line in faults or ["All nodes are healthy."])


def _wall(wall: Result) -> str:
    layout = "{range_m:8.3f} ± {range_std_m:.3f} m  towards {theta_deg:6.2f} ± {theta_std_deg:.2f}°"
    layout += "  {elevation_deg:+6.2f}° up" * bool(wall.get("elevation_std_deg"))
    return f"{layout}  echo {{snr_db:4.1f}} dB".format(**wall)


def _boundaries(result: Result) -> str:
    where = "  ".join(result[key] for key in ("time", "file") if result.get(key))
    lines = [f"{where}  {len(result['boundaries'])} wall(s), from {result['nodes']} nodes".strip()]
    lines += [f"  {_wall(wall)}" for wall in result["boundaries"]]
    for either, other in result.get("ambiguous", ()):
        lines += [f"  ambiguous: {_wall(either)}", f"         or: {_wall(other)}"]
    if result.get("crowded"):
        lines.append("  the echoes overlap, and walls that are in doubt are left out")
    lines += [f"  {node_id} is left out: {why}" for node_id, why in result["left_out"].items()]
    return "\n".join(lines)


def _ping_failed(result: Result) -> str:
    return f"{result['time']}  The ping failed. {result['reason']}"


def _listing(result: Result) -> str:
    shown = {name: "-" if value is None else value for name, value in result.items()}
    return "\n".join(f"{name:25} {value}" for name, value in shown.items() if name != "type")


_LAYOUTS: dict[str, Callable[[Result], str]] = {
    "fix": _fix,
    "check": lambda check: printable("{verdict:8} {name}: {detail}".format(**check)),
    "device": lambda device: "{name}  ({channels} channels, {rate_hz} Hz)".format(**device),
    "bundle": lambda bundle: bundle["path"],
    "alerts": _alerts,
    "gain": _gain,
    "levels": _levels,
    "truth": _truth,
    "health": _health,
    "boundaries": _boundaries,
    "ping_failed": _ping_failed,
}
