"""Walls of 2-D rooms from pyroomacoustics, so that our simulator is not the only judge."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyroomacoustics

import hydrofix
from hydrofix.core.arrays import Floats
from hydrofix.core.waveform import waveform

RATE_HZ, SPEED_MPS, LAG_SAMPLES = 192_000, 1500, 40
WAVEFORMS = (
    'waveform = "pulse"\nband_hz = [22300, 37700]',
    'waveform = "chirp"\nband_hz = [10000, 20000]',
)


def draw_corners_m(rng: np.random.Generator) -> Floats:
    """Anticlockwise, 6 to 12 m a side. Half are rectangles."""
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners_m = square * rng.uniform(3, 6, 2) + rng.integers(2) * rng.uniform(-0.8, 0.8, (4, 2))
    return corners_m + rng.uniform(-8, 8, 2)


def record(
    folder: Path, rng: np.random.Generator, order: int, snr_db: float
) -> tuple[hydrofix.Site, Floats, Floats]:
    """A site, one ping on 6 to 16 receivers, and each true wall's normal and range (walls, 3)."""
    corners_m = draw_corners_m(rng)
    middle_m, half_m = corners_m.mean(axis=0), np.ptp(corners_m, axis=0) / 2 - 1.7
    emitter_m, *receivers_m = middle_m + rng.uniform(-1, 1, (rng.integers(7, 18), 2)) * half_m
    lines = ["[ping]", f"emitter_m = {[*emitter_m.tolist(), 0]}", rng.choice(WAVEFORMS)]
    if rng.integers(2):
        lines.append(f"emit_time_s = {LAG_SAMPLES / RATE_HZ}")
    for number, place_m in enumerate(receivers_m):
        lines += ["[[node]]", f'id = "h{number}"', f"position_m = {[*place_m.tolist(), 0]}"]
    (folder / "site.toml").write_text("\n".join(lines))
    site = hydrofix.load_site(folder)

    material = pyroomacoustics.Material(rng.uniform(0.2, 0.6))
    room = pyroomacoustics.Room.from_corners(
        corners_m.T, fs=RATE_HZ, max_order=order, materials=material
    )
    room.set_sound_speed(SPEED_MPS)
    sound = waveform(site, RATE_HZ)
    room.add_source(emitter_m, signal=np.pad(sound, (0, RATE_HZ // 40)))
    room.add_microphone_array(np.transpose(receivers_m))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of 2-D rooms
        room.simulate()
    clean = room.mic_array.signals.T
    deviation = np.sqrt((sound**2).sum() / 10**2 / 2 / 10 ** (snr_db / 10))

    edges_m = np.roll(corners_m, -1, axis=0) - corners_m
    normals = edges_m[:, ::-1] * (1, -1) / np.linalg.norm(edges_m, axis=1, keepdims=True)
    walls = np.c_[normals, (normals * corners_m).sum(axis=1)]
    return site, clean + deviation * rng.standard_normal(clean.shape), walls


def misses_m(site: hydrofix.Site, found: list[hydrofix.Boundary], walls: Floats) -> Floats:
    """(found, true): as seen from the array, and infinite beyond 3°."""
    middle_m = np.append(site.positions_m.mean(axis=0)[:2], -1)
    planes = np.reshape([(*one.normal[:2], one.range_m) for one in found], (-1, 3))
    planes *= -np.sign(planes @ middle_m)[:, None]
    aligned = planes[:, :2] @ walls[:, :2].T > np.cos(np.radians(3))
    return np.where(aligned, abs((planes @ middle_m)[:, None] - walls @ middle_m), np.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=100)
    parser.add_argument("--seed", type=int, default=900)
    options = parser.parse_args()
    print("| Echo order | SNR at 10 m | Walls within 5 cm and 3° | Median error | False walls |")
    with tempfile.TemporaryDirectory() as folder:
        for order, snr_db in [(1, 15), (1, 40), (3, 15), (3, 40)]:
            rng, errors_m, false = np.random.default_rng([options.seed, order, snr_db]), [], []
            for _ in range(options.rooms):
                site, samples, walls = record(Path(folder), rng, order, snr_db)
                miss_m = misses_m(site, hydrofix.find_boundaries(site, samples, RATE_HZ), walls)
                errors_m += miss_m.min(axis=0, initial=np.inf).tolist()
                false += (miss_m.min(axis=1) > 0.05).tolist()
            print(
                f"| {order} | {snr_db} dB | {np.mean(np.less(errors_m, 0.05)):.1%} "
                f"| {1000 * np.median(errors_m):.1f} mm | {np.mean(false):.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
