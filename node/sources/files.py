"""Recordings played in real time, as if the hydrophones were hearing them now."""

import fcntl
import math
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from hydrofix.core.clock import Clock
from hydrofix.core.errors import UserError
from hydrofix.core.recordings import Recording, find_recordings
from hydrofix.core.site import Site
from hydrofix.core.takes import (
    Take,
    assign_recordings,
    merged_blocks,
    owners_of,
    single_take,
    span_s,
)
from hydrofix.node.sources.base import Heard

REPLAY_FILE = ".replay"
LEAD_S = 2
"""Time for the nodes that were started along with the first to get ready."""
LONGEST_WAIT_S = 3600


class FileSource:
    fault = None
    wakeup = None

    def __init__(
        self,
        site: Site,
        node_ids: Sequence[str],
        inputs: Sequence[Path],
        channels: Sequence[int] | None,
        clock: Clock,
        start_s: float | None = None,
    ) -> None:
        """The earliest recording starts at `start_s`, or else soon. Channels count from 0."""
        self._clock, self._held = clock, ExitStack()
        recordings = find_recordings(inputs, site.zone)
        takes = _choose_takes(site, node_ids, recordings, channels)
        # Other nodes' files count too, so that all who are given them agree on the start.
        first_s, last_s = span_s(recordings)
        shift_s = (
            self._agree_shift_s(site, first_s, last_s) if start_s is None else start_s - first_s
        )
        self._blocks = merged_blocks(takes, shift_s)
        self._next = next(self._blocks, None)

    def wait_s(self) -> float:
        return self._next[1].end_s - self._clock.now_s() if self._next else 0.0

    def read(self) -> Heard | None:
        if self._next is None:
            return None
        heard: Heard = []
        # Catching up must not put all of the audio into memory at once.
        while self._next is not None and self.wait_s() <= 0 and len(heard) < 50:
            heard.append(self._next)
            self._next = next(self._blocks, None)
        return heard

    def close(self) -> None:
        self._held.close()

    def _agree_shift_s(self, site: Site, first_s: float, last_s: float) -> int:
        """Join the replay that other nodes of this site folder are playing, or begin one.

        Each on its own would shift its audio by a different amount, which would bend the track.
        Whole seconds leave every sample in the frame that it has offline.
        """
        own_s = math.ceil(self._clock.now_s() + LEAD_S - first_s)
        try:
            file = self._held.enter_context((site.folder / REPLAY_FILE).open("a+"))
        except OSError as error:
            raise UserError(
                f"Nodes agree when to play through {error.filename}: {error.strerror}. "
                "Give each the same --start TIME instead."
            ) from None
        with suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.truncate(0)
            print(own_s, file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0)
        shared_s = int(file.read())
        related = first_s - LONGEST_WAIT_S < self._clock.now_s() - shared_s < last_s
        return shared_s if related else own_s


def _choose_takes(
    site: Site,
    node_ids: Sequence[str],
    recordings: Sequence[Recording],
    channels: Sequence[int] | None,
) -> list[Take]:
    width = min(recording.channels for recording in recordings)
    if channels is not None:
        return [single_take(recordings, node_ids, channels)]
    if width == len(site.nodes):
        return [single_take(recordings, node_ids, [site.index_of(one) for one in node_ids])]
    named = any(owners_of(recording, site.node_ids) for recording in recordings)
    if width >= len(node_ids) and (len(recordings) == 1 or not named):
        return [single_take(recordings, node_ids, range(len(node_ids)))]
    takes = [t for t in assign_recordings(recordings, site.node_ids) if t.node_ids[0] in node_ids]
    if absent := set(node_ids).difference(*(take.node_ids for take in takes)):
        raise UserError(
            f"No recording is named for {', '.join(sorted(absent))}. "
            "Put each node's id in the names of its files."
        )
    return takes
