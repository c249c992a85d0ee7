"""Signals, frames and simulations to test with."""

import numpy as np

from hydrofix.core.blocks import Block
from hydrofix.core.framer import Framer
from hydrofix.core.frames import RECORD, Flag, Frames
from hydrofix.fusion_center.tracking.steps import Steps
from hydrofix.fusion_center.tracking.tracker import Tracker
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_levels import simulated_levels_db

START_S = 1_798_884_000
"""2027-01-02T10:00:00Z"""
FIRST_FRAME = 25 * START_S


def sine(frequency_hz, rate_hz, duration_s=1.0, rms=0.1, phase_rad=0.0):
    time_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    return np.sqrt(2) * rms * np.cos(2 * np.pi * frequency_hz * time_s + phase_rad)


def block(samples, rate_hz, start_s=START_S, drift=0.0):
    return Block(start_s, rate_hz, np.asarray(samples, np.float32)[:, None], drift)


def frames(first, count, level_db=100, flags=Flag.PRESENT):
    records = np.zeros(count, RECORD)
    records["flags"], records["level"] = flags, np.multiply(level_db, 100)
    records["octaves"] = 110
    return Frames(first, records)


def simulation(site, seed=0, rate_hz=16_000, **keys):
    return Simulation(site, Scenario.model_validate({"rate_hz": rate_hz, **keys}), seed)


def audio_of(simulated):
    """(samples, nodes)"""
    return np.concatenate([part.samples for part in simulated.blocks(0)])


def levels_of(site, audio, rate_hz=16_000):
    """(steps, nodes, 7), as nodes and the fusion center would measure them."""
    steps = Steps(site)
    for node, node_id in enumerate(site.node_ids):
        steps.add(node, Framer.for_node(site, node_id).push(block(audio[:, node], rate_hz, 0)))
    return np.array([steps.close(step)[1] for step in range(len(audio) // rate_hz)])


def direct_levels(simulated, duration_s):
    """As `levels_of`, with no audio in between."""
    ends_s = np.arange(1.0, duration_s + 1)
    return simulated_levels_db(simulated, ends_s, np.random.default_rng(0))


def fixes_of(site, levels_db):
    tracker = Tracker(site)
    return [tracker.step(time_s, step) for time_s, step in enumerate(levels_db, start=1)]
