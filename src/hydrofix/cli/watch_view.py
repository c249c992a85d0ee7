"""The live table that `watch` shows in a terminal."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hydrofix.cli.output import Result, as_text, place_text, way_text
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.archive import database_path
from hydrofix.fusion_center.history import History
from hydrofix.fusion_center.outputs.text import printable

STALE_S = 1.7
DRAW_EVERY_S = 0.2
SHOWN_ALERTS = 3
STYLES = {"failed": "red", "degraded": "yellow", "waiting": "dim", "healthy": "green"}
"""By a node's state, the most urgent first."""


def show_table(site: Site, messages: Iterable[Result | None]) -> None:
    board, console = Board(site), Console()
    drawn_s, was_drawn = -math.inf, None
    with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
        for message in messages:
            now_s = time.monotonic()
            if message:
                board.take(message, now_s)
            # Only a change is drawn, to spare a thin link.
            state = board.messages, board.silence_s(now_s), console.size
            if state != was_drawn and now_s - drawn_s >= DRAW_EVERY_S:
                drawn_s, was_drawn = now_s, state
                live.update(board.view(now_s, console.height), refresh=True)


class Board:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.messages = 0
        self._latest: dict[str, Result] = {}
        self._alerts: dict[int, Result] = {}
        self._reported_s = -math.inf
        with suppress(UserError):  # there is no database here, or an older one
            stored = History(database_path(site, simulated=False)).last_alerts()
            self.take({"type": "alerts", "alerts": [one.as_json() for one in stored]}, 0)

    def take(self, message: Result, now_s: float) -> None:
        self.messages += 1
        self._latest[message["type"].replace("ping_failed", "boundaries")] = message
        if message["type"] == "health":
            self._reported_s = now_s
        alerts = self._alerts | {alert["id"]: alert for alert in message.get("alerts", ())}
        self._alerts = dict(sorted(alerts.items())[-SHOWN_ALERTS:])

    def silence_s(self, now_s: float) -> int:
        """0 while the feed is fresh, or has never come."""
        silence_s = now_s - self._reported_s
        return round(silence_s) if STALE_S < silence_s < math.inf else 0

    def view(self, now_s: float, rows: int) -> RenderableType:
        name, network = Text(printable(self._site.name), "bold"), self._site.network
        if not (health := self._latest.get("health")):
            feed = f"{network.feed_host} port {network.feed_port}"
            return Text.assemble(name, f"  Waiting for `hydrofix fusion` at {feed}.")
        silence_s = self.silence_s(now_s)
        state = (
            (f" STALE: nothing for {silence_s} s ", "reverse red")
            if silence_s
            else ("live", "green")
        )
        heading = Text.assemble(name, f"  {health['time'][:19].replace('T', ' ')} UTC  ", state)
        if unseen := health["unacknowledged"]:
            heading.append(f"  {unseen} unacknowledged alert{'s' * (unseen > 1)}", "yellow")
        above, below = self._vessel(health), self._notes(health)
        nodes = _node_table(health, max(rows - len(above) - len(below) - 4, 2))
        body = Table.grid()
        body.add_row(Group(*above, Text(), nodes, *below), style="dim" if silence_s else None)
        return Group(heading, body)

    def _vessel(self, health: Result) -> list[Text]:
        if not (fix := self._latest.get("fix")):
            return []
        status = fix["status"].replace("_", " ")
        line = Text.assemble((status, "bold magenta" if fix["position_m"] else "bold"), "  ")
        line.append(f"{place_text(fix).strip()}  {way_text(fix)}  {fix['nodes']} nodes".lstrip())
        if (age_s := parse_time(health["time"]) - parse_time(fix["time"])) > 3:
            line.append(f"  {age_s:.0f} s old", "red")
        detail = f"{fix['lat']:.6f}, {fix['lon']:.6f}" if "lat" in fix else fix.get("reason", "")
        return [line, _line(detail)]

    def _notes(self, health: Result) -> list[Text]:
        notes = [
            _line(f"Storage: {fault}.", "red") for fault in filter(None, [health["store_fault"]])
        ]
        notes += [
            _line(
                f"{one['time'][11:19]}  {one['text']}", "dim" if one["acknowledged"] else "yellow"
            )
            for one in self._alerts.values()
        ]
        if ping := self._latest.get("boundaries"):
            notes += map(_line, as_text(ping).splitlines())
        return [Text(), *notes] if notes else []


def _node_table(health: Result, rows: int) -> RenderableType:
    """With each fault below it. If all cannot fit, the faulty come first."""
    nodes = list(health["nodes"].items())
    faults: dict[str, list[str]] = {}
    for node_id, node in nodes:
        if node["fault"]:
            faults.setdefault(node["fault"], []).append(node_id)
    room = max(rows - 2 * len(faults), rows // 2)
    table = Table("node", "state", box=None, pad_edge=False, caption_justify="left")
    if len(nodes) > room:
        nodes.sort(key=lambda item: list(STYLES).index(item[1]["state"]))
        table.caption = f"and {len(nodes) - room + 1} more"
        nodes = nodes[: room - 1]
    for heading in ("level", "peak", "clock", "loss", "clip", "heard"):
        table.add_column(heading, justify="right", no_wrap=True)
    for node_id, node in nodes:
        heard = node["last_heard"]
        table.add_row(
            Text(node_id),
            Text(node["state"], STYLES[node["state"]]),
            _figure("{:.1f} dB", node["level_db"]),
            _figure("{:.0f} Hz", node["peak_hz"]),
            _figure("{:+.1f} ms", node["clock_offset_s"], 1000),
            _figure("{:.0%}", node["loss"]),
            _figure("{:.0%}", node["clipping"]),
            _figure("{:.0f} s ago", heard and parse_time(health["time"]) - parse_time(heard)),
        )
    return Group(table, *(Text(f"{_some(ids)}: {fault}.", "red") for fault, ids in faults.items()))


def _some(node_ids: list[str]) -> str:
    listed = ", ".join(node_ids)
    return listed if len(listed) <= 40 else f"{node_ids[0]} and {len(node_ids) - 1} more"


def _figure(layout: str, value: float | None, scale: float = 1) -> str:
    return "–" if value is None else layout.format(scale * value)


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")
