"""Tanks in three dimensions, harbours, and many faint pings.

The tanks come from pyroomacoustics. The harbours come from image sources that are written here.
"""

import argparse
import itertools
import logging
import os
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import hydrofix
import scene
from hydrofix.core.arrays import Floats
from hydrofix.core.mirrors import echo_paths_m
from hydrofix.core.new_site import create_site
from hydrofix.core.waveform import waveform
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.walls import arrivals

SPEED_MPS = 1500


class Space(NamedTuple):
    site: hydrofix.Site
    samples: Floats
    rate_hz: int
    walls: Floats
    """Each one's outward normal and range: (walls, 4)."""


def site_of(
    folder: Path, emitter_m: Floats, receivers_m: Floats, top: str, ping: str
) -> hydrofix.Site:
    nodes = (f'[[node]]\nid = "h{n}"\nposition_m = {p}' for n, p in enumerate(receivers_m.tolist()))
    lines = [top, f"[ping]\nemitter_m = {emitter_m.tolist()}", ping, *nodes]
    (folder / "site.toml").write_text("\n".join(lines))
    return hydrofix.load_site(folder)


def unsynchronised(clean: Floats, most: int, deviation: float, rng: np.random.Generator) -> Floats:
    """Each channel late by up to so many samples, and perhaps inverted, in noise."""
    samples = deviation * rng.standard_normal((len(clean) + most, clean.shape[1]), np.float32)
    for channel, own, late in zip(
        samples.T, clean.T, rng.integers(most, size=clean.shape[1]), strict=True
    ):
        channel[late : late + len(own)] += rng.choice([-1, 1]) * own
    return samples


