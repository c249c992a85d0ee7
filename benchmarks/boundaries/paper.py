"""The paper's pipeline alone, and the baselines. Run it to train the paper's one-channel U-Net."""

import argparse
import itertools
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

import scene
from hydrofix.cli.output import progress_bars
from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.cotans import COLUMN_RAD, Grid, peaks
from hydrofix.fusion_center.boundaries.listening import Heard, listen
from hydrofix.fusion_center.boundaries.sage import sage
from hydrofix.fusion_center.boundaries.unet import UNet
from hydrofix.models.boundaries.scenes import Example

WEIGHTS = Path(__file__).with_name("paper.onnx")
MOST_WALLS = 2
SAGE_CYCLES = 4


def hear(drawn: scene.Scene) -> Heard:
    channels, emitted_m = list(drawn.samples.T), np.zeros(len(scene.NODE_IDS))
    metres_per_sample = scene.SPEED_MPS / scene.RATE_HZ
    return listen(
        drawn.layout, scene.NODE_IDS, channels, scene.WAVEFORM, metres_per_sample, emitted_m
    )


def sage_paths_m(heard: Heard, count: int = MOST_WALLS) -> Floats:
    return np.array([one.paths_m for one in sage(heard.echoes, heard.direct, count, SAGE_CYCLES)])


def matched_filter_paths_m(heard: Heard) -> Floats:
    """The highest local maxima after the direct arrival's, with nothing subtracted."""
    echoes = heard.echoes.copy()
    echoes.put_back(heard.direct)
    magnitude = abs(echoes.traces)
    paths_m = echoes.first_m[:, None] + echoes.step_m * np.arange(magnitude.shape[1])
    summit = (magnitude > np.roll(magnitude, 1, 1)) & (magnitude >= np.roll(magnitude, -1, 1))
    summit &= paths_m > heard.direct.paths_m[:, None] + 2 * echoes.width_m
    found_m = np.take_along_axis(paths_m, np.argsort(-magnitude * summit)[:, :MOST_WALLS], 1).T
    return np.array([one_m + echoes.to_peak_m(one_m)[0] for one_m in found_m])


def grid_of(heard: Heard) -> Grid:
    return Grid(heard.layout, origin_m=np.zeros(3), reach_m=10)


def u_cotans(unet: UNet, heard: Heard, paths_m: Floats) -> list[tuple[float, float, float]]:
    """The range, azimuth and height of the two highest peaks."""
    grid = grid_of(heard)
    found = itertools.islice(peaks(unet.estimate(grid.curves(paths_m)[None])), MOST_WALLS)
    return [(peak.row * grid.row_m, peak.column * COLUMN_RAD, peak.height) for peak in found]


def labelled_least_squares(heard: Heard, true_images_m: Floats) -> list[tuple[float, float]]:
    """The paper's baseline, which is told the count and the labels, and starts at the truth."""
    layout, count = heard.layout, len(true_images_m)
    paths_m, true_m = sage_paths_m(heard, count), layout.paths_m(true_images_m)
    swapped = abs(paths_m[::-1] - true_m).sum(axis=0) < abs(paths_m - true_m).sum(axis=0)
    walls = []
    for start_m, own_m in zip(
        true_images_m, np.where(swapped, paths_m[::-1], paths_m), strict=True
    ):
        fit = least_squares(
            lambda place_m, own_m=own_m: layout.paths_m(np.append(place_m, 0)) - own_m,
            start_m[:2],
            lambda place_m: layout.slopes(np.append(place_m, 0)),
            method="lm",
        )
        normal, range_m = layout.wall(np.append(fit.x, 0))
        walls.append((range_m, np.arctan2(normal[1], normal[0])))
    return walls


def information_counts(heard: Heard) -> tuple[int, int]:
    """The number of echoes by AIC and by MDL, over all receivers, from SAGE's fits of 0 to 2."""
    arrivals = sage(heard.echoes, heard.direct, MOST_WALLS, SAGE_CYCLES)
    explained = np.cumsum([0, *((abs(one.amplitudes) ** 2).sum() for one in arrivals)])
    # An arrival has a delay, an amplitude and a phase at each receiver.
    parameters = 3 * len(heard.direct.paths_m) * np.arange(MOST_WALLS + 1)
    aic, mdl = (parameters * price - explained for price in (1, np.log(scene.SAMPLES) / 2))
    return int(aic.argmin()), int(mdl.argmin())


def draw_example(rng: np.random.Generator) -> Example:
    drawn = scene.draw(rng, snr_db=rng.integers(13, 22), walls=rng.integers(1, 3))
    heard = hear(drawn)
    grid = grid_of(heard)
    pixels = np.array([grid.pixel(image_m) for image_m in drawn.images_m])
    return Example(grid.curves(sage_paths_m(heard))[None], pixels)


if __name__ == "__main__":
    from hydrofix.models.boundaries.training import train

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=4000)
    with progress_bars() as report:
        train(WEIGHTS, parser.parse_args().updates, 0, report, draw_example)
