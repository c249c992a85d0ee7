"""The frames of any recording, as a node would measure them, for people to read."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from itertools import chain
from pathlib import Path
from typing import Any

from hydrofix.core.framer import Framer
from hydrofix.core.frames import BIN_HZ, FRAME_S, LEVEL_STEP_DB, Flag, Frames
from hydrofix.core.recordings import find_recordings
from hydrofix.core.site import Site
from hydrofix.core.times import format_time

_FLAG_NAMES = [
    [str(flag.name).lower() for flag in Flag(bits) & ~Flag.PRESENT] for bits in range(sum(Flag) + 1)
]


def frame_levels(
    inputs: Sequence[Path], site: Site | None, node_id: str | None
) -> Iterator[dict[str, Any]]:
    """File by file, and in time order within each. A file with no start time begins in 1970."""

    def new_framer() -> Framer:
        if site is None:
            return Framer(full_scale_db=0)
        if node_id is None:
            return Framer(site.hydrophone.full_scale_db, site.band_hz, site.tone_hz)
        return Framer.for_node(site, node_id)

    unit = "dB re 1 µPa" if site else "dBFS"
    for recording in find_recordings(inputs, site.zone if site else UTC):
        framers, name = [new_framer() for _ in range(recording.channels)], str(recording.path)
        for block in recording.blocks(recording.quickest_block_s):
            channels = map(Framer.push, framers, block.by_channel(), strict=True)
            rows = (_rows(one, unit, name, number) for number, one in enumerate(channels, start=1))
            yield from chain.from_iterable(zip(*rows, strict=True))


def _rows(frames: Frames, unit: str, file: str, channel: int) -> Iterator[dict[str, Any]]:
    values = frames.records[["flags", "level", "peak_bin"]].tolist()
    for frame, (flags, level, peak_bin) in enumerate(values, frames.first):
        silent = "silent" in (names := _FLAG_NAMES[flags])
        yield {
            "type": "levels",
            "time": format_time(frame * FRAME_S),
            "level_db": None if silent else round(level * LEVEL_STEP_DB, 2),
            "peak_hz": None if silent else peak_bin * BIN_HZ,
            "flags": names,
            "unit": unit,
            "file": file,
            "channel": channel,
        }