def tank(
    folder: Path,
    rng: np.random.Generator,
    snr_db: float = 30,
    error_m: float = 0.002,
    band_hz: tuple[int, int] = (8000, 40000),
) -> Space:
    """The SNR is of an arrival from 10 m."""
    import pyroomacoustics

    rate_hz, sides_m = 96_000, rng.uniform(3, 12, 3)
    true_m = rng.uniform(0.5, sides_m - 0.5, (11, 3))
    emitter_m, *receivers_m = true_m + rng.normal(0, error_m, true_m.shape)
    ping = f"band_hz = {list(band_hz)}\ndimensions = 3\nmax_range_m = 12"
    site = site_of(folder, emitter_m, np.array(receivers_m), f"position_error_m = {error_m}", ping)
    sides = "west", "east", "south", "north", "floor", "ceiling"
    materials = pyroomacoustics.make_materials(**{side: rng.uniform(0.1, 0.6) for side in sides})
    room = pyroomacoustics.ShoeBox(sides_m, fs=rate_hz, max_order=3, materials=materials)
    room.set_sound_speed(SPEED_MPS)
    sound = waveform(site, rate_hz)
    room.add_source(true_m[0], signal=np.pad(sound, (0, rate_hz // 40)))
    room.add_microphone_array(true_m[1:].T)
    room.simulate()
    deviation = np.sqrt((sound**2).sum() / 10**2 / 2 / 10 ** (snr_db / 10))
    samples = unsynchronised(room.mic_array.signals.T, rate_hz // 20, deviation, rng)
    return Space(
        site, samples, rate_hz, np.c_[np.vstack([-np.eye(3), np.eye(3)]), [0, 0, 0, *sides_m]]
    )


def upright(folder: Path, rng: np.random.Generator) -> Space:
    """Such a tank searched in two dimensions, where its floor and surface are a nuisance."""
    space = tank(folder, rng)
    space.site.file.write_text(space.site.file.read_text().replace("dimensions = 3", ""))
    return space._replace(
        site=hydrofix.load_site(folder), walls=space.walls[space.walls[:, 2] == 0]
    )


def preset(folder: Path, rng: np.random.Generator) -> Space:
    """Its small array, all at one depth, in 2.5 to 7 m of water and with the walls moved."""
    site = create_site(Path(tempfile.mkdtemp(dir=folder)), "tank")
    thetas_deg = np.array([10, 100, 190, 280]) + rng.uniform(-8, 8)
    ranges_m = np.array([7, 6.5, 6, 3]) + rng.uniform(-0.4, 1, 4)
    return played(site, thetas_deg, ranges_m, rng.uniform(2.5, 7), 0.3, rng)


def quays(folder: Path, rng: np.random.Generator) -> Space:
    """The harbour preset with a vessel in it, in 14.5 to 25 m of water and with its quays moved."""
    site = create_site(Path(tempfile.mkdtemp(dir=folder)), "harbour")
    thetas_deg = np.array([90, 195, 350]) + rng.uniform(-5, 5, 3)
    ranges_m = np.array([260, 380, 400]) + rng.uniform(-20, 30, 3)
    return played(site, thetas_deg, ranges_m, rng.uniform(14.5, 25), 1.2, rng)


def played(
    site: hydrofix.Site,
    thetas_deg: Floats,
    ranges_m: Floats,
    depth_m: float,
    duration_s: float,
    rng: np.random.Generator,
) -> Space:
    """One ping, as the bridge plays it."""
    walls = [{"theta_deg": a, "range_m": b} for a, b in zip(thetas_deg, ranges_m, strict=True)]
    scenario = Scenario(duration_s=duration_s, sea={"depth_m": depth_m, "walls": walls})
    simulation = Simulation(site, scenario, seed=int(rng.integers(2**31)))
    simulation.ping(0.05)
    samples = np.vstack([block.samples for block in simulation.blocks(0)])
    turns = np.exp(1j * np.radians(thetas_deg))
    return Space(site, samples, 48_000, np.c_[turns.real, turns.imag, 0 * ranges_m, ranges_m])


def harbour(folder: Path, rng: np.random.Generator, snr_db: float = 25) -> Space:
    """The SNR is of an echo from a wall 1 km off. Walls stand 100 to 1,000 m from the middle."""
    rate_hz, depth_m = 48_000, rng.uniform(8, 25)
    while True:
        true_m = np.c_[rng.uniform(-200, 200, (11, 2)), -depth_m * rng.uniform(0.15, 0.95, 11)]
        count = rng.integers(1, 5)
        azimuths_rad = rng.uniform(0, 2 * np.pi) + np.radians(
            90 * rng.permutation(4) + rng.uniform(-20, 20, 4)
        )
        normals = np.c_[np.cos(azimuths_rad), np.sin(azimuths_rad), np.zeros(4)][:count]
        ranges_m = rng.uniform(np.maximum(100, (normals @ true_m.T).max(axis=1) + 10), 1000)
        flat_m = true_m * (1, 1, 0)
        paths_m, counts = echo_paths_m(
            flat_m[0], flat_m[1:], list(zip(normals, ranges_m, strict=True)), 2
        )
        bounces = counts.sum(axis=1)
        if np.isfinite(paths_m[bounces == 1]).all():  # no wall is hidden behind another
            break
    emitter_m, *receivers_m = true_m + rng.normal(0, 0.3, true_m.shape)
    ping = "band_hz = [5000, 15000]\nduration_s = 0.05\nmax_range_m = 1100"
    site = site_of(folder, emitter_m, np.array(receivers_m), "position_error_m = 0.3", ping)

    bottom, surface, quay = rng.uniform(0.3, 0.9), -rng.uniform(0.7, 1), rng.uniform(0.5, 0.9)
    slants_m, gains = [], []
    for trips, sign in itertools.product(range(-3, 4), (1, -1)):
        rise_m = 2 * trips * depth_m + sign * true_m[0, 2] - true_m[1:, 2]
        at_surface = abs(trips) if sign > 0 else abs(trips) + (1 if trips >= 0 else -1)
        slants_m.append(np.hypot(paths_m, rise_m))
        gains.append(
            bottom ** abs(trips) * surface**at_surface * quay ** bounces[:, None] / slants_m[-1]
        )
    slant_m, gain = np.vstack(slants_m), np.vstack(gains)
    heard = (slant_m < 3200).any(axis=1)
    slant_m, gain = np.where(slant_m < 3200, slant_m, 0)[heard], (gain * (slant_m < 3200))[heard]
    sound = waveform(site, rate_hz)
    clean = arrivals(sound, slant_m / SPEED_MPS * rate_hz, gain, round(2.3 * rate_hz))
    deviation = np.sqrt((sound**2).sum() / 2 / 10 ** (snr_db / 10)) * quay / 2000
    return Space(
        site, unsynchronised(clean, rate_hz // 2, deviation, rng), rate_hz, np.c_[normals, ranges_m]
    )


def misses_m(
    found: list[hydrofix.Boundary], walls: Floats, seen_from_m: Floats, degrees: float = 3
) -> Floats:
    """(found, true): as seen from a point, and infinite if over so many degrees apart."""
    point = np.append(seen_from_m, -1)
    planes = np.reshape([(*one.normal, one.range_m) for one in found], (-1, 4))
    planes *= -np.sign(planes @ point)[:, None]
    aligned = planes[:, :3] @ walls[:, :3].T > np.cos(np.radians(degrees))
    return np.where(aligned, abs((planes @ point)[:, None] - walls @ point), np.inf)


def score(
    name: str, draw: Callable[[np.random.Generator], Space], within_m: float, seeds: range
) -> None:
    errors_m, false, taken_s, sigmas = [], [], [], []
    for seed in seeds:
        site, samples, rate_hz, walls = draw(np.random.default_rng(seed))
        began_s = time.process_time()
        found = hydrofix.find_boundaries(site, samples, rate_hz)
        taken_s.append(time.process_time() - began_s)
        miss_m = misses_m(found, walls, site.positions_m.mean(axis=0))
        errors_m += miss_m.min(axis=0, initial=np.inf).tolist()
        false += (miss_m.min(axis=1) > within_m).tolist()
        sigmas += [
            abs(one.range_m - abs(walls[row.argmin(), 3])) / one.range_std_m
            for one, row in zip(found, miss_m, strict=True)
        ]
    print(
        f"| {name} | {np.mean(np.less(errors_m, within_m)):.1%} of {len(errors_m)} "
        f"| {np.median(errors_m):.2g} m | {np.mean(false):.1%} | {np.mean(np.less(sigmas, 2)):.0%} "
        f"| {np.median(taken_s):.2f} s, {max(taken_s):.2f} s |",
        flush=True,
    )


def faint_pings(folder: Path, rng: np.random.Generator, snr_db: float = 3, count: int = 16):
    """The paper's scene, with the emitter anywhere in its square for each ping."""
    drawn = scene.draw(rng, snr_db, walls=rng.integers(1, 3))
    normals = np.c_[np.cos(drawn.azimuths_rad), np.sin(drawn.azimuths_rad), 0 * drawn.ranges_m]
    pings = []
    while len(pings) < count:
        emitter_m = np.array([3.5, 0.5, 0]) + rng.uniform(-1, 1, 3) * (1, 1, 0)
        if (normals @ emitter_m < drawn.ranges_m - 0.3).all():
            layout = replace(drawn.layout, emitter_m=emitter_m)
            pings.append(
                (
                    scene.record(layout, layout.image_m(normals, drawn.ranges_m), snr_db, rng),
                    emitter_m,
                )
            )
    return drawn, hydrofix.map_boundaries(drawn.site(folder), pings, scene.RATE_HZ)


def score_faint_pings(folder: Path, seeds: range) -> None:
    errors_m, missed, false = [], 0, 0
    for seed in seeds:
        drawn, found = faint_pings(folder, np.random.default_rng(seed))
        for azimuth_rad, range_m in zip(drawn.azimuths_rad, drawn.ranges_m, strict=True):
            near = [one for one in found if np.cos(np.radians(one.theta_deg) - azimuth_rad) > 0.98]
            errors_m += [near[0].range_m - range_m] if near else []
            missed += not near
        false += max(len(found) - len(drawn.ranges_m), 0)
    print(
        f"16 pings at 3 dB: RMSE {np.sqrt(np.mean(np.square(errors_m))):.4f} m "
        f"over {len(errors_m)} walls; {missed} missed, {false} false"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["tanks", "rough", "crowded", "upright", "harbours", "faint"]
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--scenes", type=int, default=60)
    parser.add_argument("--seed", type=int, default=900_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the scores show what was left out
    seeds = range(options.seed, options.seed + options.scenes)
    print(
        "| Scenes | Walls found | Median error | False walls | Within 2σ | Median and worst time |"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "tanks" in options.parts:
            score("Tanks, within 2 cm", lambda rng: tank(folder, rng), 0.02, seeds)
        if "rough" in options.parts:
            score(
                "Tanks surveyed to 1 cm", lambda rng: tank(folder, rng, error_m=0.01), 0.02, seeds
            )
            score("Tanks at 15 dB", lambda rng: tank(folder, rng, snr_db=15), 0.02, seeds)
        if "crowded" in options.parts:
            narrow = partial(tank, folder, band_hz=(10_000, 20_000))
            score("Tanks in the default band, within 6 cm", narrow, 0.06, seeds)
            score("The tank preset, reshaped, within 10 cm", partial(preset, folder), 0.1, seeds)
        if "upright" in options.parts:
            score("Tanks in two dimensions", lambda rng: upright(folder, rng), 0.02, seeds)
        if "harbours" in options.parts:
            score("Harbours, within 1 m", lambda rng: harbour(folder, rng), 1, seeds)
            score("The harbour preset, reshaped, within 1 m", partial(quays, folder), 1, seeds)
        print(f"Peak memory, with the simulators: {resource.getrusage(0).ru_maxrss / 1000:.0f} MB")
        if "faint" in options.parts:
            score_faint_pings(folder, seeds)


if __name__ == "__main__":
    main()
