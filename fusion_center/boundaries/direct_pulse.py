"""Learning the ping's waveform from the direct arrivals, with all that the transducers add."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from hydrofix.core.arrays import Complexes, Floats
from hydrofix.core.errors import UserError
from hydrofix.fusion_center.boundaries.echoes import peak_offset

ONSET = 0.35
"""Of a channel's greatest envelope."""
FADED = 0.12
SHARED = 0.45
"""Below this coherence between the channels, what is left is their own echoes."""
CLEAR = 6
"""How far the envelope must stand above the noise."""
LONGEST_S = 0.25
FIRST_LOOK_S = 0.001


def learn_waveform(channels: Sequence[Floats], rate_hz: int) -> Floats:
    """The channels' first strong sound, aligned in time and phase and averaged."""
    analytic = [_analytic(samples - samples.mean()) for samples in channels]
    onsets = [_onset(abs(signal)) for signal in analytic]
    heard = [(signal, at) for signal, at in zip(analytic, onsets, strict=True) if at is not None]
    if 2 * len(heard) < len(channels):
        raise UserError(
            'No direct arrival stands clear of the noise, so waveform = "direct" has nothing to '
            "learn from. Ping louder, or name the waveform that is played."
        )
    look = round(FIRST_LOOK_S * rate_hz)
    length = min(round(LONGEST_S * rate_hz), max(len(signal) - at for signal, at in heard))
    lead = max(look, length // 8)
    cuts = np.array(
        [
            np.pad(signal, (2 * lead, length + lead))[at : at + length + 3 * lead]
            for signal, at in heard
        ]
    )
    pulse = cuts[abs(cuts).max(axis=1).argmax(), lead:-lead]
    first, end = lead - look // 2, lead + look
    for _ in range(4):
        template = np.zeros_like(pulse)
        template[first:end] = pulse[first:end]
        aligned = _aligned(cuts, template, lead, max(look, (end - first) // 4))
        pulse = aligned.mean(axis=0)
        first, end = _extent(pulse, (abs(aligned) ** 2).mean(axis=0), lead, look)
    fade = max((end - first) // 8, 2)
    taper = np.sin(np.pi / 2 * np.minimum(np.arange(1, end - first + 2 * fade + 1) / fade, 1)) ** 2
    learnt = np.pad(pulse.real, fade)[first : end + 2 * fade] * taper * taper[::-1]
    return learnt / abs(learnt).max()


def _analytic(samples: Floats) -> Complexes:
    size = scipy.fft.next_fast_len(len(samples))
    return scipy.fft.ifft(2 * scipy.fft.rfft(samples.astype(np.float32), size), size)[
        : len(samples)
    ]


def _onset(envelope: Floats) -> int | None:
    noise, greatest = np.percentile(envelope, 20) * 1.5, envelope.max()
    return (
        int((envelope >= max(ONSET * greatest, 4 * noise)).argmax())
        if greatest > CLEAR * noise
        else None
    )


def _aligned(cuts: Complexes, template: Complexes, lead: int, reach: int) -> Complexes:
    """Each cut moved by up to `reach` onto the template, and scaled and turned to match it."""
    size = scipy.fft.next_fast_len(cuts.shape[1])
    spectra = scipy.fft.fft(cuts, size)
    matches = scipy.fft.ifft(spectra * scipy.fft.fft(template, size).conj())
    nearest = max(lead - reach, 1)
    lags = nearest + abs(matches[:, nearest : min(lead + reach, 2 * lead) + 1]).argmax(axis=1)
    around = np.take_along_axis(abs(matches), lags[:, None] + [-1, 0, 1], 1)
    shifts = lags + peak_offset(*np.log(around.T + 1e-30)).clip(-0.5, 0.5)
    moved = scipy.fft.ifft(spectra * np.exp(2j * np.pi * np.outer(shifts, np.arange(size) / size)))
    moved = moved[:, : len(template)]
    return np.asarray(moved / (moved @ template.conj() + 1e-30)[:, None])


def _extent(pulse: Complexes, power: Floats, onset: int, look: int) -> tuple[int, int]:
    """From where it rises out of the noise until it fades, or the channels stop sharing it."""
    own, whole = (uniform_filter1d(one, max(look // 4, 3)) for one in (abs(pulse) ** 2, power))
    loudest = np.maximum.accumulate(own)
    is_over = (own < FADED**2 * np.maximum(loudest, own[onset])) | (own < SHARED * whole)
    is_over[0] = is_over[-1] = True
    return int(np.flatnonzero(is_over[:onset])[-1]), onset + 2 + int(is_over[onset + 2 :].argmax())
