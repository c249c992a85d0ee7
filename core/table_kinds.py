"""The tables that users supply: nodes, pings, truth and levels."""

import logging
import math
import os
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.tables import Row, Table

log = logging.getLogger(__name__)

_PLACE_COLUMNS = ("x", "y", "z", "lat", "lon", "depth")


@dataclass(frozen=True, slots=True)
class LevelRow:
    time_s: float
    level_db: Floats
    """(nodes,), NaN where a node heard nothing or has no column."""
    track: str | None


def read_nodes(path: Path) -> list[dict[str, object]]:
    """Read `id,x,y,z`, `id,lat,lon,depth` or `id` alone into the site file's node entries."""
    table = Table(path, ("id", *_PLACE_COLUMNS))
    local = table.find_all("id", "x", "y", "z")
    columns = local or table.find_all("id", "lat", "lon", "depth")
    if len(table.headings) == 1:
        columns = table.find_all("id")
    if not columns:
        raise table.header_error("a column is missing. Give id,x,y,z or id,lat,lon,depth.")
    id_column, *place_columns = columns

    nodes: list[dict[str, object]] = []
    lines: dict[str, int] = {}
    for row in table:
        node_id = row.cells[id_column]
        if not node_id:
            raise table.error(row, "the id is blank. Give every node one.")
        if node_id.casefold() in {"total", "sum", "average"}:
            raise table.error(row, f"{node_id!r} is a summary, not a node. Delete the row.")
        if (first := lines.setdefault(node_id.casefold(), row.line)) != row.line:
            raise table.error(
                row, f"{node_id!r} is also on line {first}. Give each node its own id."
            )
        if not place_columns:
            nodes.append({"id": node_id})
            continue
        place = _read_place(table, row, place_columns, f"node {node_id}", geographic=not local)
        if local:
            nodes.append({"id": node_id, "position_m": tuple(place)})
            continue
        lat, lon, depth_m = place
        if depth_m < 0:
            raise table.error(
                row, f"node {node_id} has depth {depth_m:g}. Give metres below the surface."
            )
        nodes.append({"id": node_id, "lat": lat, "lon": lon, "depth_m": depth_m})
    return nodes


def read_pings(path: Path) -> list[tuple[Path, list[float]]]:
    """Read `file,x,y,z`: each ping's audio, relative to the table, and where its emitter was."""
    table = Table(path, ("file", *_PLACE_COLUMNS))
    if not (columns := table.find_all("file", "x", "y", "z")):
        raise table.header_error("a column is missing. Give file,x,y,z.")
    file_column, *place_columns = columns

    pings = []
    lines: dict[Path, int] = {}
    for row in table:
        if not (file := _find_file(path.parent, row.cells[file_column])):
            raise table.cell_error(row, file_column, "is no file. Give its path from the table.")
        # Only one ping of a recording is used, so a second row would misplace it or count it twice.
        if (first := lines.setdefault(file.resolve(), row.line)) != row.line:
            raise table.cell_error(
                row, file_column, f"is also on line {first}. Give each ping its own recording."
            )
        place_m = _read_place(table, row, place_columns, "the emitter", geographic=False)
        pings.append((file, place_m))
    return pings


def read_truth_table(path: Path, zone: tzinfo) -> tuple[Floats, bool]:
    """Rows of `time,x,y` or of `time,lat,lon`, and whether it is the latter. Blanks are NaN."""
    table = Table(path, ("time", *_PLACE_COLUMNS))
    local = table.find_all("time", "x", "y")
    columns = local or table.find_all("time", "lat", "lon")
    if not columns:
        raise table.header_error("a column is missing. Give time,x,y or time,lat,lon.")
    time_column, *place_columns = columns

    values = array("d")  # a list of floats would take four times the memory
    for row in table:
        values.append(table.time(row, time_column, zone))
        if all(math.isnan(table.number(row, column)) for column in place_columns):
            values.extend((math.nan, math.nan))
        else:
            values.extend(
                _read_place(table, row, place_columns, "the vessel", geographic=not local)
            )
    return np.frombuffer(values).reshape(-1, 3), not local


def read_levels(path: Path, node_ids: Sequence[str], zone: tzinfo = UTC) -> Iterator[LevelRow]:
    """Stream `time`, a column of dB for each node and `track`, in the file's order.

    The header is checked at once, and each row as it is reached. Bare times are in `zone`.
    """
    known = ("time", *node_ids, "track", *_PLACE_COLUMNS)
    table = Table(path, known)
    time_column, track_column = table.find("time"), table.find("track")
    columns = [table.find(node_id) for node_id in node_ids]
    if time_column is None:
        raise table.header_error("there is no time column. Add one, headed time.")
    if all(column is None for column in columns):
        raise table.header_error(
            f"no column is a node's. Head the levels with the site's ids: {', '.join(node_ids)}."
        )
    if absent := [node for node, column in zip(node_ids, columns, strict=True) if column is None]:
        log.warning("%s has no column for %s, taken as not heard.", path, ", ".join(absent))
    used = {table.find(name) for name in known}
    if unused := [
        name for column, name in enumerate(table.headings) if name and column not in used
    ]:
        log.warning("%s: ignoring columns that match no node: %s.", path, ", ".join(unused))

    return (
        LevelRow(
            table.time(row, time_column, zone),
            np.array([_read_level(table, row, column) for column in columns]),
            None if track_column is None else row.cells[track_column] or None,
        )
        for row in table
    )


def _find_file(folder: Path, name: str) -> Path | None:
    """Windows writes backslashes, and macOS may write an accent apart from its letter."""
    name = name.replace("\\", "/")
    spellings = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
    # Path.exists raises for a name that is too long.
    return next(filter(os.path.exists, (folder / one for one in spellings if one)), None)


def _read_level(table: Table, row: Row, column: int | None) -> float:
    if column is None:
        return math.nan
    level_db = table.number(row, column)
    if level_db == math.inf:
        raise table.cell_error(row, column, "is not a level. Give dB, or leave it blank.")
    return math.nan if level_db == -math.inf else level_db  # the logarithm of silence


def _read_place(
    table: Table, row: Row, columns: Sequence[int], owner: str, *, geographic: bool
) -> list[float]:
    place = [table.number(row, column) for column in columns]
    for column, value in zip(columns, place, strict=True):
        if not math.isfinite(value):
            raise table.cell_error(
                row, column, f"leaves {owner} without a position. Give a number."
            )
    if geographic and (abs(place[0]) > 90 or abs(place[1]) > 180):
        raise table.error(
            row,
            f"{owner} is at lat {place[0]:g}, lon {place[1]:g}. Give decimal degrees within ±90 "
            "and ±180, and check that the two are not swapped.",
        )
    return place
