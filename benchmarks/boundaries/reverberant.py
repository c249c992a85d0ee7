"""Rooms that ring, heard by a small array with the pulse unknown: simulated, and one measured."""

import argparse
import logging
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import soundfile
from scipy import signal

import hydrofix
from hydrofix.core.arrays import Floats
from hydrofix.core.table_kinds import read_nodes, read_pings
from spaces import misses_m, site_of

RATE_HZ, SPEED_MPS, WITHIN_M = 48_000, 343, 0.1
ROOM = Path(__file__).parents[3] / "shared" / "data" / "room"
ROOM_SIDES_M = 8.1, 6.8, 3.07


def mapped(
    folder: Path,
    array_m: Floats,
    pings: Sequence[tuple[Floats, Floats]],
    rate_hz: int,
    speed_mps: float = SPEED_MPS,
) -> list[hydrofix.Boundary]:
    top, ping = f"sound_speed_mps = {speed_mps}", 'waveform = "direct"\ndimensions = 3'
    return hydrofix.map_boundaries(site_of(folder, np.zeros(3), array_m, top, ping), pings, rate_hz)


def judged(found: list[hydrofix.Boundary], sides_m: Floats, array_m: Floats) -> tuple[Floats, int]:
    """How far off each of a box's six walls is, as seen from the array, and the false count."""
    walls = np.c_[np.vstack([-np.eye(3), np.eye(3)]), [0, 0, 0, *sides_m]]
    miss_m = misses_m(found, walls, array_m.mean(axis=0), degrees=10)
    return miss_m.min(axis=0, initial=np.inf), int((miss_m.min(axis=1) > WITHIN_M).sum())


def simulated_room(folder: Path, rng: np.random.Generator, count: int = 6) -> tuple[Floats, int]:
    """With echoes up to the twelfth order. The array and the emitter are placed to 1 cm."""
    import pyroomacoustics

    sides_m = rng.uniform((4, 4, 2.5), (9, 9, 4))
    middle_m = rng.uniform(1, sides_m - 1)
    array_m = middle_m + rng.uniform(0.1, 0.4) * rng.uniform(-1, 1, (8, 3))
    sides = "west", "east", "south", "north", "floor", "ceiling"
    materials = pyroomacoustics.make_materials(**{side: rng.uniform(0.05, 0.5) for side in sides})
    loudspeaker = signal.butter(2, (300, rng.uniform(5000, 12_000)), "band", fs=RATE_HZ)
    pings = []
    while len(pings) < count:
        emitter_m = rng.uniform(0.7, sides_m - 0.7)
        if np.linalg.norm(emitter_m - middle_m) > 1.2:
            room = pyroomacoustics.ShoeBox(sides_m, RATE_HZ, max_order=12, materials=materials)
            room.set_sound_speed(SPEED_MPS)
            room.add_source(emitter_m).add_microphone_array(array_m.T).compute_rir()
            responses = [np.pad(one, (200, 6000))[:6000] for (one,) in room.rir]
            samples = signal.lfilter(*loudspeaker, responses).T
            samples = samples / abs(samples).max() / 2 + rng.normal(0, 3e-4, samples.shape)
            pings.append((samples, emitter_m + rng.normal(0, 0.01, 3)))
    found = mapped(folder, array_m + rng.normal(0, 0.01, 3), pings, RATE_HZ)
    return judged(found, sides_m, array_m)


def measured_room(folder: Path, rng: np.random.Generator | None = None) -> tuple[Floats, int]:
    """Given `rng`, the site is misstated by about 1 mm and 1 m/s, which should change nothing."""
    stated_m = array_m = np.array([node["position_m"] for node in read_nodes(ROOM / "nodes.csv")])
    speed_mps = SPEED_MPS
    if rng:
        stated_m, speed_mps = rng.normal(array_m, 0.001), rng.normal(speed_mps, 1)
    listed = read_pings(ROOM / "pings.csv")
    pings = [(soundfile.read(file)[0], emitter_m) for file, emitter_m in listed]
    found = mapped(folder, stated_m, pings, soundfile.info(listed[0][0]).samplerate, speed_mps)
    return judged(found, ROOM_SIDES_M, array_m)


def report(name: str, trials: list[tuple[Floats, int]]) -> None:
    off_m, false = map(np.array, zip(*trials, strict=True))
    found = off_m < WITHIN_M
    print(
        f"{name}: each wall is found in {found.mean(axis=0).round(2)} of {len(trials)} trials, "
        f"{found.sum(axis=1).mean():.2f} in all; {false.mean():.2f} false, {false.max()} at most"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=900_000)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # the scores show what was left out
    seeds, rng = range(options.seed, options.seed + options.scenes), np.random.default_rng
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for count in (6, 1):
            trials = [simulated_room(folder, rng(seed), count) for seed in seeds]
            report(f"Simulated rooms, {count} ping(s)", trials)
        if ROOM.is_dir():
            off_m, false = measured_room(folder)
            print(f"The measured room's walls are off by {off_m.round(3)} m, with {false} false")
            report("It, misstated", [measured_room(folder, rng(seed)) for seed in seeds])


if __name__ == "__main__":
    main()
