"""Random layouts, pulses and walls. The images have no scale, so one size of scene serves all."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.mirrors import echo_paths_m
from hydrofix.core.waveform import chirp, pulse
from hydrofix.fusion_center.boundaries.cotans import pulses
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.listening import listen
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.boundaries.unet import evidence, sage_paths_m
from hydrofix.sim_bridge.walls import arrivals

RANGE_M = 10
RATE_HZ, SAMPLES = 96_000, 2400
METRES_PER_SAMPLE = 1500 / RATE_HZ


class Example(NamedTuple):
    images: Floats
    """(channels, rows, columns)"""
    pixels: Floats
    """Each wall's row and column."""


def boundary_examples(count: int, seed: int = 0) -> tuple[Floats, Floats]:
    """What `train-boundaries` learns from: images (count, 2, 101, 360), and their targets."""
    rng = np.random.default_rng([seed, 1, 1])
    examples = [draw_example(rng) for _ in range(count)]
    wanted = [pulses(example.pixels) for example in examples]
    return np.array([one.images for one in examples], np.float32), np.array(wanted, np.float32)


def draw_example(rng: np.random.Generator) -> Example:
    while True:
        with suppress(UserError):  # the ping was too faint to be heard at all
            return _attempt(rng)


def _attempt(rng: np.random.Generator) -> Example:
    layout = _layout(rng)
    count = len(layout.receivers_m)
    azimuths_rad = rng.uniform(0, 2 * np.pi, rng.choice([0, 1, 1, 2, 2, 2, 3, 4]))
    normals = np.c_[np.cos(azimuths_rad), np.sin(azimuths_rad), 0 * azimuths_rad]
    outermost_m = (normals @ np.vstack([layout.emitter_m, layout.receivers_m]).T).max(axis=1)
    farthest_m = np.maximum(normals @ layout.centre_m + 1.05 * RANGE_M, outermost_m + 1)
    ranges_m = rng.uniform(outermost_m + 0.3, farthest_m)
    images_m = layout.image_m(normals, ranges_m)

    paths_m = np.vstack([layout.direct_m, layout.paths_m(images_m)])
    bounces = np.minimum(np.arange(len(paths_m)), 1.0)
    if rng.random() < 0.3:
        planes = list(zip(normals, ranges_m, strict=True))
        paths_m, counts = echo_paths_m(layout.emitter_m, layout.receivers_m, planes, 2)
        bounces = counts.sum(axis=1)
        images_m = images_m[np.isfinite(paths_m[bounces == 1]).mean(axis=1) > 0.6]
    gains_db = -6 * (bounces[:, None] - 1) + rng.normal(0, 2 * rng.random(), paths_m.shape)
    gains_db[1:] += rng.normal(0, 3 * rng.random(), (len(paths_m) - 1, 1)).clip(max=3)
    audible = np.isfinite(paths_m)
    gains = audible * 10 ** (gains_db / 20) * np.exp(2j * np.pi * rng.random(paths_m.shape))

    half_band_hz = 1500 * 8 ** rng.random()
    band_hz = 24_000 - half_band_hz, 24_000 + half_band_hz
    waveform = pulse(*band_hz, RATE_HZ) if rng.random() < 0.6 else chirp(*band_hz, 0.002, RATE_HZ)
    samples = arrivals(waveform, np.where(audible, paths_m, 0) / METRES_PER_SAMPLE, gains, SAMPLES)
    # Most scenes lie near the SNR at which this many receivers can only just find a wall.
    snr = 20 / count**0.7 * 10 ** (rng.exponential(8) / 10)
    samples += np.sqrt((waveform**2).sum() / 2 / snr) * rng.standard_normal(samples.shape)

    ids, emitted_m = list(map(str, range(count))), np.zeros(count)
    heard = listen(layout, ids, list(samples.T), waveform, METRES_PER_SAMPLE, emitted_m)
    search = Search(heard)
    pixels = np.reshape([search.grid.pixel(image_m) for image_m in images_m], (-1, 2))
    return Example(evidence(sage_paths_m(heard), search), pixels)


def _layout(rng: np.random.Generator) -> Layout:
    count, radius_m = round(4 * 8 ** rng.random() ** 1.3), 0.4 * 12 ** rng.random()
    places = rng.uniform(-1, 1, count) + 1j * rng.uniform(-1, 1, count) * rng.uniform(0.4, 1)
    if rng.random() < 0.2:
        places = np.exp(2j * np.pi * np.arange(count) / count)
    places = np.append(rng.uniform(0, 9) * np.exp(2j * np.pi * rng.random()), radius_m * places)
    places *= np.exp(2j * np.pi * rng.random())
    positions_m = np.c_[places.real, places.imag, 0 * places.real]
    return Layout(positions_m[0], positions_m[1:], RANGE_M)
