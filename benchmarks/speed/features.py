"""A frame's features, beside Acoular's block power spectrum and a bare FFT."""

import acoular  # before numpy, as it asks
import numpy as np
import scipy.fft

from hydrofix.core.blocks import Block
from hydrofix.core.framer import Framer
from hydrofix.core.frames import FRAME_S
from timing import race, row

FRAMES = 1500


def compare(rate_hz: int, batch: int) -> None:
    length = round(rate_hz * FRAME_S)
    samples = np.random.default_rng(0).normal(0, 0.1, (FRAMES * length, 1)).astype(np.float32)
    parts = np.split(samples, FRAMES // batch)
    blocks = [Block(n * batch * FRAME_S, rate_hz, part) for n, part in enumerate(parts)]
    source = acoular.TimeSamples(data=samples, sample_freq=rate_hz)
    spectra = acoular.RFFT(source=source, block_size=length, window="Hanning")
    spectra.precision = "complex64"
    powers = acoular.AutoPowerSpectra(source=spectra, precision="float32")

    def ours() -> None:
        framer = Framer(full_scale_db=0)
        assert sum(len(framer.push(block).records) for block in blocks) == FRAMES

    def bare(parts: list[np.ndarray]) -> None:
        for part in parts:
            scipy.fft.rfft(part.reshape(-1, length))

    singles = np.split(samples, FRAMES)
    taken_s = race(
        {
            "hydrofix": ours,
            "Acoular": lambda: sum(map(len, powers.result(batch))),
            "singly": lambda: bare(singles),
            "batched": lambda: bare(parts),
        }
    )
    row(rate_hz, batch, *(f"{1e6 * one / FRAMES:.1f} µs" for one in taken_s.values()))


if __name__ == "__main__":
    row("Hz", "Frames at a time", "hydrofix", "Acoular", "FFT of each frame", "FFT of the batch")
    for rate_hz, batch in [(48_000, 1), (48_000, 5), (48_000, 250), (480_000, 25)]:
        compare(rate_hz, batch)
