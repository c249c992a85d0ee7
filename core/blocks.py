"""The one kind of audio that every source yields: a card, a file or the bridge."""

from dataclasses import dataclass

from hydrofix.core.arrays import Samples

MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 768_000


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive samples, shaped (samples, channels), with full scale at 1.

    A block that does not start where the last one ended follows a gap.
    """

    start_s: float
    """Unix time of the first sample."""
    rate_hz: int
    """The nominal sample rate."""
    samples: Samples
    drift: float = 0.0
    """How much faster than nominal the sample clock runs: 1e-4 is 100 ppm."""

    @property
    def true_rate_hz(self) -> float:
        return self.rate_hz * (1 + self.drift)

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.true_rate_hz

    def by_channel(self) -> list[Block]:
        return [
            Block(self.start_s, self.rate_hz, channel[:, None], self.drift)
            for channel in self.samples.T
        ]
