"""Commands on files: `levels`, `track` and `score`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, ModelPath, PlotPath, SitePath
from hydrofix.cli.output import Printer
from hydrofix.core.errors import UserError

OptionalSite = Annotated[
    Path | None, typer.Option("--site", metavar="SITE", help="The site that the input is from.")
]


def levels(
    inputs: Annotated[list[Path], typer.Argument(metavar="AUDIO...", help="Files or folders.")],
    site_path: OptionalSite = None,
    node_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Use this node's own calibration.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the level and the peak frequency of every 40 ms frame.

    Levels are in dBFS, from 125 Hz to 8 kHz. With --site they are in dB re 1 µPa, and follow its
    band, calibration and time zone.
    """
    from hydrofix.core.levels import frame_levels
    from hydrofix.core.site import load_site

    if node_id and not site_path:
        raise UserError("--id names a node of a site. Give --site too.")
    show = Printer(as_json)
    for frame in frame_levels(inputs, load_site(site_path) if site_path else None, node_id):
        show(frame)


def track(
    site_path: SitePath,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Audio files, folders of them, a database or a level table."
        ),
    ],
    model: ModelPath = None,
    plot: PlotPath = None,
    as_json: Json = False,
) -> None:
    """Print fixes from recordings, just as the live network would give them."""
    import hydrofix

    site, show, fixes = hydrofix.load_site(site_path).with_models(model), Printer(as_json), []
    for fix in hydrofix.track(site, *inputs):
        show(fix.as_json())
        if plot:
            fixes.append(fix)
    if plot:
        from hydrofix.fusion_center.plan import Plan
        from hydrofix.fusion_center.tracking.plot import plot_track

        plot_track(fixes, Plan.with_any_model(site), plot)


def score(
    fixes: Annotated[
        Path, typer.Argument(metavar="FIXES", help="From `track` or `watch`; - for standard input.")
    ],
    truth: Annotated[
        Path, typer.Argument(metavar="TRUTH", help="CSV, GPX, NMEA, or what `sim` printed.")
    ],
    site_path: OptionalSite = None,
    plot: PlotPath = None,
    as_json: Json = False,
) -> None:
    """Score fixes against the truth.

    Times that name no zone are UTC, or in the zone of --site, whose nodes --plot then draws too.
    """
    from datetime import UTC

    from hydrofix.core.site import load_site
    from hydrofix.core.truth import read_truth
    from hydrofix.fusion_center.tracking import scoring

    piped = str(fixes) == "-"
    with sys.stdin.buffer if piped else fixes.open("rb") as lines:
        found = list(scoring.read_fixes(lines, Path("Standard input") if piped else fixes))
    site = load_site(site_path) if site_path else None
    times_s = [fix.time_s for fix in found]
    during_s = (min(times_s), max(times_s)) if found else None
    known = read_truth(truth, site.zone if site else UTC, during_s)
    Printer(as_json)(scoring.score(found, known))
    if plot:
        from hydrofix.fusion_center.plan import Plan
        from hydrofix.fusion_center.tracking.plot import plot_score

        plan = Plan.with_any_model(site) if site else None
        plot_score(*scoring.beside_truth(found, known), plan, plot)
