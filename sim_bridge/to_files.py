"""Rendering a simulation to a WAV file for each node, and a table of the truth."""

import csv
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile

from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAMES_PER_SECOND
from hydrofix.core.times import format_time
from hydrofix.sim_bridge.renderer import Simulation

TRUTH_FILE = "truth.csv"
TRUTH_EVERY_S = 0.2
FILE_S = 1800
"""Even at the highest rate, this stays within the 4 GB that a WAV file can hold."""


def render_to_files(
    simulation: Simulation, folder: Path, start_s: int, report: Callable[[float], None]
) -> None:
    """Reports the seconds rendered so far. The simulation must have a duration."""
    if (folder / TRUTH_FILE).exists() or any(folder.glob("*.wav")):
        raise UserError(f"{folder} already holds recordings or truth. Render to another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    simulation.ping_on_schedule()
    rendered_s = 0.0
    try:
        for rendered_s in _write_audio(simulation, folder, start_s):
            report(rendered_s)
    finally:  # an interrupted render is a shorter one
        _write_truth(simulation, folder / TRUTH_FILE, start_s, rendered_s)


def _write_truth(simulation: Simulation, path: Path, start_s: int, duration_s: float) -> None:
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["time", "x", "y", "z"])
        for row in range(int(duration_s / TRUTH_EVERY_S + 1e-6) + 1):
            vessels_m = simulation.vessels_m(row * TRUTH_EVERY_S)
            for cells in [[f"{metres:.3f}" for metres in place] for place in vessels_m] or [
                [""] * 3
            ]:
                table.writerow([format_time(start_s + row * TRUTH_EVERY_S), *cells])


def _write_audio(simulation: Simulation, folder: Path, start_s: int) -> Iterator[float]:
    seconds = simulation.blocks(0, frames=FRAMES_PER_SECOND)
    for part, blocks in itertools.groupby(seconds, lambda block: block.start_s // FILE_S):
        stamp = datetime.fromtimestamp(start_s + part * FILE_S, UTC).strftime("%Y%m%dT%H%M%SZ")
        try:
            with ExitStack() as stack:
                files = [
                    stack.enter_context(
                        soundfile.SoundFile(
                            folder / f"{node_id}_{stamp}.wav", "w", simulation.rate_hz, 1, "PCM_24"
                        )
                    )
                    for node_id in simulation.site.node_ids
                ]
                for block in blocks:
                    for sound, channel in zip(files, block.samples.T, strict=True):
                        sound.write(np.ascontiguousarray(channel))
                    yield block.end_s
        except soundfile.LibsndfileError as error:
            raise UserError(f"Cannot write in {folder}: {error} Check for free space.") from None
