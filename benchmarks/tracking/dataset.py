"""The tracking paper's data set, as its authors' code draws it, oddities included.

- A 250 Hz tone is filtered, at 10 kHz, by the taps of a 10 to 20 kHz channel. So it meets that
  channel at 10,250 Hz and at 19,775 Hz, and the two interfere: level is not monotonic in range.
- Noise is scaled to each sensor's own signal, so that far sensors are no noisier than near ones.
- Each echo's intra-paths are summed and then multiplied by their number, so θ mostly sets how
  strong the echoes are. At θ = 0 there are none.
- Every point has a channel of its own, with no memory of the last.
"""

from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Complexes, Floats
from hydrofix.core.covariance import covariance_feature
from hydrofix.sim_bridge.channel import BOTTOM_VARIANCE_M2, SURFACE_VARIANCE_M2
from hydrofix.sim_bridge.rays import Medium, trace_rays
from hydrofix.sim_bridge.routes import SPIRAL_STEP_S, random_spirals_m

AROUND_RAD = np.arange(10) * (2 * np.pi / 10)
SENSORS_M = np.c_[1000 * np.cos(AROUND_RAD), 500 * np.sin(AROUND_RAD)]
FARTHEST_M = 3201

MEDIUM = Medium()
DEPTH_M, TARGET_HEIGHT_M, SENSOR_HEIGHT_M = 50, 50, 1
SAMPLES = 401
FREQUENCY_HZ = 10_000 + 25.0 * np.arange(SAMPLES)
TONE_RAD = np.pi / 20
TONE_BINS = [10, 391]
TAP_ROTATION = 50

DOPPLER_S = 6.045
WANDER = np.sqrt(1 - 0.9**2)
"""One step of the large-scale autoregression, from rest."""
DELAY_WANDER = np.sqrt(1 - np.exp(-np.pi * 5e-4 * DOPPLER_S) ** 4)
"""Two steps of the intra-path delays' autoregression, from rest."""
TARGET_DRIFT_MPS, TARGET_DRIFT_RAD = 0.197777, 0.797882
SENSOR_DRIFT_MPS, SENSOR_DRIFT_RAD = 0.1, 5.738910
VEHICLE_MPS = 0.318765
WAVE_MPS = 2 * (2 * np.pi * 0.01) * 0.05

_TAPS = np.arange(SAMPLES)
_FOLD = np.stack(
    [
        np.fft.ifft(np.roll(np.exp(sign * 1j * TONE_RAD * (SAMPLES - 1 - _TAPS)), -TAP_ROTATION))
        for sign in (1, -1)
    ],
    axis=1,
)
"""From H at each frequency to the filter's gain for the tone's two halves: (401, 2)."""
_WAVES = np.stack([np.cos(TONE_RAD * _TAPS), -np.sin(TONE_RAD * _TAPS)])
"""A tone of phasor a + jb is [a, b] @ _WAVES."""


class Heard(NamedTuple):
    level_db: Floats
    """The power feature."""
    peak: Complexes
    """The tone's bin, from which the covariance feature is made."""


class Spirals(NamedTuple):
    """Arrays that open with (spirals, 50 points)."""

    position_m: Floats
    range_m: Floats
    closing_mps: Floats


def draw_spirals(rng: np.random.Generator, count: int) -> Spirals:
    points_m = random_spirals_m(rng, count)
    offsets_m = SENSORS_M - points_m[:, :-1, None]
    range_m = np.sqrt((offsets_m**2).sum(axis=-1) + 1)
    velocity_mps = np.diff(points_m, axis=1)[:, :, None] / SPIRAL_STEP_S
    return Spirals(points_m[:, :-1], range_m, (velocity_mps * offsets_m).sum(axis=-1) / range_m)


