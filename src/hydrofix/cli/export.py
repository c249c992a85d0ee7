"""The `export` command."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import DatabasePath, SitePath
from hydrofix.core.errors import UserError

log = logging.getLogger(__name__)


def export(
    site_path: SitePath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Its ending names the format."),
    ] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="csv|geojson|gpx|jsonl", help="[default: jsonl]"),
    ] = None,
    table: Annotated[str, typer.Option(metavar="fixes|walls|alerts")] = "fixes",
    first: Annotated[
        str, typer.Option("--from", metavar="TIME", help="Leave out what came earlier.")
    ] = "",
    end: Annotated[
        str, typer.Option("--to", metavar="TIME", help="Leave out this time and later.")
    ] = "",
    database: DatabasePath = None,
    sim: Annotated[bool, typer.Option("--sim", help="Read SITE/simulation.sqlite.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write stored fixes, walls or alerts as CSV, GeoJSON, GPX or JSON Lines."""
    from hydrofix.core.files import replacing
    from hydrofix.core.site import load_site
    from hydrofix.core.times import format_time
    from hydrofix.fusion_center.archive import database_path, is_database
    from hydrofix.fusion_center.history import History, read_span
    from hydrofix.fusion_center.outputs.export import MEDIA_TYPES, export
    from hydrofix.fusion_center.plan import Plan

    site = load_site(site_path)
    history = History(database or database_path(site, sim))
    if not history.path.is_file():
        raise UserError(
            f"There is no database at {history.path}. `hydrofix fusion` makes one. Name another "
            "with --database, or with --sim."
        )
    if output and (is_database(output) or output.resolve() == site.file.resolve()):
        raise UserError(f"{output} would be overwritten. Give --output another name.")
    span, stored = read_span(first, end, site.zone), history.span_s()
    ending = output.suffix.lstrip(".").lower() if output else "jsonl"
    form = "jsonl" if as_json else (form or ending).lower()
    if not form or (output and ending in MEDIA_TYPES and ending != form):
        raise UserError(f"Give {output} an ending, or a --format, that names one format.")
    text = export(history, Plan.with_any_model(site), span, form, table.lower())
    if stored is None:
        log.warning("%s holds no results yet.", history.path)
    elif stored[1] < span[0] or span[1] <= stored[0]:
        log.warning("Results run only from %s to %s.", *map(format_time, stored))
    if output is None:
        sys.stdout.buffer.writelines(map(str.encode, text))
        return
    with replacing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(text)
