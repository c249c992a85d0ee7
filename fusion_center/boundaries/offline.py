"""Walls from pings that are already recorded: in arrays, or in files."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ, Block
from hydrofix.core.errors import UserError
from hydrofix.core.recordings import Recording, find_recordings
from hydrofix.core.site import Site
from hydrofix.core.table_kinds import read_pings
from hydrofix.core.takes import assign_recordings
from hydrofix.fusion_center.boundaries.atlas import Atlas
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.stacking import is_full
from hydrofix.fusion_center.boundaries.survey import Survey, Surveyor

log = logging.getLogger(__name__)

MAX_SAMPLES = 2**23

Place = Sequence[float] | None


class Taken(NamedTuple):
    """One ping's audio, with a channel for each node."""

    channels: Sequence[Block | None]
    emit_s: float | None
    emitter_m: Place


Ping = tuple[str, Callable[[], Taken]]
"""Its name, and how to get its audio."""


def find_boundaries(site: Site, samples: ArrayLike, sample_rate: float) -> list[Boundary]:
    """The walls that one ping shows, strongest first. Raises UserError.

    Samples are shaped (frames, nodes). A channel that is left out is named in the log, as is a wall
    that cannot be told from its mirror image.
    """
    surveyor = Surveyor(site)
    heard = surveyor.hear(*_from_array(site, samples, sample_rate, None))
    return _naming_faults(surveyor.survey([heard]), site).boundaries


def map_boundaries(
    site: Site, pings: Iterable[tuple[ArrayLike, ArrayLike]], sample_rate: float
) -> list[Boundary]:
    """One map from many pings, each its samples and the emitter's position. Raises UserError."""

    def named() -> Iterator[Ping]:
        for number, ping in enumerate(pings, start=1):
            samples, emitter_m = _unpacked(ping, name := f"Ping {number}")
            yield name, partial(_from_array, site, samples, sample_rate, emitter_m)

    return _mapped(site, named())[0].boundaries


def survey_files(site: Site, inputs: Sequence[Path]) -> Iterator[tuple[Path | None, Survey]]:
    """A file with every node in it is a ping, and is named. A file for each node is one ping."""
    surveyor, recordings = Surveyor(site), find_recordings(inputs, site.zone)
    whole = all(recording.channels == len(site.nodes) for recording in recordings)
    for group in [[one] for one in recordings] if whole else [recordings]:
        try:
            survey = surveyor.survey([surveyor.hear(*_from_files(site, group, None))])
        except UserError as error:
            raise UserError(f"{group[0].path}: {error}" if whole else error) from None
        yield group[0].path if whole else None, _naming_faults(survey, site)


def map_table(site: Site, path: Path) -> tuple[Survey, int]:
    """One map from a table of pings, and how many of them were used."""

    def read(file: Path, emitter_m: Place) -> Taken:
        return _from_files(site, find_recordings([file], site.zone), emitter_m)

    return _mapped(
        site, ((str(file), partial(read, file, at_m)) for file, at_m in read_pings(path))
    )


def _mapped(site: Site, pings: Iterable[Ping]) -> tuple[Survey, int]:
    """As many as fit are searched together, and the atlas joins those searches."""
    surveyor, atlas, used, survey = Surveyor(site), Atlas(), 0, None
    left_out: dict[str, str] = {}
    is_crowded = False
    for stack in _stacks(surveyor, pings):
        survey, used = surveyor.survey(stack), used + len(stack)
        left_out |= survey.heard.left_out
        is_crowded |= survey.is_crowded
        atlas.add(survey.boundaries, survey.grid.origin_m, site.required_ping.max_range_m)
    if survey is None:
        raise UserError("There is no ping to make a map from.")
    heard = survey.heard._replace(left_out=left_out)
    survey = replace(survey, boundaries=atlas.walls, is_crowded=is_crowded, heard=heard)
    return _naming_faults(survey, site), used


def _stacks(surveyor: Surveyor, pings: Iterable[Ping]) -> Iterator[list[Heard]]:
    """A ping that cannot be heard is passed over, unless none can.

    The rest are all heard with the waveform and the rate of the first that can.
    """
    held: list[Heard] = []
    stack: list[Heard] = []
    refusals = []
    first_sound = None
    for name, read in pings:
        try:
            taken = read()
            sound = first_sound or surveyor.sound_in(taken.channels)
            stack.append(surveyor.hear(*taken, sound))
            first_sound = sound
        except UserError as error:
            refusals.append(f"{name}: {error}")
            continue
        if is_full(stack):
            yield from filter(None, [held])
            held, stack = stack, []
    if refusals and not (held or stack):
        raise UserError(refusals[0])
    for refusal in refusals:
        log.warning("Skipped %s", refusal)
    # A short last stack would miss the faint walls, so the last two share what there is.
    last = held + stack
    half = len(last) // 2 if held and stack else 0
    yield from filter(None, [last[:half], last[half:]])


