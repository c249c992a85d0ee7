"""The demo's terminal picture: a chart of the array, over a table of the latest fixes."""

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
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.core.site import Site

REMEMBERED_FIXES = 600
TRAIL_FIXES = 90
TABLE_ROWS = 4
TRUTH, FIX, NODE = "green", "bold magenta", "cyan"


def show_live(site: Site, fixes: Iterable[Result]) -> None:
    console = Console()
    history: deque[Result] = deque(maxlen=REMEMBERED_FIXES)
    with Live(console=console, auto_refresh=False) as live:
        for fix in fixes:
            history.append(fix)
            latest = list(history)
            rows = min(max(console.height - TABLE_ROWS - 7, 5), 28)
            chart = _chart(site, latest[-TRAIL_FIXES:], min(console.width - 4, 110), rows)
            live.update(Group(chart, _table(latest)), refresh=True)


def _chart(site: Site, fixes: Sequence[Result], columns: int, rows: int) -> Panel:
    nodes_m = site.positions_m[:, :2]
    middle_m, span_m = (nodes_m.max(0) + nodes_m.min(0)) / 2, np.ptp(nodes_m, axis=0)
    # A character is about twice as tall as it is wide.
    column_m = max(span_m[0] / (columns - 10), span_m[1] / (rows - 1) / 2)
    cells = [[(" ", "")] * columns for _ in range(rows)]

    def mark(position_m: Sequence[float] | None, label: str, style: str) -> None:
        if position_m is not None:
            east, north = (position_m[:2] - middle_m) / (column_m, 2 * column_m)
            row = round((rows - 1) / 2 - north)
            for column, character in enumerate(label, round(columns / 2 + east)):
                if 0 <= row < rows and 0 <= column < columns:
                    cells[row][column] = character, style

    for fix in fixes:
        mark(fix["truth_m"], "·", TRUTH)
    for node_id, position_m in zip(site.node_ids, nodes_m.tolist(), strict=True):
        mark(position_m, f"▲{node_id}", NODE)
    mark(fixes[-1]["truth_m"], "○", TRUTH)
    mark(fixes[-1]["position_m"], "●", FIX)
    return Panel(
        Text("\n").join(Text.assemble(*line) for line in cells),
        title=Text(f"{site.name}, {span_m[0]:.0f} × {span_m[1]:.0f} m, north up"),
        subtitle=Text.assemble(("● fix", FIX), "  ", ("○ truth", TRUTH), "  ", ("▲ node", NODE)),
        border_style="dim",
        width=columns + 4,
    )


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
