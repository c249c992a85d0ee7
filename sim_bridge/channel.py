"""The time-varying channel from a source to each hydrophone.

    H(f, t) = H0(f) · Σ_p h_p · γ_p(f, t) · exp(−j2πf τ_p)
    γ_p(f, t) = μ0 + (1 − μ0) / S · Σ_i exp(−j2πf δ_pi(t))

H0 is the direct path's loss, and h_p and τ_p are the rays. Rough boundaries split each echo into
S intra-paths of wandering delay δ, beside a steady share μ0, so calm water is a mirror. The
geometry wanders too. See rays.py for the source. The direct travel time is left to the caller.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import scipy.fft

from hydrofix.core.arrays import Complexes, Floats, Integers
from hydrofix.core.errors import UserError
from hydrofix.core.site import Sea, Site
from hydrofix.sim_bridge.rays import MAX_BOUNCES, Medium, Rays, trace_rays
from hydrofix.sim_bridge.wander import Wander

SURFACE_VARIANCE_M2 = 1.125
BOTTOM_VARIANCE_M2 = 0.5625
"""Both at θ = 1."""
SCATTER_MEMORY_S = 1 / (np.pi * 5e-4)
GEOMETRY_MEMORY_S = -6 / np.log(0.9)
TIDE_PERIOD_S = 12.42 * 3600
CLEARANCE_M = 0.05
ECHO_ABSORPTION_AT_HZ = 2000
TAP_GRID_HZ = 96_000
NOISE_SLOPE_DB_PER_DECADE = -17
NOISE_KNEE_HZ = 400


@dataclass(frozen=True)
class Water:
    """Everything about the sea that shapes sound on its way."""

    medium: Medium
    depth_m: float
    theta: float
    steady_share: float = 0.5
    intra_paths: int = 20
    tide_m: float = 0
    """From low water to high."""

    @classmethod
    def of(cls, site: Site, sea: Sea, tide_m: float = 0) -> Self:
        for node_id, (_, _, up_m) in zip(site.node_ids, site.positions_m, strict=True):
            if not -sea.depth_m <= up_m <= 0:
                raise UserError(
                    f"Node {node_id} at z = {up_m:g} m is outside the simulated water, which runs "
                    f"from 0 to {-sea.depth_m:g} m. Mend its position, or depth_m under [sea]."
                )
        medium = Medium(
            site.sound_speed_mps, sea.bottom_speed_mps, sea.bottom_density_kgpm3, sea.spreading
        )
        if tide_m >= sea.depth_m:
            raise UserError(f"A tide_m of {tide_m:g} is too much for {sea.depth_m:g} m of water.")
        return cls(medium, sea.depth_m, sea.theta, tide_m=tide_m)


class Channel:
    """Links from one source depth to receivers at given depths, each varying on its own."""

    def __init__(
        self,
        water: Water,
        source_depth_m: float,
        receiver_depths_m: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.water = water
        self.source_depth_m = source_depth_m
        self._receiver_depths_m = receiver_depths_m
        links = len(receiver_depths_m)
        self._geometry = Wander(rng, (4, links), GEOMETRY_MEMORY_S)
        self._scatter = Wander(
            rng, (2 * MAX_BOUNCES + 1, links, water.intra_paths), SCATTER_MEMORY_S
        )

    def direct_length_m(self, range_m: Floats, time_s: float) -> Floats:
        """The direct path of each link, for horizontal ranges shaped (..., links)."""
        _, source_m, receiver_m, reach_m = self._wandered(range_m, time_s)
        return np.hypot(reach_m, source_m - receiver_m)

    def response(self, range_m: Floats, time_s: float, bin_hz: float, bins: int) -> Complexes:
        """H at multiples of `bin_hz`, shaped (..., links, bins), for ranges (..., links)."""
        medium = self.water.medium
        rays = trace_rays(medium, *self._wandered(range_m, time_s), ECHO_ABSORPTION_AT_HZ)
        link, delay_s, gain = self._taps(rays, time_s)
        echoes = tap_spectrum(link, delay_s, gain, range_m.size, bin_hz, bins)
        frequency_hz = np.arange(bins, dtype=np.float32) * np.float32(bin_hz)
        direct = medium.path_gain(rays.length_m[..., :1].astype(np.float32), frequency_hz)
        return np.asarray(echoes.reshape(direct.shape) * direct)

    def _wandered(self, range_m: Floats, time_s: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The depths of the water, the source and the receivers, and the ranges, at one time."""
        water = self.water
        offsets = self._geometry.at(time_s).astype(float)
        # Heights stay within ±θ and range within ±10 θ; a tank cannot heave like a sea.
        scale_m = water.theta * min(1.0, water.depth_m / 10)
        surface_m, source_rise_m, receiver_rise_m = scale_m * np.tanh(offsets[:3])
        tide_m = water.tide_m / 2 * np.sin(2 * np.pi * time_s / TIDE_PERIOD_S)
        depth_m = water.depth_m + surface_m + tide_m
        # Nor does a shallow source leave the water.
        source_shift_m = (surface_m - source_rise_m) * min(1.0, self.source_depth_m / 2)
        source_m, receiver_m = np.clip(
            [
                self.source_depth_m + source_shift_m,
                self._receiver_depths_m + surface_m + tide_m - receiver_rise_m,
            ],
            CLEARANCE_M,
            depth_m - CLEARANCE_M,
        )
        return depth_m, source_m, receiver_m, abs(range_m + 10 * scale_m * np.tanh(offsets[3] / 10))

    def _taps(self, rays: Rays, time_s: float) -> tuple[Integers, Floats, Complexes]:
        """Each kept ray's link number (rays, 1), and its taps' delays and gains (rays, 1 + S)."""
        water = self.water
        spread_s = rays.delay_spread_s(
            SURFACE_VARIANCE_M2 * water.theta,
            BOTTOM_VARIANCE_M2 * water.theta,
            water.medium.sound_speed_mps,
        )
        count = rays.kept.shape[-1]
        link, ray = np.nonzero(rays.kept.reshape(-1, count))
        scatter = self._scatter.at(time_s, first=count)[ray, link % len(self._receiver_depths_m)]
        delay_s = np.pad(scatter, ((0, 0), (1, 0))) * spread_s[rays.kept, None]
        delay_s += rays.delay_s[rays.kept, None]
        shares = np.full(1 + water.intra_paths, (1 - water.steady_share) / water.intra_paths)
        shares[0] = water.steady_share
        return link[:, None], delay_s, rays.gain[rays.kept, None] * shares


