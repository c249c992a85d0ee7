"""Commands that prepare a site: `init`, `train` and `train-boundaries`."""

import logging
import os
import shlex
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, Seed, SitePath
from hydrofix.cli.output import Printer, progress_bars
from hydrofix.core.errors import UserError

log = logging.getLogger(__name__)

SIMULATION_UPDATES = 3000
SURVEY_UPDATES = 1000
SELDOM_HEARD = 0.8

Updates = Annotated[int, typer.Option(metavar="N", min=1, help="Longer training is more accurate.")]
MEASUREMENTS = typer.Argument(
    metavar="INPUT...", help="Recordings, the fusion center's database, or level tables."
)
TruthPath = Annotated[
    Path | None,
    typer.Option(
        "--truth", metavar="FILE", help="CSV, GPX or NMEA. A level table may hold its own."
    ),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="harbour (the default), ellipse or tank.")
    ] = None,
    nodes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table: id,x,y,z or id,lat,lon,depth, or id alone."),
    ] = None,
) -> None:
    """Make a commented site file and its keys.

    On a site that exists, it only makes the keys that are missing.
    """
    from hydrofix.core.contract import MAX_NODES
    from hydrofix.core.keys import Keys
    from hydrofix.core.new_site import DEFAULT_PRESET, create_site
    from hydrofix.core.site import SITE_FILE, load_site

    if not (folder.is_file() or (folder / SITE_FILE).exists()):
        site = create_site(folder, preset or DEFAULT_PRESET, nodes)
        log.info("Wrote %s, with %d nodes.", folder / SITE_FILE, len(site.nodes))
    elif preset or nodes:
        raise UserError(f"{folder} already holds a site, which is kept. Choose another folder.")
    else:
        site = load_site(folder)
    log.info("Made %d key pair(s) in %s.", Keys(site).make_missing(), site.folder / "keys")
    if nodes and site.ping:
        log.info("Next, check its [ping].")
    elif len(site.nodes) > MAX_NODES:
        log.info("A tracker takes up to %d nodes, so this site's are only stored.", MAX_NODES)
    elif not site.placed:
        log.info("Next, survey the site, and give the measurements to `hydrofix train`.")
    elif nodes:
        log.info(
            "Next, check its [hydrophone], [sea] and [target], and run `hydrofix train %s`.",
            shlex.quote(str(folder)),
        )


def train(
    site_path: SitePath,
    inputs: Annotated[list[Path] | None, MEASUREMENTS] = None,
    truth: TruthPath = None,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Start from the site's simulated model.")
    ] = False,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The model that --fine-tune starts from.")
    ] = None,
    updates: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help=f"At most. [default: {SIMULATION_UPDATES}, or {SURVEY_UPDATES} on measurements]",
        ),
    ] = None,
    seed: Seed = 0,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: SITE/tracker.onnx]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train this site's tracker, from the simulator or from measurements.

    It ends with its error on data that it never learnt from, and a map of that error. An
    interrupted run resumes. The model that it replaces is kept as tracker.previous.onnx.
    """
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.tracking.model import own_model_path
    from hydrofix.models.tracker.survey import read_survey

    if (truth or fine_tune) and not inputs:
        raise UserError("--truth and --fine-tune need measurements. Name them after the site.")
    if model and not fine_tune:
        raise UserError("--model goes with --fine-tune. To name the new model, give --output.")
    site = load_site(site_path)
    path = output or own_model_path(site)
    _check_can_train(path)
    survey = read_survey(site, inputs, truth) if inputs else None
    from hydrofix.models.tracker.error_map import error_map_path
    from hydrofix.models.tracker.training import Run

    updates = updates or (SURVEY_UPDATES if survey else SIMULATION_UPDATES)
    with progress_bars() as report:
        run = Run(site.with_models(tracker=model), path, updates, seed or 0, report)
        contract = run.from_survey(survey, fine_tune) if survey else run.from_simulation()
    if (heard := contract.scores.get("heard_with_vessel", 1)) < SELDOM_HEARD:
        log.warning(
            "The vessel was heard in only %.0f%% of the steps. Train for longer, or else it is too "
            "quiet for nodes so far apart in this noise.",
            100 * heard,
        )
    files = {"file": str(path), "error_map": str(error_map_path(path))}
    taken = {"updates": contract.training["updates"]}
    Printer(as_json)({"type": "model", **files, **taken, **contract.scores})


def calibrate(
    site_path: SitePath,
    inputs: Annotated[list[Path], MEASUREMENTS],
    truth: TruthPath = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Leave the site file as it is.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fit each node's gain from a boat's pass with a GPS, and keep it as the node's trim_db."""
    from hydrofix.core.site import load_site
    from hydrofix.core.site_edits import write_trims
    from hydrofix.fusion_center.tracking.model import load_model
    from hydrofix.models.tracker.calibration import fit_gains
    from hydrofix.models.tracker.survey import read_survey

    site, show = load_site(site_path), Printer(as_json)
    gains = fit_gains(site, read_survey(site, inputs, truth))
    if not dry_run:
        write_trims(site, {gain.node: gain.trim_db for gain in gains})
        log.info(
            "Wrote trim_db to %s. Restart the fusion center; the nodes need no change.", site.file
        )
    with suppress(UserError):
        if load_model(site).contract.measured:
            log.warning(
                "This site's model learnt its gains from a survey, and takes no trim_db. "
                "To change them, give these measurements to `hydrofix train`."
            )
    for gain in gains:
        show({"type": "gain", **gain._asdict()})


def train_boundaries(
    output: Annotated[Path, typer.Argument(metavar="FILE", help="Name it as model under [ping].")],
    updates: Updates = 9000,
    seed: Seed = 0,
) -> None:
    """Train the U-Net that proposes walls. The shipped one serves every site."""
    _check_can_train(output)
    from hydrofix.models.boundaries import training

    with progress_bars() as report:
        training.train(output, updates, seed or 0, report)
    log.info("Wrote %s.", output)


def _check_can_train(path: Path) -> None:
    if not (find_spec("torch") and find_spec("onnx")):
        raise UserError(
            "Training needs torch and onnx. In hydrofix's checkout, run: pip install '.[train]'"
        )
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"No model can be written at {path}. Name a file in a writable folder.")
