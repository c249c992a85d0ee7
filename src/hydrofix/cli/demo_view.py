"""The demo's terminal picture: a chart of the array, over a table of the latest results."""

import statistics
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from hydrofix.cli.output import Result
from hydrofix.core.arrays import Floats
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.core.site import Site

REMEMBERED_FIXES = 600
TRAIL_FIXES = 90
TABLE_ROWS = 4
TRUTH, FIX, NODE, WALL = "green", "bold magenta", "cyan", "yellow"


def show_live(site: Site, results: Iterable[Result]) -> None:
    console = Console()
    fixes: deque[Result] = deque(maxlen=REMEMBERED_FIXES)
    walls: list[Result] = []
    with Live(console=console, auto_refresh=False) as live:
        for result in results:
            size = min(console.width - 4, 110), min(max(console.height - TABLE_ROWS - 9, 5), 28)
            if result["type"] == "fix":
                fixes.append(result)
            walls = result.get("map", walls)
            if latest := list(fixes):
                view = Group(
                    _track_chart(site, latest[-TRAIL_FIXES:], walls, *size), _table(latest)
                )
            elif result["type"] == "boundaries":
                view = Group(_wall_chart(site, walls, *size), _wall_table(result))
            else:
                view = Group(Text(f"The ping failed. {result['reason']}"))
            live.update(view, refresh=True)


class Chart:
    """A plan in characters, large enough for some points (n, 2)."""

    def __init__(self, points_m: Floats, columns: int, rows: int) -> None:
        self._middle_m = (points_m.max(axis=0) + points_m.min(axis=0)) / 2
        self._span_m = np.ptp(points_m, axis=0)
        # A character is about twice as tall as it is wide.
        self._column_m = max(self._span_m[0] / (columns - 10), self._span_m[1] / (rows - 1) / 2)
        self._cells = [[(" ", "")] * columns for _ in range(rows)]

    def mark(self, position_m: Sequence[float] | None, label: str, style: str) -> None:
        if position_m is None:
            return
        rows, columns = len(self._cells), len(self._cells[0])
        east, north = (position_m[:2] - self._middle_m) / (self._column_m, 2 * self._column_m)
        row = round((rows - 1) / 2 - north)
        for column, character in enumerate(label, round(columns / 2 + east)):
            if 0 <= row < rows and 0 <= column < columns:
                self._cells[row][column] = character, style

    def panel(self, name: str, *key: tuple[str, str]) -> Panel:
        return Panel(
            Text("\n").join(Text.assemble(*line) for line in self._cells),
            title=Text(f"{name}, {self._span_m[0]:.0f} × {self._span_m[1]:.0f} m, north up"),
            subtitle=Text("  ").join(Text(*entry) for entry in key),
            border_style="dim",
            width=len(self._cells[0]) + 4,
        )


def _track_chart(
    site: Site, fixes: Sequence[Result], walls: Sequence[Result], columns: int, rows: int
) -> Panel:
    feet_m = np.reshape([wall["surest_m"][:2] for wall in walls], (-1, 2))
    chart = Chart(np.vstack([site.positions_m[:, :2], feet_m]), columns, rows)
    for point_m in _wall_points_m(site, walls).tolist() if walls else ():
        chart.mark(point_m, "•", WALL)
    for fix in fixes:
        chart.mark(fix["truth_m"], "·", TRUTH)
    for node_id, position_m in zip(site.node_ids, site.positions_m.tolist(), strict=True):
        chart.mark(position_m, f"▲{node_id}", NODE)
    chart.mark(fixes[-1]["truth_m"], "○", TRUTH)
    chart.mark(fixes[-1]["position_m"], "●", FIX)
    return chart.panel(
        site.name,
        ("● fix", FIX),
        ("○ truth", TRUTH),
        ("▲ node", NODE),
        *[("• wall", WALL)] * bool(walls),
    )


def _wall_points_m(site: Site, walls: Sequence[Result]) -> Floats:
    """Along each wall, up to its corners."""
    ping = site.required_ping
    normals = np.reshape([wall["normal"][:2] for wall in walls], (-1, 2))
    ranges_m = np.array([wall["range_m"] for wall in walls])
    along_m = np.linspace(-1, 1, 400)[:, None, None] * ping.max_range_m
    lines_m = (ranges_m[:, None] * normals + along_m * normals[:, ::-1] * (1, -1)).reshape(-1, 2)
    return np.asarray(lines_m[(lines_m @ normals.T <= ranges_m + 1e-3).all(axis=1)])


def _wall_chart(site: Site, walls: Sequence[Result], columns: int, rows: int) -> Panel:
    lines_m = _wall_points_m(site, walls)
    points_m = np.vstack([lines_m, site.positions_m[:, :2], site.required_emitter_m[:2]])
    chart = Chart(points_m, columns, rows)
    for point_m in lines_m.tolist():
        chart.mark(point_m, "•", FIX)
    for position_m in site.positions_m.tolist():
        chart.mark(position_m, "▲", NODE)
    chart.mark(site.required_emitter_m, "*", "bold")
    return chart.panel(site.name, ("• wall found", FIX), ("* projector", "bold"), ("▲ node", NODE))


def _wall_table(result: Result) -> Table:
    caption = f" ping at {result['time'][11:19]} UTC, heard by {result['nodes']} nodes"
    table = Table(box=None, caption=caption, caption_justify="left")
    for heading in ("range (m)", "truth", "towards (°)", "truth", "echo"):
        table.add_column(heading, justify="right")
    for wall in sorted(result["map"], key=lambda wall: wall["theta_deg"]):
        table.add_row(
            Text(f"{wall['range_m']:.4f} ± {wall['range_std_m']:.4f}", FIX),
            Text(f"{wall['truth']['range_m']:.4f}", TRUTH),
            Text(f"{wall['theta_deg']:.2f} ± {wall['theta_std_deg']:.2f}", FIX),
            Text(f"{wall['truth']['theta_deg']:.2f}", TRUTH),
            f"{wall['snr_db']:.0f} dB",
        )
    return table


def _table(fixes: Sequence[Result]) -> Table:
    errors_m = [fix["error_m"] for fix in fixes if fix["error_m"] is not None]
    table = Table("UTC", "status", box=None, caption_justify="left")
    for heading in ("nodes", "fix E, N (m)", "truth E, N (m)", "error", "95% reach"):
        table.add_column(heading, justify="right")
    if errors_m:
        table.caption = (
            f" median error {statistics.median(errors_m):.1f} m over {len(errors_m)} fixes"
        )
    for fix in fixes[-TABLE_ROWS:]:
        tracking = fix["position_m"] is not None
        table.add_row(
            fix["time"][11:19],
            fix["status"],
            str(fix["nodes"]),
            Text(_pair(fix["position_m"]), FIX),
            Text(_pair(fix["truth_m"]), TRUTH),
            "" if fix["error_m"] is None else f"{fix['error_m']:.1f} m",
            f"{semi_major_axis_m(fix['covariance_m2']):.0f} m" if tracking else "",
        )
    return table


def _pair(position_m: Sequence[float] | None) -> str:
    return f"{position_m[0]:6.1f}, {position_m[1]:6.1f}" if position_m else ""