def tap_spectrum(
    link: Integers, delay_s: Floats, gain: Complexes, links: int, bin_hz: float, bins: int
) -> Complexes:
    """Σ gain · exp(−j2πf · delay) over each link's taps, shaped (links, bins).

    Summing directly costs taps × bins. Instead the taps are shared between their two neighbours
    on a fine time grid, which one FFT transforms. The error in an echo is under 2.5% up to 8 kHz,
    and under 25% at the top frequency.
    """
    size = scipy.fft.next_fast_len(max(4 * bins, round(TAP_GRID_HZ / bin_hz)), real=True)
    position = delay_s * (size * bin_hz)
    before = np.floor(position)
    shares = np.stack([before + 1 - position, position - before])
    cells = np.stack([before, before + 1]).astype(np.intp) % size + link * size

    def transform(weights: Floats) -> Complexes:
        grid = np.zeros(links * size, np.float32)
        np.add.at(grid, cells.ravel(), (weights * shares).astype(np.float32).ravel())
        return scipy.fft.rfft(grid.reshape(links, size))[:, :bins]

    spectrum = transform(gain.real)
    if gain.imag.any():
        spectrum = spectrum + 1j * transform(gain.imag)
    return np.asarray(spectrum * _without_droop(bins, size))


@lru_cache(maxsize=4)
def _without_droop(bins: int, size: int) -> Floats:
    """Undoes the low-pass filter that sharing a tap between two neighbours is."""
    return np.sinc(np.arange(bins, dtype=np.float32) / size) ** -2


def ambient_noise_db(level_at_1khz_db: float, frequency_hz: Floats) -> Floats:
    """The spectral density of wind noise, in dB re 1 µPa²/Hz: flat below a knee, then falling."""

    def shape_db(hz: Floats | float) -> Floats:
        return np.asarray(NOISE_SLOPE_DB_PER_DECADE / 2 * np.log10(1 + (hz / NOISE_KNEE_HZ) ** 2))

    return level_at_1khz_db + shape_db(frequency_hz) - shape_db(1000)
