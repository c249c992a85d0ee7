"""Commands that prepare a site: `init`, `train` and `train-boundaries`."""

import logging
import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, Seed, SitePath
from hydrofix.cli.output import Printer, progress_bars
from hydrofix.core.errors import UserError

log = logging.getLogger(__name__)

Updates = Annotated[int, typer.Option(metavar="N", min=1, help="Longer training is more accurate.")]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="harbour (the default) or tank.")
    ] = None,
    nodes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table: id,x,y,z or id,lat,lon,depth.")
    ] = None,
) -> None:
    """Make a commented site file and its keys.

    On a site that exists, it only makes the keys that are missing.
    """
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
    elif nodes:
        log.info(
            "Next, check its [hydrophone], [sea] and [target], and run `hydrofix train %s`.",
            shlex.quote(str(folder)),
        )


def train(
    site_path: SitePath,
    updates: Updates = 5000,
    seed: Seed = 0,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: SITE/tracker.onnx]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train this site's tracker from the simulator.

    An interrupted run resumes. The model that it replaces is kept as tracker.previous.onnx.
    """
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.tracking.model import own_model_path

    site = load_site(site_path)
    path = output or own_model_path(site)
    _check_can_train(path)
    from hydrofix.models.tracker import training

    with progress_bars() as report:
        contract = training.train(site, path, updates, seed or 0, report)
    Printer(as_json)({"type": "model", "file": str(path), **contract.scores})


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
