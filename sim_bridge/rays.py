"""Eigenrays in water of constant sound speed, between a flat surface and a flat bottom.

The model is that of Qarabaqi and Stojanovic, "Statistical characterization and computationally
efficient modeling of a class of underwater acoustic communication channels", IEEE Journal of
Oceanic Engineering 38(4), 2013.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hydrofix.core.arrays import Booleans, Complexes, Floats, Integers

WATER_DENSITY_KGPM3 = 1000
LONGEST_ECHO_S = 0.04
WEAKEST_ECHO = 1 / 50
"""As an amplitude, relative to the direct ray."""
MAX_BOUNCES = 64


@dataclass(frozen=True)
class Medium:
    sound_speed_mps: float = 1500
    bottom_speed_mps: float = 1200
    bottom_density_kgpm3: float = 1800
    spreading: float = 1.7

    def bottom_reflection(self, grazing_rad: Floats) -> Complexes:
        """Rayleigh's coefficient. Below the critical angle, a unit echo with a ramp in phase."""
        ratio = self.sound_speed_mps / self.bottom_speed_mps
        radicand = ratio**2 - np.cos(grazing_rad) ** 2
        water = WATER_DENSITY_KGPM3 * np.sqrt(np.maximum(radicand, 1e-30))
        bottom = self.bottom_density_kgpm3 * np.sin(grazing_rad)
        reflection: Complexes = ((bottom - water) / (bottom + water)).astype(complex)
        if ratio < 1:
            total = radicand < 0
            reflection[total] = np.exp(1j * np.pi * (1 - grazing_rad[total] / np.arccos(ratio)))
        return reflection

    def path_gain(self, length_m: Floats, frequency_hz: ArrayLike) -> Floats:
        """The amplitude left after spreading and absorption, relative to that at 1 m."""
        nepers_per_m = absorption_db_per_km(frequency_hz) * (math.log(10) / 20_000)
        gain: Floats = length_m ** (-self.spreading / 2) * np.exp(-nepers_per_m * length_m)
        return gain


def absorption_db_per_km(frequency_hz: ArrayLike) -> Floats:
    """Thorp's formula, with its low-frequency form below 300 Hz."""
    khz2 = (np.asarray(frequency_hz) / 1000) ** 2
    absorption: Floats = 0.11 * khz2 / (1 + khz2) + np.where(
        np.asarray(frequency_hz) < 300,
        0.011 * khz2 + 0.002,
        44 * khz2 / (4100 + khz2) + 2.75e-4 * khz2 + 0.003,
    )
    return absorption


@dataclass(frozen=True)
class Rays:
    """Arrays shaped (..., rays). The direct ray comes first, then a pair for each bounce count."""

    length_m: Floats
    delay_s: Floats
    """After the direct ray."""
    angle_rad: Floats
    """At the source; positive towards the surface, for reflected rays."""
    surface_bounces: Integers
    bottom_bounces: Integers
    gain: Complexes
    """Relative to the direct ray."""
    kept: Booleans

    def delay_spread_s(
        self, surface_variance_m2: float, bottom_variance_m2: float, sound_speed_mps: float
    ) -> Floats:
        """The standard deviation of the delays into which rough boundaries split each ray."""
        variance_m2 = (
            self.surface_bounces * surface_variance_m2 + self.bottom_bounces * bottom_variance_m2
        )
        spread_s: Floats = 2 * abs(np.sin(self.angle_rad)) * np.sqrt(variance_m2) / sound_speed_mps
        return spread_s


def trace_rays(
    medium: Medium,
    water_depth_m: ArrayLike,
    source_depth_m: ArrayLike,
    receiver_depth_m: ArrayLike,
    range_m: ArrayLike,
    absorption_at_hz: float,
    weakest: float = WEAKEST_ECHO,
) -> Rays:
    """Trace every link in the broadcast shape of the four lengths, by the method of images.

    Pairs of rays are added until one falls below `weakest`; that last pair is kept. Rays later
    than LONGEST_ECHO_S are dropped.
    """
    depth, source, receiver, reach = (
        np.asarray(length, float)[..., None]
        for length in np.broadcast_arrays(water_depth_m, source_depth_m, receiver_depth_m, range_m)
    )
    longest_m = np.hypot(reach, depth) + LONGEST_ECHO_S * medium.sound_speed_mps
    pairs = min(int((np.sqrt(longest_m**2 - reach**2) / depth).max()) + 1, MAX_BOUNCES)

    order = np.arange(2 * pairs + 1)
    bounces = (order + 1) // 2
    last_on_surface = order % 2 == 1
    first_on_surface = last_on_surface == (bounces % 2 == 1)
    surface_bounces = np.where(first_on_surface, bounces + 1, bounces) // 2
    bottom_bounces = bounces - surface_bounces

    rise_m = (
        np.where(first_on_surface, source, depth - source)
        + (bounces - 1) * depth
        + np.where(last_on_surface, receiver, depth - receiver)
    ) * np.where(first_on_surface, 1, -1)
    rise_m[..., :1] = source - receiver
    # A source is no point: closer than a metre its level stops rising.
    length_m = np.maximum(np.hypot(reach, rise_m), 1.0)
    angle_rad = np.arctan2(rise_m, reach)
    delay_s = (length_m - length_m[..., :1]) / medium.sound_speed_mps

    loss = medium.path_gain(length_m, absorption_at_hz)
    reflection = medium.bottom_reflection(abs(angle_rad)) ** bottom_bounces
    gain = (-1) ** surface_bounces * reflection * loss / loss[..., :1]

    weak = abs(gain) < weakest
    last_pair = np.where(weak, bounces, pairs).min(axis=-1, keepdims=True)
    kept = (bounces <= last_pair) & (delay_s < LONGEST_ECHO_S)
    return Rays(length_m, delay_s, angle_rad, surface_bounces, bottom_bounces, gain, kept)
