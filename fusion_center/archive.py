"""Reading the features back out of a store, which may be in use, without changing it."""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Integers
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAMES_PER_SECOND, RECORD, Frames, Records
from hydrofix.core.site import Site

APPLICATION_ID = 0x48594458
FORMAT_VERSION = 3


def database_path(site: Site, simulated: bool) -> Path:
    return site.folder / ("simulation.sqlite" if simulated else "hydrofix.sqlite")


def is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def format_version(db: sqlite3.Connection, path: Path) -> int:
    """Raises UserError unless this hydrofix knows the database."""
    ((application, version),) = db.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version"
    )
    if application != APPLICATION_ID:
        raise UserError(f"{path} is another program's database. Name another.")
    if version > FORMAT_VERSION:
        raise UserError(f"{path} was written by a newer hydrofix. Upgrade hydrofix.")
    return int(version)


def span_s(path: Path) -> tuple[float, float]:
    with reading(path) as db:
        first, last = (
            db.execute(f"SELECT {end}(second) FROM features").fetchone()[0]
            for end in ("min", "max")
        )
    if first is None:
        raise UserError(f"{path} holds no features. No node has reported to it.")
    return first, last + 1


def stored_frames(
    path: Path, node_ids: Sequence[str], during_s: tuple[float, float]
) -> Iterator[tuple[int, list[tuple[int, Frames]]]]:
    """Each second, and its frames by node number. Nodes that the site lacks are passed over."""
    numbers = {node_id: number for number, node_id in enumerate(node_ids)}
    with reading(path) as db:
        rows = db.execute(
            "SELECT second, node, records FROM features WHERE second BETWEEN ? - 1 AND ? "
            "ORDER BY second, rowid",
            during_s,
        )
        for second, group in itertools.groupby(rows, lambda row: row[0]):
            runs: dict[int, Records] = {}
            for _, node_id, blob in group:
                if node_id in numbers:
                    records = np.frombuffer(blob, RECORD)
                    earlier = runs.setdefault(numbers[node_id], records)
                    if earlier is not records:  # after a restart or a wrong clock, the first counts
                        runs[numbers[node_id]] = np.where(earlier["flags"], earlier, records)
            first = second * FRAMES_PER_SECOND
            yield second, [(node, Frames(first, records)) for node, records in runs.items()]


def stored_records(path: Path, node_ids: Sequence[str], first_s: int, seconds: int) -> Records:
    """Shaped (nodes, seconds, 25), with zeros where a frame is missing."""
    records = np.zeros((len(node_ids), seconds, FRAMES_PER_SECOND), RECORD)
    for second, parts in stored_frames(path, node_ids, (first_s, first_s + seconds - 1)):
        for node, frames in parts if second >= first_s else ():
            records[node, second - first_s] = frames.records
    return records


def copies_stored(
    path: Path, node_ids: Sequence[str], first_s: int, seconds: int
) -> dict[str, Integers]:
    """How often each node's every frame is stored: more than once if two runs hold it."""
    copies = {node_id: np.zeros((seconds, FRAMES_PER_SECOND), np.int8) for node_id in node_ids}
    with reading(path) as db:
        for second, node_id, blob in db.execute(
            "SELECT second, node, records FROM features WHERE second >= ? AND second < ?",
            (first_s, first_s + seconds),
        ):
            if node_id in copies:
                copies[node_id][second - first_s] += np.frombuffer(blob, RECORD)["flags"] > 0
    return {node_id: counts.ravel() for node_id, counts in copies.items()}


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            format_version(db, path)
            yield db
    except sqlite3.Error as error:
        raise UserError(f"Cannot read the database {path}: {error}.") from None
