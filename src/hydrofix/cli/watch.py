"""The `watch` command."""

import json
import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from hydrofix.cli.options import UNTIL_STOPPED, Duration, Json, SitePath
from hydrofix.cli.output import Printer, Result

if TYPE_CHECKING:
    from hydrofix.core.site import Site

log = logging.getLogger(__name__)

FEED_SILENCE_S = 3
TURN_S = 0.2


def watch(
    site_path: SitePath,
    health: Annotated[bool, typer.Option("--health", help="Print the nodes' health too.")] = False,
    alerts: Annotated[bool, typer.Option("--alerts", help="Print alerts too.")] = False,
    lines: Annotated[
        bool, typer.Option("--lines", help="In a terminal, print lines in place of the table.")
    ] = False,
    duration: Duration = None,
    as_json: Json = False,
) -> None:
    """Show the live fixes and walls: as a table in a terminal, or else as JSON Lines."""
    from hydrofix.core.site import load_site

    site = load_site(site_path)
    with UNTIL_STOPPED:
        if sys.stdout.isatty() and not (as_json or lines):
            from hydrofix.cli.watch_view import show_table

            show_table(site, _feed(site, duration))
            return
        shown = {"fix", "boundaries", "ping_failed", *["health"] * health, *["alerts"] * alerts}
        show, heard_s = Printer(as_json, live=True), time.monotonic()
        for message in _feed(site, duration):
            if message:
                heard_s = time.monotonic()
                if message["type"] in shown:
                    show(message)
            elif time.monotonic() - heard_s >= FEED_SILENCE_S:
                heard_s = math.inf
                log.warning(
                    "Nothing comes from %s port %d. Waiting for `hydrofix fusion`.",
                    *(site.network.feed_host, site.network.feed_port),
                )


def _feed(site: Site, duration_s: float | None) -> Iterator[Result | None]:
    """Each message, and None a few times a second while there are none."""
    from hydrofix.core.feed import subscribe_to_feed
    from hydrofix.fusion_center.boundaries.outcome import in_brief

    until_s = time.monotonic() + (duration_s or math.inf)
    with subscribe_to_feed(site) as feed:
        while (left_s := until_s - time.monotonic()) > 0:
            message = None
            if feed.poll(math.ceil(1000 * min(left_s, TURN_S))):
                with suppress(ValueError):
                    message = in_brief(json.loads(feed.recv()))
            yield message
