"""Work on files, by command and from Python, beside the least that any program must do."""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import hydrofix
from hydrofix.core.new_site import create_site
from timing import command, race, row

READ_AND_TRANSFORM = """
import pathlib, scipy.fft, soundfile
for path in pathlib.Path({folder!r}).glob("*.wav"):
    for samples in soundfile.blocks(path, 50 * {frame}, dtype="float32"):
        scipy.fft.rfft(samples.reshape(-1, {frame}))
"""


def measure(site: hydrofix.Site, duration_s: int, rate_hz: int) -> dict[str, object]:
    audio, fixes = site.folder / f"audio-{duration_s}-{rate_hz}", site.folder / "fixes.jsonl"
    sea = "--duration", duration_s, "--rate", rate_hz, "--seed", 0
    rendering = command("sim", site.folder, "--render", audio, *sea)
    bare = READ_AND_TRANSFORM.format(folder=str(audio), frame=rate_hz // 25)
    taken_s = race(
        {
            "Reading and FFT alone, in Python": partial(exec, bare),
            "`hydrofix.track`": lambda: list(hydrofix.track(site, audio)),
            "Reading and FFT alone, as a program": partial(
                subprocess.run, [sys.executable, "-c", bare], check=True
            ),
            "`track`": partial(command, "track", site.folder, audio, output=fixes),
        },
        rounds=5,
    )
    return {name: f"{one_s:.2f} s" for name, one_s in taken_s.items()} | {
        "Its memory": f"{command('track', site.folder, audio).megabytes:.0f} MB",
        "`levels`": command("levels", audio),
        "`score`": command("score", fixes, audio / "truth.csv"),
        "`sim --render`": rendering,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=int, default=60, help="the usual one, in seconds")
    usual_s = parser.parse_args().duration
    sizes = [(usual_s, 48_000), (10 * usual_s, 48_000), (usual_s, 192_000)]
    with tempfile.TemporaryDirectory() as folder:
        site = create_site(Path(folder))
        columns = [measure(site, *size) for size in sizes]
    row("Ten nodes", *(f"{duration_s} s at {rate_hz // 1000} kHz" for duration_s, rate_hz in sizes))
    for name in columns[0]:
        row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
