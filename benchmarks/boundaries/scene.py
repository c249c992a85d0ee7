"""The benchmark scene. The paper fixes the geometry; the receiver count and the pulse are ours."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from hydrofix import Site, load_site
from hydrofix.core.arrays import Floats
from hydrofix.core.waveform import pulse
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.sim_bridge.walls import arrivals

RATE_HZ, SAMPLES, SPEED_MPS = 192_000, 4800, 1500
BAND_HZ = (30_000 - 7700, 30_000 + 7700)
WAVEFORM = pulse(*BAND_HZ, RATE_HZ)
NODE_IDS = [f"h{number}" for number in range(1, 11)]


class Scene(NamedTuple):
    snr_db: float
    layout: Layout
    azimuths_rad: Floats
    ranges_m: Floats
    images_m: Floats
    samples: Floats

    def site(self, folder: Path, timed: bool = True) -> Site:
        """The scene as a user would describe it."""
        soundfile.write(folder / "pulse.wav", WAVEFORM, RATE_HZ, "FLOAT")
        lines = [
            "[ping]",
            f"emitter_m = {self.layout.emitter_m.tolist()}",
            'waveform = "pulse.wav"',
        ]
        lines += ["emit_time_s = 0"] * timed
        for node_id, place_m in zip(NODE_IDS, self.layout.receivers_m.tolist(), strict=True):
            lines += ["[[node]]", f'id = "{node_id}"', f"position_m = {place_m}"]
        (folder / "site.toml").write_text("\n".join(lines))
        return load_site(folder)


def draw(rng: np.random.Generator, snr_db: float, walls: int) -> Scene:
    """The SNR is Er / N0 of one echo at one receiver. The direct arrival is 6 dB stronger."""
    centres_m = np.array([(3.5, 0.5, 0), *[(-2.5, 3.5, 0)] * len(NODE_IDS)])
    instruments_m = centres_m + rng.uniform(-1, 1, centres_m.shape) * (1, 1, 0)
    layout = Layout(instruments_m[0], instruments_m[1:], max_range_m=10)
    azimuths_rad = rng.uniform(0, 2 * np.pi) + np.radians([0, rng.uniform(30, 330)])[:walls]
    normals = np.c_[np.cos(azimuths_rad), np.sin(azimuths_rad), np.zeros(walls)]
    ranges_m = rng.uniform(np.maximum(3, (normals @ instruments_m.T).max(axis=1) + 1), 8)
    images_m = layout.image_m(normals, ranges_m)

    samples = record(layout, images_m, snr_db, rng)
    return Scene(snr_db, layout, azimuths_rad % (2 * np.pi), ranges_m, images_m, samples)


def record(layout: Layout, images_m: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    paths_m = np.vstack([layout.direct_m, layout.paths_m(images_m)])
    gains = np.exp(2j * np.pi * rng.random(paths_m.shape)) * np.c_[[2, *[1] * len(images_m)]]
    clean = arrivals(WAVEFORM, paths_m / SPEED_MPS * RATE_HZ, gains, SAMPLES)
    deviation = np.sqrt((WAVEFORM**2).sum() / 2 / 10 ** (snr_db / 10))
    return clean + deviation * rng.standard_normal(clean.shape, np.float32)
