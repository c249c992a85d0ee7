"""The `demo` command."""

import logging
import math
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from hydrofix.cli.options import UNTIL_STOPPED, Duration, Json, Seed
from hydrofix.cli.output import Printer

log = logging.getLogger(__name__)


def demo(
    duration: Duration = None,
    seed: Seed = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="harbour, ellipse or tank.")
    ] = "harbour",
    as_json: Json = False,
) -> None:
    """Run the whole network on this machine, beside the truth."""
    import secrets

    from hydrofix.cli.demo_network import DemoNetwork

    seed = secrets.randbelow(10**6) if seed is None else seed
    with UNTIL_STOPPED, ExitStack() as stack:
        network = stack.enter_context(DemoNetwork.started(preset, seed))
        site = network.site
        log.info(
            "Starting a bridge, %d nodes and a fusion center, with seed %d. Ctrl-C stops them.",
            *(len(site.nodes), seed),
        )
        log.info("%s", network.console_announcement())
        results = network.results(duration or math.inf)
        if sys.stdout.isatty() and not as_json:
            from hydrofix.cli.demo_view import show_live

            show_live(site, results)
        else:
            show = Printer(as_json, live=True)
            for result in results:
                show(result)
