"""Walls from a ping that is already recorded: in an array, or in files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ, Block
from hydrofix.core.errors import UserError
from hydrofix.core.recordings import Recording, find_recordings
from hydrofix.core.site import Site
from hydrofix.core.takes import assign_recordings
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.survey import Survey, Surveyor

log = logging.getLogger(__name__)

MAX_SAMPLES = 2**23


def find_boundaries(site: Site, samples: ArrayLike, sample_rate: float) -> list[Boundary]:
    """The walls that one ping shows, strongest first. Raises UserError.

    Samples are shaped (frames, nodes). A channel that is left out is named in the log.
    """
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
    survey = Surveyor(site).survey(block.by_channel(), site.required_ping.emit_time_s)
    return _naming_faults(survey).boundaries


def survey_files(site: Site, inputs: Sequence[Path]) -> Iterator[tuple[Path | None, Survey]]:
    """A file with every node in it is a ping, and is named. A file for each node is one ping."""
    surveyor, emit_time_s = Surveyor(site), site.required_ping.emit_time_s
    recordings = find_recordings(inputs, site.zone)
    whole = all(recording.channels == len(site.nodes) for recording in recordings)
    for group in [[one] for one in recordings] if whole else [recordings]:
        channels: dict[str, Block] = {}
        for take in assign_recordings(group, site.node_ids):
            if len(take.recordings) > 1:
                raise UserError(
                    f"{take.node_ids[0]} has {len(take.recordings)} files. Give one for each node."
                )
            channels |= zip(take.node_ids, _read(take.recordings[0]).by_channel(), strict=False)
        first_s = min(channel.start_s for channel in channels.values())
        emit_s = None if emit_time_s is None else first_s + emit_time_s
        try:
            survey = surveyor.survey([channels.get(one) for one in site.node_ids], emit_s)
        except UserError as error:
            raise UserError(f"{group[0].path}: {error}" if whole else error) from None
        yield group[0].path if whole else None, _naming_faults(survey)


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


def _naming_faults(survey: Survey) -> Survey:
    for node_id, fault in survey.heard.left_out.items():
        log.warning("%s is left out: %s.", node_id, fault)
    return survey
