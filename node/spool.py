"""Frames that wait on disk for the fusion center. docs/storage.md gives the format.

Segments are only ever appended to and deleted, which is what a memory card bears best.
"""

import fcntl
import logging
import math
import time
import zlib
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from io import FileIO
from pathlib import Path

import numpy as np

from hydrofix.core import wire
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND, RECORD, Records

log = logging.getLogger(__name__)

SUFFIX = ".spool1"
"""Its number is the format's version."""
ROW = np.dtype(
    [("run", "<u4"), ("sequence", "<u8"), ("frame", "<i8"), ("record", RECORD), ("crc", "<u4")]
)
SEGMENT_BYTES = 600 * FRAMES_PER_SECOND * ROW.itemsize
MEMORY_BYTES = 3600 * FRAMES_PER_SECOND * ROW.itemsize
"""What is held while the disk cannot be written."""
RETRY_S = 5
STRIDES = {"run": 0, "sequence": 1, "frame": 1}
"""From one row of a message to the next."""


class Spool:
    def __init__(self, folder: Path, most_bytes: float) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._segment_bytes = min(SEGMENT_BYTES, most_bytes / 8)
        self.fault: str | None = None
        self.dropped = 0
        """Frames that were pushed out, or damaged, before they were stored."""
        self._open: FileIO | None = None
        self._in_memory, self._failed_s = bytearray(), -math.inf
        self._taken: Path | bytes | None = None
        found = sorted(path for path in folder.glob("*.spool*") if path.stem.isdecimal())
        if newer := [path for path in found if path.suffix != SUFFIX]:
            raise UserError(f"{newer[0]} was written by a newer hydrofix. Upgrade hydrofix.")
        self._number = int(found[-1].stem) if found else 0
        self._sizes = {path: path.stat().st_size for path in found if not _is_in_use(path)}
        self.had_run = folder.exists()
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)

    def __len__(self) -> int:
        """The frames that it holds."""
        return self.frames_on_disk + len(self._in_memory) // ROW.itemsize

    def __bool__(self) -> bool:
        return bool(self._sizes or self._in_memory)

    @property
    def frames_on_disk(self) -> int:
        return sum(self._sizes.values()) // ROW.itemsize

    def keep(self, messages: Iterable[wire.Features]) -> None:
        self._in_memory += b"".join(map(_packed, messages))
        if time.monotonic() - self._failed_s > RETRY_S:
            self._write()
        excess = max(len(self._in_memory) - MEMORY_BYTES, 0)
        del self._in_memory[:excess]
        self._drop(excess, "has no more room in memory")

    def oldest(self) -> deque[wire.Features]:
        """The oldest segment's frames, a second at most to a message. Call `forget` when stored."""
        if not self._sizes:
            self._taken = data = bytes(self._in_memory[:SEGMENT_BYTES])
            return _messages(_sound_rows(data))
        self._taken = path = next(iter(self._sizes))
        if len(self._sizes) == 1:
            self._end_segment()
        data = b""
        with suppress(OSError):
            data = path.read_bytes()
        rows = _sound_rows(data)
        self._drop(max(self._sizes[path] - rows.nbytes, 0), f"has damage in {path.name}")
        return _messages(rows)

    def forget(self) -> None:
        taken, self._taken = self._taken, None
        if isinstance(taken, Path):
            self._delete(taken)
        elif taken and self._in_memory.startswith(taken):
            del self._in_memory[: len(taken)]
            self.fault = self.fault if self._in_memory else None

    def close(self) -> None:
        self._write()
        self._end_segment()

    def _write(self) -> None:
        try:
            if self._in_memory:
                self._append(self._in_memory)
                self._in_memory, self.fault = bytearray(), None
        except OSError as error:
            self._end_segment()
            if self.fault is None:
                log.error("Cannot write to %s: %s.", self._folder, error.strerror)
            self.fault = f"it cannot write its spool ({error.strerror}). Check its card"
            self._failed_s = time.monotonic()

    def _end_segment(self) -> None:
        if self._open:
            with suppress(OSError):
                self._open.close()
            if not self._sizes.get(path := Path(self._open.name)):
                self._delete(path)
        self._open = None

    def _append(self, data: bytearray) -> None:
        if self._open and self._sizes[Path(self._open.name)] >= self._segment_bytes:
            self._end_segment()
        if not self._open:
            self._number += 1
            self._open = FileIO(self._folder / f"{self._number:012}{SUFFIX}", "x")
            fcntl.flock(self._open, fcntl.LOCK_EX)
            self._sizes[Path(self._open.name)] = 0
        written = 0
        while written < len(data):  # a full disk first takes a part, and then says why
            written += self._open.write(data[written:]) or 0
        self._sizes[Path(self._open.name)] += written
        while sum(self._sizes.values()) > self._most_bytes and len(self._sizes) > 1:
            oldest = next(iter(self._sizes))
            self._drop(self._sizes[oldest], "is full")
            self._delete(oldest)

    def _delete(self, path: Path) -> None:
        self._sizes.pop(path, None)
        with suppress(OSError):
            path.unlink()

    def _drop(self, size: int, why: str) -> None:
        before, self.dropped = self.dropped, self.dropped + size // ROW.itemsize
        if self.dropped.bit_length() > before.bit_length():  # ever more seldom
            lost_s = self.dropped * FRAME_S
            log.warning("The spool %s %s. It has lost %.1f s so far.", self._folder, why, lost_s)


def _is_in_use(path: Path) -> bool:
    """By a second process with the same id, whose frames must not be deleted under it."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _packed(message: wire.Features) -> bytes:
    rows = np.zeros(len(records := message.frames.records), ROW)
    rows["run"], rows["record"] = message.run, records
    rows["sequence"] = np.arange(*message.span)
    rows["frame"] = message.first_frame + np.arange(len(rows))
    rows["crc"] = _checksums(rows.tobytes())
    return rows.tobytes()


def _checksums(data: bytes) -> list[int]:
    size = ROW.itemsize
    return [zlib.crc32(data[at : at + size - 4]) for at in range(0, len(data) - size + 1, size)]


def _sound_rows(data: bytes) -> Records:
    """A power cut may leave half a row, or zeros, and a worn card anything."""
    rows = np.frombuffer(data, ROW, len(data) // ROW.itemsize)
    return rows.compress(rows["crc"] == _checksums(data))


def _messages(rows: Records) -> deque[wire.Features]:
    follows = [np.diff(rows[field].astype(int)) == step for field, step in STRIDES.items()]
    seconds = np.diff(rows["frame"] // FRAMES_PER_SECOND)
    cuts = np.flatnonzero(~np.all(follows, axis=0) | (seconds != 0)) + 1
    return deque(
        wire.Features._make([*part[list(STRIDES)][0].tolist(), part["record"].tobytes()])
        for part in np.split(rows, cuts)
        if len(part)
    )
