"""The peak memory of `track` and `levels` on an hour of recordings, and on a day of them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from hydrofix.core.new_site import create_site

RATE_HZ, FILE_MINUTES = 4000, 10
NODES = ("h1", "h3", "h9")


def peak_mb(*arguments: object) -> float:
    command = [sys.executable, "-P", "-m", "hydrofix", *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        site = create_site(folder := Path(name))
        with soundfile.SoundFile(
            sample := folder / "sample.wav", "w", RATE_HZ, 1, "PCM_24"
        ) as file:
            for minute in range(FILE_MINUTES):
                file.write(np.random.default_rng(minute).normal(0, 1e-4, 60 * RATE_HZ))
        for hours in (1, 24):
            for node_id in NODES:
                (audio := folder / str(hours) / node_id).mkdir(parents=True)
                for minute in range(0, 60 * hours, FILE_MINUTES):
                    stamp = f"20270102T{minute // 60:02}{minute % 60:02}00Z"
                    (audio / f"{stamp}.wav").hardlink_to(sample)
            track_mb, levels_mb = (
                peak_mb("track", site.folder, audio.parent),
                peak_mb("levels", audio),
            )
            print(f"{hours} h: track {track_mb:.0f} MB, levels {levels_mb:.0f} MB")


if __name__ == "__main__":
    main()
