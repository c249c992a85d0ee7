"""Playing a simulation through a sound card, with a channel for each node."""

import logging
import time
from collections.abc import Iterator

import numpy as np

from hydrofix.core.errors import UserError
from hydrofix.core.sound_card import find_device, portaudio
from hydrofix.sim_bridge.renderer import Position, Simulation

log = logging.getLogger(__name__)

BUFFER_S = 0.4
"""Deep, because a dropout would be heard by every node, and a delay harms nothing."""


def play_to_card(simulation: Simulation, name: str) -> Iterator[tuple[float, Position | None]]:
    """Yields the time at which each block will have sounded, and the truth then."""
    sounddevice, channels = portaudio(), len(simulation.site.nodes)
    device = find_device(name, "output", channels)
    try:
        with sounddevice.OutputStream(
            simulation.rate_hz,
            device=device["index"],
            channels=channels,
            dtype="float32",
            latency=BUFFER_S,
            dither_off=True,
        ) as stream:
            log.info("Playing %d channels through %r.", channels, device["name"])
            for block in simulation.blocks(0):
                if stream.write(np.ascontiguousarray(block.samples)):
                    log.warning("The card ran dry %.1f s in, and played a gap.", block.start_s)
                yield time.time() + stream.latency, simulation.truth_m(block.end_s)
    except sounddevice.PortAudioError as error:
        raise UserError(
            f"Cannot play {channels} channels at {simulation.rate_hz} Hz through "
            f"{device['name']!r}: {error}. Check the card, or try another --rate."
        ) from None
