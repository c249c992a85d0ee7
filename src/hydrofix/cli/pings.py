"""Commands that find walls: `ping` and `boundaries`."""

from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, ModelPath, PlotPath, SitePath
from hydrofix.cli.output import Printer
from hydrofix.core.errors import UserError


def ping(site_path: SitePath, as_json: Json = False) -> None:
    """Have the running network ping now, and print the walls that it finds."""
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center import control

    site = load_site(site_path)
    _ = site.required_ping
    result = control.ping(site, site.network.host)
    if result["type"] == "ping_failed":
        raise UserError(f"The ping failed. {result['reason']}")
    Printer(as_json)(result)


def boundaries(
    site_path: SitePath,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="AUDIO...", help="A multichannel file per ping, or a file per node."
        ),
    ],
    plot: PlotPath = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Print the walls that a recorded ping shows.

    With several pings, --plot numbers its pictures after the first.
    """
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.boundaries.offline import survey_files

    site, show = load_site(site_path).with_models(ping=model), Printer(as_json)
    for number, (path, survey) in enumerate(survey_files(site, inputs), start=1):
        show(survey.as_json() | ({"file": str(path)} if path else {}))
        if plot:
            from hydrofix.fusion_center.boundaries import plot as plotting

            plotting.plot(survey, plot.with_stem(f"{plot.stem}-{number}") if number > 1 else plot)
