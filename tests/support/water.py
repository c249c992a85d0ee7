"""Run as a program, this is the tank between two null sinks: the projector's, and the card's."""

import sys

import numpy as np
import sounddevice
from scipy.signal import fftconvolve

from hydrofix import load_site
from hydrofix.core.mirrors import echo_paths_m
from hydrofix.sim_bridge.pings import plane_of

RATE_HZ, BLOCK, TAPS = 48_000, 1920, 1200


def main(site):
    emitter_m = np.array(site.ping.emitter_m)
    planes = [plane_of(wall, emitter_m[None]) for wall in site.sea.walls]
    paths_m, _ = echo_paths_m(emitter_m, site.positions_m, planes, bounces=1)
    lags = np.arange(TAPS)[:, None, None] - paths_m / site.sound_speed_mps * RATE_HZ
    response = (np.sinc(lags) / paths_m).sum(axis=1)
    heard, rng = np.zeros((BLOCK + TAPS - 1, 1)), np.random.default_rng(0)

    def carry(played, recorded, *_):
        heard[:] = np.vstack([heard[BLOCK:], played])
        recorded[:] = fftconvolve(heard, response, "valid", 0) + rng.normal(0, 1e-3, recorded.shape)

    with sounddevice.Stream(RATE_HZ, BLOCK, "pulse", (1, 10), latency=0.1, callback=carry):
        sys.stdin.read()


if __name__ == "__main__":
    main(load_site(sys.argv[1]))
