"""Arguments and options that several commands share."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hydrofix.core.errors import UserError
from hydrofix.core.files import check_writable

if TYPE_CHECKING:
    from hydrofix.core.site import Site

UNTIL_STOPPED = suppress(KeyboardInterrupt)
"""Ctrl-C and SIGTERM are how a live command is meant to end, so they end it with success."""


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("give a number above 0.")
    return value


def _drawable(path: Path | None) -> Path | None:
    if path:
        if path.suffix.lower() not in {".png", ".jpg", ".svg", ".pdf"}:
            raise UserError(f"Cannot draw to {path}. End its name in .png, .jpg, .svg or .pdf.")
        check_writable(path)
    return path


SitePath = Annotated[
    Path, typer.Argument(metavar="SITE", help="A folder that holds site.toml, or that file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines, even to a terminal.")]
ModelPath = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="An ONNX file, in place of the site's."),
]
PlotPath = Annotated[
    Path | None,
    typer.Option("--plot", metavar="FILE", callback=_drawable, help="Draw the result too."),
]
DatabasePath = Annotated[
    Path | None, typer.Option(metavar="FILE", help="[default: SITE/hydrofix.sqlite]")
]
Duration = Annotated[
    float | None, typer.Option(metavar="S", callback=positive, help="Stop after S seconds.")
]
Rate = Annotated[
    int | None, typer.Option(metavar="HZ", min=4000, max=768_000, help="The sample rate.")
]
Seed = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="The same seed gives the same run.")
]


def start_time_s(text: str, site: "Site") -> float:
    from hydrofix.core.times import parse_time

    try:
        return parse_time(text, site.zone)
    except ValueError as error:
        raise UserError(f"--start: {error}.") from None