def _unpacked(ping: tuple[ArrayLike, ArrayLike], name: str) -> tuple[ArrayLike, Place]:
    with suppress(TypeError, ValueError):
        samples, given = ping
        place_m = np.asarray(given, float)
        if place_m.shape == (3,) and np.isfinite(place_m).all():
            return samples, place_m.tolist()
    raise UserError(
        f"{name} is not samples followed by the emitter's position. Give each ping as a pair, "
        "like (samples, [east, north, up])."
    )


def _from_array(site: Site, samples: ArrayLike, sample_rate: float, emitter_m: Place) -> Taken:
    audio = np.asarray(samples)
    if audio.ndim != 2 or audio.shape[1] != len(site.nodes) or audio.dtype.kind not in "iuf":
        raise UserError(
            f"The samples are {audio.dtype} shaped {audio.shape}. Give real numbers shaped "
            f"(frames, {len(site.nodes)}), with a column for each node."
        )
    if not MIN_RATE_HZ <= sample_rate <= MAX_RATE_HZ or sample_rate % 1:
        raise UserError(f"Give a whole sample rate from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz.")
    _check_length(len(audio), "The recording")
    full_scale = np.iinfo(audio.dtype).max if audio.dtype.kind != "f" else 1
    block = Block(0, int(sample_rate), np.asarray(audio / full_scale, np.float32, order="F"))
    return Taken(block.by_channel(), site.required_ping.emit_time_s, emitter_m)


def _from_files(site: Site, recordings: Sequence[Recording], emitter_m: Place) -> Taken:
    channels: dict[str, Block] = {}
    for take in assign_recordings(recordings, site.node_ids):
        if len(take.recordings) > 1:
            raise UserError(
                f"{take.node_ids[0]} has {len(take.recordings)} files. Give one for each node."
            )
        channels |= zip(take.node_ids, _read(take.recordings[0]).by_channel(), strict=False)
    first_s, emit_time_s = (
        min(one.start_s for one in channels.values()),
        site.required_ping.emit_time_s,
    )
    emit_s = None if emit_time_s is None else first_s + emit_time_s
    return Taken([channels.get(one) for one in site.node_ids], emit_s, emitter_m)


def _read(recording: Recording) -> Block:
    """Stretches that cannot be read become silence, so that what follows keeps its time."""
    frames, start_s = round(recording.duration_s * recording.rate_hz), recording.start_s or 0
    _check_length(frames, str(recording.path))
    samples = np.zeros((frames, recording.channels), np.float32, order="F")
    for block in recording.blocks(1):
        first = round((block.start_s - start_s) * recording.rate_hz)
        samples[first : first + len(block.samples)] = block.samples
    return Block(start_s, recording.rate_hz, samples)


def _check_length(frames: int, name: str) -> None:
    if frames > MAX_SAMPLES:
        raise UserError(
            f"{name} has over {MAX_SAMPLES:,} frames. Cut it to a few seconds around one ping."
        )


def _naming_faults(survey: Survey, site: Site) -> Survey:
    heard = survey.heard
    for node_id, fault in heard.left_out.items():
        log.warning("%s is left out: %s.", node_id, fault)
    for pair in survey.ambiguous:
        either = " or ".join(f"{one.range_m:.3f} m along {np.round(one.normal, 2)}" for one in pair)
        log.warning("A wall is ambiguous, as the nodes lie flat, and is left out: %s.", either)
    if survey.is_crowded:
        log.warning(
            "The echoes overlap too much to be sure of every wall, so some are left out. Widen "
            "band_hz under [ping], spread the nodes, or ping from several places."
        )
    if heard.speed_error:
        speed_mps = site.sound_speed_mps * heard.speed_ratio
        log.warning("The direct arrivals show a sound speed of %.0f m/s, which is used.", speed_mps)
    if heard.layout.position_error_m > heard.layout.stated_error_m(site):
        log.warning(
            "The direct arrivals show positions that are off by %.2g m.",
            heard.layout.position_error_m,
        )
    return survey
