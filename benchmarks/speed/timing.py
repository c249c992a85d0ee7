"""Timing rivals side by side, and commands with their memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

HYDROFIX = [sys.executable, "-m", "hydrofix"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def seconds(work: Callable[[], object]) -> float:
    began_s = time.perf_counter()
    work()
    return time.perf_counter() - began_s


def race(rivals: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each one's median time. They take turns, so that a busy spell slows them all alike."""
    laps_s = [[seconds(work) for work in rivals.values()] for _ in range(rounds + 1)]
    return dict(zip(rivals, np.median(laps_s[1:], axis=0).tolist(), strict=True))


def command(*arguments: object, output: Path = Path(os.devnull)) -> Cost:
    """Memory is sampled, since the kernel's figure for a child starts at its parent's."""
    program, most_bytes, began_s = [*HYDROFIX, *map(str, arguments)], 0, time.perf_counter()
    with (
        output.open("w") as file,
        psutil.Popen(program, stdout=file, stderr=subprocess.DEVNULL) as process,
    ):
        while process.status() != psutil.STATUS_ZOMBIE:
            most_bytes = max(most_bytes, process.memory_info().rss)
            time.sleep(0.01)
        taken_s = time.perf_counter() - began_s
        assert process.wait() == 0, program
    return Cost(taken_s, most_bytes / 1e6)


@contextmanager
def running(*arguments: object) -> Iterator[psutil.Popen]:
    with psutil.Popen([*HYDROFIX, *map(str, arguments)], **QUIET) as process:
        try:
            yield process
        finally:
            process.terminate()


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
