"""The sound of a ping, at whatever sample rate it is to be played or sought."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.site import LONGEST_PING_S, Site

NOMINAL_RATE_HZ = 48_000
PAD_S = 0.5
LEARNT = "direct"
"""The waveform is then learnt from what arrives, and a projector plays the chirp."""
LOST_SHARE = 0.02
"""The most of a waveform's energy that may lie above the Nyquist frequency."""


def waveform(site: Site, rate_hz: int) -> Floats:
    """With its largest sample at 1."""
    samples, own_rate_hz = original(site, rate_hz)
    if share_above(samples, own_rate_hz, rate_hz / 2) > LOST_SHARE:
        raise UserError(
            f"The ping's waveform reaches above {rate_hz / 2:g} Hz, which audio at {rate_hz} Hz "
            "cannot hold. Raise the sample rate, or lower the waveform under [ping]."
        )
    if own_rate_hz != rate_hz:
        import soxr  # late, as is soundfile below, since most nodes can spare their memory

        samples = soxr.resample(np.pad(samples, (0, 16)), own_rate_hz, rate_hz)
    return samples / abs(samples).max()


def original(site: Site, rate_hz: int = NOMINAL_RATE_HZ) -> tuple[Floats, int]:
    """The waveform and its rate. A built-in one has the least multiple of `rate_hz` that fits."""
    ping = site.required_ping
    low_hz, high_hz = ping.band_hz
    rate_hz *= 1 + int((3 * high_hz - low_hz) / rate_hz)
    match ping.waveform.lower():
        case "chirp" | "direct":
            return chirp(low_hz, high_hz, ping.duration_s, rate_hz), rate_hz
        case "pulse":
            return pulse(low_hz, high_hz, rate_hz), rate_hz
    path, digest = site.folder / ping.waveform, None
    with suppress(OSError):  # which `_decoded` explains
        if path.is_file():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").digest()
    samples, rate_hz = _decoded(path, digest)
    return samples.copy(), rate_hz


@lru_cache(maxsize=1)
def _decoded(path: Path, _digest: bytes | None) -> tuple[Floats, int]:
    """Every ping needs it, and it is decoded again only if the file's contents have changed."""
    from hydrofix.core.recordings import open_recording

    recording = open_recording(path)
    if recording.duration_s > LONGEST_PING_S:
        raise UserError(
            f"The waveform {recording.path} lasts {recording.duration_s:g} s. "
            f"Trim it to the ping alone, at most {LONGEST_PING_S:g} s."
        )
    samples = np.concatenate([[], *(block.samples[:, 0] for block in recording.blocks(1))])
    if not samples.any():
        raise UserError(f"The waveform {recording.path} is silent. Give a file with the ping.")
    return samples, recording.rate_hz


def window_s(site: Site) -> float:
    """How long nodes listen, with room either side for clock error and playback delay."""
    ping, (samples, rate_hz) = site.required_ping, original(site)
    farthest_m = np.linalg.norm(site.positions_m - site.required_emitter_m, axis=1).max()
    echoes_s = float(2 * farthest_m + 2.3 * ping.max_range_m) / site.sound_speed_mps
    return len(samples) / rate_hz + echoes_s + 2 * PAD_S


def chirp(low_hz: float, high_hz: float, duration_s: float, rate_hz: int) -> Floats:
    """A rising sweep that fades over its first and last quarters, to keep sidelobes low."""
    along = np.linspace(0, 1, round(duration_s * rate_hz), endpoint=False)
    fade = np.sin(np.pi / 2 * np.minimum(4 * np.minimum(along, 1 - along), 1)) ** 2
    turns = duration_s * along * (low_hz + (high_hz - low_hz) * along / 2)
    return fade * np.sin(2 * np.pi * turns)


def pulse(low_hz: float, high_hz: float, rate_hz: int) -> Floats:
    """A carrier under a Gaussian envelope, whose spectrum has half its power at the two edges."""
    sigma_s = np.sqrt(np.log(2)) / (np.pi * (high_hz - low_hz))
    time_s = np.arange(-5 * sigma_s, 5 * sigma_s, 1 / rate_hz)
    carrier = np.cos(np.pi * (low_hz + high_hz) * time_s)
    return np.asarray(np.exp(-((time_s / sigma_s) ** 2) / 2) * carrier)


def share_above(samples: Floats, rate_hz: int, frequency_hz: float) -> float:
    size = max(len(samples), 1024)
    power = abs(np.fft.rfft(samples, size)) ** 2
    return float(power[np.fft.rfftfreq(size, 1 / rate_hz) > frequency_hz].sum() / power.sum())
