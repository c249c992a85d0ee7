"""Which recordings are whose, joined into one stream for each node or group of nodes."""

import heapq
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAME_S
from hydrofix.core.recording_times import split_name
from hydrofix.core.recordings import Recording

log = logging.getLogger(__name__)

_ROUNDING_S = 5e-7  # two steps of a Unix time in a float, and under half of any sample
_NAME_RESOLUTION_S = 1.0
_LISTED_FILES = 5


@dataclass(frozen=True, slots=True)
class Take:
    """The successive recordings of one node, or of all nodes together."""

    node_ids: tuple[str, ...]
    """One for each channel of the blocks."""
    recordings: tuple[Recording, ...]
    """In order of their starts."""
    columns: tuple[int, ...]
    """Each node's channel in the recordings, from 0."""

    @property
    def start_s(self) -> float:
        return _start_s(self.recordings[0])

    @property
    def end_s(self) -> float:
        return span_s(self.recordings)[1]

    def blocks(self, block_s: float) -> Iterator[Block]:
        """Yield blocks in time order. Gaps stay gaps; in an overlap the earlier file is used."""
        reached_s = self.start_s
        for recording in self.recordings:
            overlap_s = reached_s - _start_s(recording) - _ROUNDING_S
            first = max(0, math.ceil(overlap_s * recording.rate_hz))
            for block in recording.blocks(block_s, first):
                reached_s = block.end_s
                is_whole = self.columns == tuple(range(recording.channels))
                yield block if is_whole else replace(block, samples=block.samples[:, self.columns])


def assign_recordings(recordings: Sequence[Recording], node_ids: Sequence[str]) -> list[Take]:
    """Group recordings by the node that each is named for. Takes follow the order of `node_ids`.

    A file named for no node, with a channel for each, holds them all in order.
    """
    everyone = tuple(node_ids)
    groups: dict[tuple[str, ...], list[Recording]] = defaultdict(list)
    strays = []
    for recording in recordings:
        owners = owners_of(recording, node_ids)
        if len(owners) == 1:
            groups[owners].append(recording)
        elif owners in {(), everyone} and recording.channels == len(everyone):
            groups[everyone].append(recording)
        else:
            strays.append(recording)

    example = f"{everyone[0]}_20270102T100000Z.wav"
    advice = (
        f"Put exactly one node id ({', '.join(everyone)}) in each file's name, like {example}, "
        f"or give files with {len(everyone)} channel(s), one for each node in that order."
    )
    if not groups:
        raise UserError(f"Cannot tell which node recorded {_list(strays)}. {advice}")
    if strays:
        log.warning("Skipped: Cannot tell which node recorded %s. %s", _list(strays), advice)
    if everyone in groups and len(groups) > 1:
        shared = groups.pop(everyone)
        single = [recording for group in groups.values() for recording in group]
        raise UserError(
            f"Every node is in {_list(shared)}, and single nodes are in {_list(single)}. "
            "Give one kind of file at a time."
        )

    takes = [
        _in_order(group, owners, range(len(owners)))
        for owners, group in sorted(groups.items(), key=lambda item: everyone.index(item[0][0]))
    ]
    _check_times(takes)
    for take in takes:
        _warn_of_unused_audio(take)
    return takes


def merged_blocks(takes: Sequence[Take], shift_s: float) -> Iterator[tuple[str, Block]]:
    """Each node's frames of audio, moved in time, in the order in which they end."""

    def restamped(take: Take) -> Iterator[tuple[str, Block]]:
        for block in take.blocks(FRAME_S):
            channels = replace(block, start_s=block.start_s + shift_s).by_channel()
            yield from zip(take.node_ids, channels, strict=True)

    return iter(heapq.merge(*map(restamped, takes), key=lambda heard: heard[1].end_s))


def span_s(recordings: Sequence[Recording]) -> tuple[float, float]:
    """From the earliest start to the latest end."""
    return min(map(_start_s, recordings)), max(map(_end_s, recordings))


def owners_of(recording: Recording, node_ids: Sequence[str]) -> tuple[str, ...]:
    """The nodes that its name, or else its folder's name, mentions."""
    path = recording.path
    return _ids_in(path.stem, node_ids) or _ids_in(path.parent.resolve().name, node_ids)


def single_take(
    recordings: Sequence[Recording], node_ids: Sequence[str], columns: Sequence[int]
) -> Take:
    """Join recordings whatever their names, with each node in a given channel, from 0."""
    if narrow := [recording for recording in recordings if recording.channels <= max(columns)]:
        raise UserError(
            f"There is no channel {max(columns) + 1} in {_list(narrow)}. "
            "Choose others with --channels."
        )
    take = _in_order(recordings, node_ids, columns)
    _check_times([take])
    return take


def _in_order(
    recordings: Sequence[Recording], node_ids: Sequence[str], columns: Sequence[int]
) -> Take:
    ordered = sorted(recordings, key=lambda file: (_start_s(file), file.path))
    return Take(tuple(node_ids), tuple(ordered), tuple(columns))


def _ids_in(name: str, node_ids: Sequence[str]) -> tuple[str, ...]:
    """Return the ids that are whole tokens of `name` outside its time stamp, left to right."""
    rest = split_name(name)[1]
    found = sorted(
        (match.start(), match.end(), node_id)
        for node_id in node_ids
        for match in re.finditer(rf"(?<![^\W_]){re.escape(node_id)}(?![^\W_])", rest, re.I)
    )

    def within_longer(begin: int, end: int) -> bool:  # as `bay` is within `bay-2`
        return any(b <= begin and end <= e and e - b > end - begin for b, e, _ in found)

    return tuple(dict.fromkeys(node for begin, end, node in found if not within_longer(begin, end)))


def _check_times(takes: Sequence[Take]) -> None:
    advice = f"Put each file's start in its name, like {takes[0].node_ids[0]}_20270102T100000Z.wav."
    recordings = [recording for take in takes for recording in take.recordings]
    untimed = [recording for recording in recordings if recording.start_s is None]
    if not untimed:
        return
    if len(untimed) < len(recordings):
        raise UserError(f"Other files have a start time, but not {_list(untimed)}. {advice}")
    for take in takes:
        if len(take.recordings) > 1:
            raise UserError(
                f"{_list(take.recordings)} are all of {', '.join(take.node_ids)}, "
                f"but have no times to order them by. {advice}"
            )


def _warn_of_unused_audio(take: Take) -> None:
    owner = ", ".join(take.node_ids)
    if wide := [file for file in take.recordings if file.channels > len(take.node_ids)]:
        log.warning("Using only the first channel of %s, named for node %s.", _list(wide), owner)
    overlapping = []
    reached_s = take.start_s
    for recording in take.recordings:
        if reached_s - _start_s(recording) > min(_NAME_RESOLUTION_S, recording.duration_s / 2):
            overlapping.append(recording)
        reached_s = max(reached_s, _end_s(recording))
    if overlapping:
        log.warning("Earlier files of %s overlap %s, and are used.", owner, _list(overlapping))


def _start_s(recording: Recording) -> float:
    return recording.start_s or 0.0


def _end_s(recording: Recording) -> float:
    return _start_s(recording) + recording.duration_s


def _list(recordings: Sequence[Recording]) -> str:
    names = ", ".join(str(recording.path) for recording in recordings[:_LISTED_FILES])
    more = len(recordings) - _LISTED_FILES
    return f"{names} and {more} more" if more > 0 else names
