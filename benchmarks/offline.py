"""Work on files, by command and from Python, beside the least that any program must do."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scipy.fft
import soundfile

import hydrofix
from hydrofix.core.new_site import create_site

FRAME = 1920


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    def once() -> float:
        began_s = time.perf_counter()
        work()
        return time.perf_counter() - began_s

    return min(once() for _ in range(repeats))


def command(*arguments: object, output: Path = Path(os.devnull)) -> None:
    with output.open("w") as file:
        program = [sys.executable, "-m", "hydrofix", *map(str, arguments)]
        subprocess.run(program, check=True, stdout=file, stderr=subprocess.DEVNULL)


def read_and_transform(paths: list[Path]) -> None:
    for path in paths:
        for samples in soundfile.blocks(path, 50 * FRAME, dtype="float32"):
            scipy.fft.rfft(np.reshape(samples, (-1, FRAME)))


def measure(site: hydrofix.Site, duration_s: int) -> dict[str, float]:
    audio, fixes = site.folder / f"audio-{duration_s}", site.folder / "fixes.jsonl"
    render = ("sim", site.folder, "--render", audio, "--duration", duration_s, "--seed", 0)
    return {
        "`sim --render`": seconds(lambda: command(*render), repeats=1),
        "Reading and FFT alone": seconds(lambda: read_and_transform(list(audio.glob("*.wav")))),
        "`hydrofix.track`": seconds(lambda: list(hydrofix.track(site, audio))),
        "`track`": seconds(lambda: command("track", site.folder, audio, output=fixes)),
        "`levels`": seconds(lambda: command("levels", audio)),
        "`score`": seconds(lambda: command("score", fixes, audio / "truth.csv")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--durations", type=int, nargs="+", default=[60, 600], metavar="S")
    durations_s = parser.parse_args().durations
    with tempfile.TemporaryDirectory() as folder:
        site = create_site(Path(folder))
        columns = [measure(site, duration_s) for duration_s in durations_s]
    print("| Ten nodes at 48 kHz |", *(f"{duration_s} s |" for duration_s in durations_s))
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]:.2f} s |" for column in columns))


if __name__ == "__main__":
    main()
