"""Audio files as streams of time-stamped blocks."""

import logging
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np
import soundfile

from hydrofix.core.arrays import Samples
from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ, Block
from hydrofix.core.errors import UserError
from hydrofix.core.recording_times import find_start
from hydrofix.core.wav_chunks import bytes_past_end, open_salvaged

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".au", ".caf"}
    | {".ogg", ".opus", ".mp3"}
)

_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's SF_COUNT_MAX
_CACHED_SAMPLES = 2**18
_RETRY_SAMPLES = 1024
_MAX_RETRIES = 256
_PADDING_BYTES = 4096  # a tag, or the rest of a disk block
# libsndfile reads a cut file without complaint, and mentions the cut only in its log.
_CUT_SHORT = re.compile(r"^ *(?:data|SSND|riff|Riff size) : (\d+) \(should be (\d+)\)", re.M)


@dataclass(frozen=True, slots=True)
class Recording:
    """An audio file, which is open only while its blocks are being read."""

    path: Path
    start_s: float | None
    """Unix time of the first sample, if the name or the metadata gives one."""
    rate_hz: int
    channels: int
    length: int
    """Samples in each channel."""
    salvaged: bool = False
    """Whether the samples are read past a faulty header."""

    @property
    def duration_s(self) -> float:
        return self.length / self.rate_hz

    @property
    def quickest_block_s(self) -> float:
        """Long enough to share each call's cost, and short enough to stay in the cache."""
        return max(_CACHED_SAMPLES // (self.rate_hz * self.channels), 1)

    def blocks(self, block_s: float, first: int = 0) -> Iterator[Block]:
        """Yield blocks of up to `block_s`, from sample `first`. An untimed file starts at 0.

        Samples that are corrupt or not finite become gaps, with a warning.
        """
        warned = False
        for position, samples in self._read(max(1, round(block_s * self.rate_hz)), first):
            runs = _finite_runs(samples)
            if runs != [(0, len(samples))] and not warned:
                warned = True
                log.warning(
                    "%s has NaN or infinite samples, the first near %.3f s. They are left as gaps.",
                    self.path,
                    position / self.rate_hz,
                )
            for begin, end in runs:
                start_s = (self.start_s or 0.0) + (position + begin) / self.rate_hz
                yield Block(start_s, self.rate_hz, samples[begin:end])

    def _read(self, size: int, first: int) -> Iterator[tuple[int, Samples]]:
        """Yield (position, samples), stepping over stretches that do not decode."""
        position = read_to = first
        while position < self.length and position - read_to < _MAX_RETRIES * _RETRY_SAMPLES:
            try:
                # A decoder that has failed stays failed, so each retry opens the file anew.
                with _open_sound(self.path, self.salvaged) as sound:
                    sound.seek(position)
                    while len(
                        samples := sound.read(
                            min(size, self.length - position), "float32", always_2d=True
                        )
                    ):
                        self._report_loss(read_to, position)
                        yield position, samples
                        position = read_to = position + len(samples)
                break
            except soundfile.LibsndfileError, OSError:
                if size > _RETRY_SAMPLES:
                    size = _RETRY_SAMPLES  # to save what lies before the damage
                else:
                    position += _RETRY_SAMPLES
        if self.length != _UNKNOWN_LENGTH:
            self._report_loss(read_to, self.length)

    def _report_loss(self, begin: int, end: int) -> None:
        if begin < end:
            log.warning(
                "%s is unreadable from %.3f s to %.3f s. That part is left as a gap.",
                self.path,
                begin / self.rate_hz,
                end / self.rate_hz,
            )


def open_recording(path: Path, zone: tzinfo = UTC) -> Recording:
    """Describe an audio file. A start time that states no zone is in `zone`."""
    recording, dispute = _inspect(path, zone)
    if dispute:
        log.warning("%s", dispute)
    return recording


def find_recordings(inputs: Sequence[Path], zone: tzinfo = UTC) -> list[Recording]:
    """Open files, and the audio in folders and their sub-folders, each once.

    A file in `inputs` must be usable. One found in a folder is otherwise skipped, with a warning.
    """
    recordings, disputes = [], []
    seen: set[str] = set()
    named = set(inputs)
    for path in (path for source in inputs for path in _walk(source, seen)):
        try:
            recording, dispute = _inspect(path, zone)
        except UserError as error:
            if path in named:
                raise
            log.warning("Skipped: %s", error)
        else:
            recordings.append(recording)
            disputes += [dispute] if dispute else []
    if disputes:  # a recorder on local time disputes every one of its files
        more = len(disputes) - 1
        log.warning("%s%s", disputes[0], f" Times disagree in {more} more." if more else "")
    if not recordings:
        where = ", ".join(map(str, inputs))
        raise UserError(f"There is no usable audio in {where}. Give WAV or FLAC files.")
    return recordings


def _walk(path: Path, seen: set[str]) -> Iterator[Path]:
    """Yield a file, or the audio files under a folder, following links once."""
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where access is denied
        yield path
        return
    try:
        for child in sorted(path.iterdir()):
            wanted = child.suffix.lower() in AUDIO_SUFFIXES or child.is_dir()
            if wanted and not child.name.startswith("."):
                yield from _walk(child, seen)
    except OSError as error:
        log.warning("Skipped: Cannot list %s: %s.", path, error.strerror)


def _inspect(path: Path, zone: tzinfo) -> tuple[Recording, str | None]:
    """Return the recording and any dispute about its start."""
    try:
        if not path.stat().st_size or not path.is_file():
            raise UserError(f"{path} is empty or is not a file. Give a WAV or FLAC file.")
        with path.open("rb"):  # for the system's own account of a refusal
            recording, comment = _read_header(path)
        start = find_start(path, comment, zone)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except soundfile.LibsndfileError, TypeError:  # TypeError: *.raw, which has no header
        raise UserError(f"{path} is damaged or is not audio. Give a WAV or FLAC file.") from None
    if not MIN_RATE_HZ <= recording.rate_hz <= MAX_RATE_HZ:
        raise UserError(
            f"{path} is sampled at {recording.rate_hz} Hz. "
            f"Resample it to between {MIN_RATE_HZ} and {MAX_RATE_HZ} Hz."
        )
    if recording.length == _UNKNOWN_LENGTH:  # a FLAC stream that was never closed
        ends = (position + len(samples) for position, samples in recording._read(2**16, 0))
        recording = replace(recording, length=max(ends, default=0))
    if not recording.length:
        raise UserError(f"{path} holds no samples. Give a file that has audio.")
    if recording.salvaged:
        log.warning("%s has a faulty header. Recovered %.3f s.", path, recording.duration_s)
    return replace(recording, start_s=start.time_s), start.dispute


def _read_header(path: Path) -> tuple[Recording, str]:
    """Return the recording, as yet untimed, and its comment tag."""
    comment = ""
    with suppress(soundfile.LibsndfileError), _open_sound(path, salvaged=False) as sound:
        comment = sound.comment
        recording = Recording(path, None, sound.samplerate, sound.channels, sound.frames)
        if recording.length:
            sizes = _CUT_SHORT.findall(sound.extra_info)
            if any(int(stated) > int(found) for stated, found in sizes):
                log.warning("%s is cut short. It ends after %.3f s.", path, recording.duration_s)
            elif (extra := bytes_past_end(path)) > _PADDING_BYTES:
                log.warning(
                    "%s has %d bytes past the end that its header gives, which are not read. "
                    "If they are audio, `sox --ignore-length` recovers them.",
                    path,
                    extra,
                )
            return recording, comment
    with _open_sound(path, salvaged=True) as sound:
        return Recording(path, None, sound.samplerate, sound.channels, sound.frames, True), comment


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    """Keeps soundfile from seeking after each read, which garbles MP3 and fails in open FLAC."""

    def seekable(self) -> bool:
        return False


def _open_sound(path: Path, salvaged: bool) -> AbstractContextManager[soundfile.SoundFile]:
    if salvaged:
        return open_salvaged(path)
    # As text, a name that is not UTF-8 would make soundfile fail.
    return _Stream(path if sys.platform == "win32" else os.fsencode(path))


def _finite_runs(samples: Samples) -> list[tuple[int, int]]:
    """Return (begin, end) of each run of `samples` that is finite on every channel."""
    if math.isfinite(np.vdot(samples, samples)):  # the quickest look at them all
        return [(0, len(samples))]
    finite = np.isfinite(samples).all(axis=1)
    edges = np.flatnonzero(np.diff(finite, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
