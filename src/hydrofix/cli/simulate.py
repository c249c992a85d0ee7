"""The `sim` command."""

import logging
import math
import time
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import (
    UNTIL_STOPPED,
    Duration,
    Json,
    Rate,
    Seed,
    SitePath,
    positive,
    start_time_s,
)
from hydrofix.cli.output import Printer, progress_bars
from hydrofix.core.errors import UserError

log = logging.getLogger(__name__)

RENDER_S = 60.0
LONGEST_RENDER_S = 7 * 86_400


def sim(
    site_path: SitePath,
    scenario_path: Annotated[
        Path | None, typer.Option("--scenario", metavar="FILE", help="Vessels, routes and the sea.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="vessel|tone|AUDIO", help="What the vessels radiate.")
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
    as_json: Json = False,
) -> None:
    """Play a simulated sea to nodes, to a sound card or to files.

    While it plays live, it prints the truth once a second.
    """
    import secrets

    from hydrofix.core.site import load_site
    from hydrofix.core.times import format_time
    from hydrofix.sim_bridge import to_card, to_files, to_nodes
    from hydrofix.sim_bridge.pings import as_projector
    from hydrofix.sim_bridge.renderer import Simulation
    from hydrofix.sim_bridge.scenario import Scenario, load_scenario

    if [speed, device, render].count(None) < 2 or (start and not render):
        raise UserError("Give one of --speed, --device and --render. --start goes with --render.")
    site = load_site(site_path)
    scenario = load_scenario(scenario_path) if scenario_path else Scenario()
    duration = duration or scenario.duration_s or (RENDER_S if render else None)
    passages = [one.heard_from(source) if source else one for one in scenario.passages]
    scenario = scenario.model_copy(
        update={"duration_s": duration, "rate_hz": rate or scenario.rate_hz, "passages": passages}
    )
    seed = next(one for one in (seed, scenario.seed, secrets.randbelow(10**6)) if one is not None)
    simulation = Simulation(site, scenario, seed)

    if render and duration:
        start_s = start_time_s(start, site) if start else math.floor(time.time())
        if start_s % 1 or duration > LONGEST_RENDER_S:
            raise UserError("A render starts on a whole second, and lasts at most 7 days.")
        with progress_bars() as report:
            to_files.render_to_files(
                simulation, render, int(start_s), lambda done: report("Rendering", done, duration)
            )
        log.info("Wrote %g s of seed %d to %s.", duration, seed, render)
        return
    show, shown = Printer(as_json, live=True), None
    with UNTIL_STOPPED:
        playing = (
            to_nodes.play_to_nodes(simulation, speed or 1.0)
            if device is None
            else to_card.play_to_card(simulation, device)
        )
        for time_s, vessel_m in as_projector(site, simulation.ping, playing):
            if shown not in {None, second := math.floor(time_s + 1e-3)}:
                position_m = vessel_m and [round(metres, 3) for metres in vessel_m]
                show({"type": "truth", "time": format_time(time_s), "position_m": position_m})
            shown = second
