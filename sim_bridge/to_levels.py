"""A simulation as the levels that its nodes would pool, thirty times as fast as by way of audio."""

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.frames import BIN_HZ
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.renderer import Simulation


def simulated_levels_db(simulation: Simulation, ends_s: Floats, rng: np.random.Generator) -> Floats:
    """For the steps that end at these times: (steps, nodes, 7). Sources must be built-in ones."""
    site = simulation.site
    bands, powers = BandModel(site.band_hz), []
    for time_s in ends_s - site.tracker.step_s / 2:
        power = bands.noise(simulation.noise_density(time_s, bands.frequency_hz))
        for voyage in simulation.voyages:
            if voyage.onset_s < time_s <= voyage.passage.end_s:
                power += bands.received(
                    voyage.response(time_s, BIN_HZ, bands.bins), voyage.signature
                )
        powers.append(power)
    levels_db = 10 * np.log10(powers) + bands.pooling_bias_db() + simulation.gain_errors_db[:, None]
    levels_db += rng.normal(0, bands.scatter_db(site.tracker.step_frames), levels_db.shape)
    return np.asarray(levels_db, np.float32)
