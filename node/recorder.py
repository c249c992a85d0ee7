"""Recording a node's audio to FLAC files of a minute, under a cap, on a thread of its own."""

import logging
import math
import queue
import re
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import soundfile

from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.framer import follows

log = logging.getLogger(__name__)

FILE_S = 60
"""A file is timed by its start alone, so 100 ppm of drift puts its end 6 ms off."""
QUEUED_BLOCKS = 100
"""For each node: 20 s, or more."""
RETRY_S = 10
SPARE_BYTES = 500e6
"""Left free, for the spool and the system."""
STAMP = r"_(\d{8}T\d{6}\.\d{6})Z\.flac"


class Recorder:
    def __init__(self, folder: Path, node_ids: Sequence[str], most_bytes: float) -> None:
        """The cap is on these nodes' files together. No other file is counted, or deleted."""
        self._folder, self._most_bytes = folder, most_bytes
        self.fault: str | None = None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            own = re.compile(f"(?:{'|'.join(map(re.escape, node_ids))}){STAMP}")
            found = [(match[1], p) for p in folder.iterdir() if (match := own.fullmatch(p.name))]
            self._sizes = {path: path.stat().st_size for _, path in sorted(found)}
        except OSError as error:
            raise UserError(f"Cannot record to {folder}: {error.strerror}.") from None
        self._open: dict[str, tuple[soundfile.SoundFile, Block]] = {}
        self._failed_s = -math.inf
        self._queue: queue.Queue[tuple[str, Block] | None] = queue.Queue(
            QUEUED_BLOCKS * len(node_ids)
        )
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def push(self, node_id: str, block: Block) -> None:
        try:
            self._queue.put_nowait((node_id, block))
        except queue.Full:
            self._fail("the disk is too slow")

    def close(self) -> None:
        with suppress(queue.Full):
            self._queue.put(None, timeout=5)
        self._thread.join(5)

    def _run(self) -> None:
        while item := self._queue.get():
            if time.monotonic() - self._failed_s > RETRY_S:
                try:
                    self._write(*item)
                    self.fault = None
                except (OSError, soundfile.LibsndfileError, AssertionError) as error:
                    # soundfile asserts that every sample was written, and a full disk takes fewer.
                    self._fail(str(error).rstrip(".") or "the disk is full")
                    self._finish(item[0])
        for node_id in list(self._open):
            self._finish(node_id)

    def _write(self, node_id: str, block: Block) -> None:
        if node_id in self._open:
            last = self._open[node_id][1]
            if not follows(block, last) or block.start_s // FILE_S != last.start_s // FILE_S:
                self._finish(node_id)
        sound = self._open[node_id][0] if node_id in self._open else self._begin(node_id, block)
        self._open[node_id] = sound, block
        sound.write(block.samples)

    def _begin(self, node_id: str, block: Block) -> soundfile.SoundFile:
        # Room is made first, for files that do not compress at all.
        needed = (len(self._open) + 1) * (FILE_S + 1) * block.rate_hz * 3
        excess = sum(self._sizes.values()) + needed - self._most_bytes
        excess = max(excess, needed + SPARE_BYTES - shutil.disk_usage(self._folder).free)
        while excess > 0 and self._sizes:
            oldest = next(iter(self._sizes))
            excess -= self._sizes.pop(oldest)
            oldest.unlink(missing_ok=True)
        stamp = datetime.fromtimestamp(block.start_s, UTC).strftime("%Y%m%dT%H%M%S.%f")
        path = self._folder / f"{node_id}_{stamp}Z.flac"
        try:
            return soundfile.SoundFile(path, "x", block.rate_hz, 1, "PCM_24", compression_level=0.1)
        except soundfile.LibsndfileError:
            path.unlink(missing_ok=True)
            raise

    def _finish(self, node_id: str) -> None:
        if node_id in self._open:
            sound, _ = self._open.pop(node_id)
            with suppress(soundfile.LibsndfileError):
                sound.close()
            with suppress(OSError):
                if size := (path := Path(sound.name)).stat().st_size:
                    self._sizes[path] = size
                else:
                    path.unlink()

    def _fail(self, cause: str) -> None:
        if self.fault is None:
            log.error("Cannot record to %s: %s. Features still flow.", self._folder, cause)
        self.fault = f"it cannot record its audio ({cause[-150:]}). Check its card"
        self._failed_s = time.monotonic()
