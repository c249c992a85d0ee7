"""Commands that find walls: `ping` and `boundaries`."""

import math
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, ModelPath, PlotPath, SitePath
from hydrofix.cli.output import Printer, Result
from hydrofix.core.errors import UserError


def ping(
    site_path: SitePath,
    at: Annotated[
        str | None, typer.Option(metavar="E,N,U", help="Where the projector is, if it has moved.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Have the running network ping now, and print the walls that it finds."""
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center import control

    site = load_site(site_path)
    _ = site.required_ping
    at_m = None if at is None else _position_m(at)
    result = control.ping(site, site.network.host, at_m)
    if result["type"] == "ping_failed":
        raise UserError(f"The ping failed. {result['reason']}")
    if at_m and tuple(result["emitter_m"]) != at_m:
        taken = ",".join(f"{part:g}" for part in result["emitter_m"])
        raise UserError(
            f"Another ping was under way, with the projector taken to be at {taken}. Ping again, "
            "and remove every_s under [ping] if the projector moves."
        )
    Printer(as_json)(result)


def boundaries(
    site_path: SitePath,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="AUDIO...", help="A multichannel file per ping, or a file per node."
        ),
    ] = None,
    pings: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table, file,x,y,z, to make one map from.")
    ] = None,
    plot: PlotPath = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Print the walls that a recorded ping shows.

    With several pings, --plot numbers its pictures after the first.
    """
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.boundaries.offline import map_table, survey_files
    from hydrofix.fusion_center.boundaries.survey import Survey

    if bool(inputs) == bool(pings):
        raise UserError("Give either recordings of a ping, or --pings FILE.")
    site, show = load_site(site_path).with_models(ping=model), Printer(as_json)
    results: Iterable[tuple[Survey, Result]]
    if pings:
        survey, used = map_table(site, pings)
        results = [(survey, {"pings": used})]
    else:
        results = (
            (one, {"file": str(path)} if path else {})
            for path, one in survey_files(site, inputs or ())
        )
    for number, (survey, more) in enumerate(results, start=1):
        show(survey.as_json(site) | more)
        if plot:
            from hydrofix.fusion_center.boundaries import plot as plotting

            plotting.plot(survey, plot.with_stem(f"{plot.stem}-{number}") if number > 1 else plot)


def _position_m(text: str) -> tuple[float, float, float]:
    with suppress(ValueError):
        east_m, north_m, up_m = map(float, text.split(","))
        if math.isfinite(east_m + north_m + up_m):
            return east_m, north_m, up_m
    raise UserError(f"--at {text} is no position. Give metres east, north and up, like 3.5,0.5,-2.")
