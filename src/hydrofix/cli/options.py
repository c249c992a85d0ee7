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
Ids = Annotated[str, typer.Option("--id", metavar="ID[,ID…]", help="As in the site file.")]
Channels = Annotated[
    str | None, typer.Option(metavar="1,2,…", help="Each id's channel of the card or file.")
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


def chosen_ids(site: Site, ids: str) -> list[str]:
    node_ids = [site.node_ids[site.index_of(name.strip())] for name in ids.split(",")]
    if len(set(node_ids)) < len(node_ids):
        raise UserError(f"{ids} names a node twice. Name each once.")
    return node_ids


def chosen_columns(channels: str, count: int) -> list[int]:
    numbers = [int(part) if part.strip().isdecimal() else 0 for part in channels.split(",")]
    if min(numbers) < 1 or not len(set(numbers)) == len(numbers) == count:
        raise UserError(
            f"--channels {channels} does not fit {count} id(s). "
            "Give each id a channel of its own, counting from 1."
        )
    return [number - 1 for number in numbers]


def start_time_s(text: str, site: Site) -> float:
    from hydrofix.core.times import parse_time

    try:
        return parse_time(text, site.zone)
    except ValueError as error:
        raise UserError(f"--start: {error}.") from None