def tone(rng: np.random.Generator, theta: float, range_m: Floats, closing_mps: Floats) -> Complexes:
    """The phasor that each link receives, without noise."""
    # Links of like range have like numbers of rays.
    order = np.argsort(range_m, axis=None)
    phasors = np.empty(range_m.size, complex)
    for part in np.array_split(order, range_m.size // 1000 + 1):
        phasors[part] = _tone(rng, theta, range_m.flat[part], closing_mps.flat[part])
    return phasors.reshape(range_m.shape)


def energy(phasor: Complexes) -> Floats:
    (cc, cs), (_, ss) = _WAVES @ _WAVES.T
    return cc * phasor.real**2 + 2 * cs * phasor.real * phasor.imag + ss * phasor.imag**2


def with_noise(rng: np.random.Generator, phasor: Complexes, snr_db: float) -> Heard:
    """Noise of a fixed energy and a random direction among the window's samples.

    Only its two components in the tone's plane are drawn; the rest adds its energy.
    """
    ratio, clean = 10 ** (-snr_db / 10), energy(phasor)
    along, across = rng.standard_normal((2, *phasor.shape)) * np.sqrt(ratio / SAMPLES)
    level_db = 10 * np.log10(clean * (1 + 2 * along + ratio))
    return Heard(level_db, phasor * (1 + along + 1j * across))


def _tone(rng: np.random.Generator, theta: float, range_m: Floats, closing: Floats) -> Complexes:
    depth_m, target_m, sensor_m, reach_m = rng.normal(0, WANDER * theta, (4, len(range_m)))
    depth_m += DEPTH_M
    target_m, sensor_m = depth_m - TARGET_HEIGHT_M - target_m, depth_m - SENSOR_HEIGHT_M - sensor_m
    rays = trace_rays(MEDIUM, depth_m, target_m, sensor_m, abs(range_m + reach_m), 15_000)
    used = rays.kept.any(axis=0)
    angle = rays.angle_rad[:, used]
    drift_mps = TARGET_DRIFT_MPS * np.cos(angle - TARGET_DRIFT_RAD)
    drift_mps -= SENSOR_DRIFT_MPS * np.cos(angle + SENSOR_DRIFT_RAD)
    ahead_s = DOPPLER_S / MEDIUM.sound_speed_mps

    # The direct ray goes through the whole filter; an echo only through its two main bins.
    direct = MEDIUM.path_gain(rays.length_m[:, :1], FREQUENCY_HZ)
    halves = (direct * _turned(FREQUENCY_HZ * drift_mps[:, :1] * ahead_s)) @ _FOLD
    if paths := int(20 * theta + 1e-9):
        bounces = rays.surface_bounces[used]
        swell = np.sin(rng.uniform(-np.pi, np.pi, (*angle.shape, bounces.max())).astype("f4"))
        swell = (swell * (np.arange(bounces.max()) < bounces[:, None])).sum(axis=-1)
        speed_mps = drift_mps + bounces * WAVE_MPS * np.sin(angle) * swell
        speed_mps += (VEHICLE_MPS + closing[:, None]) * (np.cos(angle) - np.cos(angle[:, :1]))
        spread_s = DELAY_WANDER * rays.delay_spread_s(
            SURFACE_VARIANCE_M2 * theta, BOTTOM_VARIANCE_M2 * theta, MEDIUM.sound_speed_mps
        )
        delay_s = rng.standard_normal((paths, *angle.shape), "f4") * spread_s[:, used].astype("f4")
        gain = (rays.gain * rays.kept)[:, used] * paths * 0.025 * theta
        gain[:, 0] = 0
        for half, index in enumerate(TONE_BINS):
            hz = float(FREQUENCY_HZ[index])
            scatter = _turned(-hz * delay_s).sum(axis=0)
            echoes = gain * scatter * _turned(hz * (speed_mps * ahead_s - rays.delay_s[:, used]))
            halves[:, half] += _FOLD[index, half] * direct[:, index] * echoes.sum(axis=1)
    return (halves[:, 0] + halves[:, 1].conj()) / 2


def _turned(turns: Floats) -> Complexes:
    """exp(j2π turns), by way of single precision, in which numpy's sines are ten times as fast."""
    angle_rad = (turns - np.rint(turns)).astype("f4") * np.float32(2 * np.pi)
    return np.cos(angle_rad) + 1j * np.sin(angle_rad)


class Bank:
    """Phasors drawn beforehand at every quarter metre of range, so that spirals cost nothing.

    For training and tuning alone: a draw's closing speed is a random one, and not the spiral's.
    """

    STEP_M = 0.25

    def __init__(self, rng: np.random.Generator, theta: float) -> None:
        self.range_m = np.arange(0, FARTHEST_M + 1, self.STEP_M)
        range_m = np.repeat(self.range_m[:, None], 48 if theta else 1, axis=1)
        closing_mps = rng.choice(draw_spirals(rng, 200).closing_mps.ravel(), range_m.shape)
        self.phasors = tone(rng, theta, range_m, closing_mps)

    def tone(self, rng: np.random.Generator, range_m: Floats) -> Complexes:
        draw = rng.integers(self.phasors.shape[1], size=range_m.shape)
        return self.phasors[np.rint(range_m / self.STEP_M).astype(int), draw]


def paper_set(
    theta: float, snr_db: float, feature: str, repeats: int = 100
) -> tuple[Floats, Floats]:
    """Features (100 spirals, repeats, 50, columns), and truth. Repeats differ only in noise."""
    rng = np.random.default_rng([0, round(10 * theta)])
    spirals = draw_spirals(rng, 100)
    phasor = tone(rng, theta, spirals.range_m, spirals.closing_mps)
    draws = (with_noise(rng, phasor, snr_db) for _ in range(repeats))
    features = [
        heard.level_db if feature == "power" else covariance_feature(heard.peak[..., None])
        for heard in draws
    ]
    return np.stack(features, axis=1, dtype=np.float32), spirals.position_m
