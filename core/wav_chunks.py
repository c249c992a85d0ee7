"""The inside of a WAV file, for what libsndfile leaves out or gives up on."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import soundfile

_MAX_CHUNKS = 100


def read_chunk(path: Path, tag: bytes, limit: int = 1024) -> bytes:
    """Return up to `limit` bytes of the chunk `tag`: none if there is no such chunk."""
    with path.open("rb") as file:
        size = _seek_chunk(file, tag)
        return file.read(min(size or 0, limit))


def bytes_past_end(path: Path) -> int:
    """Return how much longer a WAV file is than its header says: 0 for other formats."""
    with path.open("rb") as file:
        header = file.read(8)
    stated = 8 + int.from_bytes(header[4:], "little")
    return max(0, path.stat().st_size - stated) if header[:4] == b"RIFF" else 0


@contextmanager
def open_salvaged(path: Path) -> Iterator[soundfile.SoundFile]:
    """Open a WAV file that lacks a pad byte, or whose recorder never wrote its length.

    Raises soundfile.LibsndfileError if it is beyond that.
    """
    layout = read_chunk(path, b"fmt ")
    bare_header = _chunk(b"RIFF", b"WAVE" + _chunk(b"fmt ", layout) + _chunk(b"data", b""))
    info = soundfile.info(io.BytesIO(bare_header))
    with (
        _Samples(path) as samples,
        soundfile.SoundFile(
            samples, "r", info.samplerate, info.channels, info.subtype, "LITTLE", "RAW"
        ) as sound,
    ):
        yield sound


class _Samples(io.FileIO):
    """The data chunk as a file of its own, as far as seek and tell can see."""

    _start = 0

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._end = path.stat().st_size
        size = _seek_chunk(self, b"data")
        # A length of 0 is true only if the file's own length was written too.
        start = self._end if size is None else self.tell()
        self.seek(4)
        closed = int.from_bytes(self.read(4), "little") + 8 == self._end
        if size or closed:
            self._end = min(self._end, start + (size or 0))
        self._start = start
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origin = (self._start, super().tell(), self._end)[whence]
        return super().seek(origin + offset) - self._start

    def tell(self) -> int:
        return super().tell() - self._start


def _chunk(tag: bytes, body: bytes) -> bytes:
    return tag + len(body).to_bytes(4, "little") + body


def _seek_chunk(file: BinaryIO, tag: bytes) -> int | None:
    """Move to the body of the chunk `tag` and return its size, or None if there is none."""
    header = file.read(12)
    if header[:4] not in {b"RIFF", b"RF64"} or header[8:] != b"WAVE":
        return None
    for _ in range(_MAX_CHUNKS):
        header = file.read(8)
        size = int.from_bytes(header[4:], "little")
        if header[:4] == tag:
            return size
        file.seek(size, io.SEEK_CUR)
        # An odd chunk should end in a pad byte, but some recorders omit it.
        if size % 2 and file.read(1).isalpha():
            file.seek(-1, io.SEEK_CUR)
    return None
