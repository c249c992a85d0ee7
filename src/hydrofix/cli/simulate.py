"""The `sim` command."""

import logging
import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hydrofix.cli.options import (
    UNTIL_STOPPED,
    Duration,
    Json,
    Rate,
    Seed,
    SitePath,
    chosen_ids,
    positive,
    start_time_s,
)
from hydrofix.cli.output import Printer, progress_bars, show_checks
from hydrofix.core.errors import UserError

if TYPE_CHECKING:
    from hydrofix.sim_bridge.beats import Beat
    from hydrofix.sim_bridge.renderer import Simulation

log = logging.getLogger(__name__)

RENDER_S = 60.0
LONGEST_RENDER_S = 7 * 86_400


def sim(
    site_path: SitePath,
    scenario_path: Annotated[
        Path | None,
        typer.Option("--scenario", metavar="FILE", help="A file, or the name of a shipped one."),
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="vessel|tone|AUDIO", help="What the vessels radiate.")
    ] = None,
    replay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Play these recordings in place of a sea.")
    ] = None,
    duration: Duration = None,
    seed: Seed = None,
    rate: Rate = None,
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", callback=positive, help="Play to nodes at X times real time."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Play through a card, a channel per node.")
    ] = None,
    render: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a WAV per node, and truth.csv.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the rendered files begin.")
    ] = None,
    real: Annotated[
        str | None, typer.Option(metavar="ID[,ID…]", help="In a test, the nodes that are real.")
    ] = None,
    channels: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="How many of a card's to try.")
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="S", callback=positive, help="For real nodes to join.")
    ] = 20,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: SITE/reports/SCENARIO]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Play a sea to nodes, to a sound card or to files, printing the truth once a second.

    A scenario with faults, pings or expectations is a test. It starts a network of its own, prints
    its checks, and exits with 1 if one fails, or with 3 if hardware is missing.
    """
    import secrets

    from hydrofix.core.site import load_site
    from hydrofix.sim_bridge import to_card, to_nodes
    from hydrofix.sim_bridge.beats import sea_of
    from hydrofix.sim_bridge.renderer import Simulation
    from hydrofix.sim_bridge.scenario import Scenario, load_scenario

    if [speed, device, render].count(None) < 2 or (start and not render):
        raise UserError("Give one of --speed, --device and --render. --start goes with --render.")
    site = load_site(site_path)
    name = scenario_path.stem if scenario_path else "scenario"
    folder = report or site.folder / "reports" / name
    # First of all, so that an earlier run's pass is never taken for this one's.
    for pattern in ("junit.xml", "report.html", "logs/fusion.log", "logs/node-*.log"):
        for stale in folder.glob(pattern):
            stale.unlink()
    scenario = load_scenario(scenario_path) if scenario_path else Scenario()
    changes = {
        "duration_s": duration or scenario.duration_s or (RENDER_S if render else None),
        "rate_hz": rate or scenario.rate_hz,
        "replay": replay or scenario.replay,
        "passages": [one.heard_from(source) if source else one for one in scenario.passages],
    }
    scenario = scenario.model_copy(update=changes)
    seed = next(one for one in (seed, scenario.seed, secrets.randbelow(10**6)) if one is not None)

    if render:
        if scenario.replay or scenario.faults or not scenario.plays:
            raise UserError("--render takes only a simulated sea, with no faults.")
        start_s = start_time_s(start, site) if start else math.floor(time.time())
        _render(Simulation(site, scenario, seed), render, start_s)
        log.info("Wrote %g s of seed %d to %s.", scenario.duration_s, seed, render)
        return
    sea = sea_of(site, scenario, seed)
    if scenario.is_a_test or real or report:
        from hydrofix.sim_bridge.rig.run import Hardware
        from hydrofix.sim_bridge.rig.trial import run_trial

        if speed:
            raise UserError("A test runs in real time, so it takes no --speed.")
        real_ids = chosen_ids(site, real) if real else site.node_ids * bool(device)
        hardware = Hardware(real_ids if scenario.plays else site.node_ids, device, channels, wait)
        show_checks(run_trial(site, scenario, sea, hardware, seed, name, folder), as_json)
        return
    with UNTIL_STOPPED:
        if device is None:
            _show_truth(to_nodes.play_to_nodes(site, sea, speed or 1.0), as_json)
        else:
            _show_truth(to_card.play_to_card(site, sea, device, scenario.rate_hz), as_json)


def _render(simulation: Simulation, folder: Path, start_s: float) -> None:
    from hydrofix.sim_bridge.to_files import render_to_files

    duration_s = simulation.duration_s or RENDER_S
    if start_s % 1 or duration_s > LONGEST_RENDER_S:
        raise UserError("A render starts on a whole second, and lasts at most 7 days.")
    with progress_bars() as report:
        render_to_files(
            simulation, folder, int(start_s), lambda done: report("Rendering", done, duration_s)
        )


def _show_truth(beats: Iterable[Beat], as_json: bool) -> None:
    from hydrofix.core.times import format_time

    show, shown = Printer(as_json, live=True), None
    for time_s, _, vessel_m in beats:
        if shown not in {None, second := math.floor(time_s + 1e-3)}:
            position_m = vessel_m and [round(metres, 3) for metres in vessel_m]
            show({"type": "truth", "time": format_time(time_s), "position_m": position_m})
        shown = second
