"""Measuring which channel of a card reaches each real node, how loudly, and how late.

A burst on all channels marks the time, and then each sounds alone. The nodes' own features are the
measurement, so nothing is needed at their end.
"""

import math
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import MissingHardwareError
from hydrofix.core.frames import BIN_HZ, FRAME_S, FRAMES_PER_SECOND, Flag
from hydrofix.core.site import Site
from hydrofix.fusion_center.archive import database_path, stored_records
from hydrofix.fusion_center.meter import Reading
from hydrofix.sim_bridge.to_card import Player, Wire

BURST_S, SLOT_S = 0.4, 0.56
AMPLITUDE = 0.05
LONGEST_LATENCY_S = 2.0
CLEAR_DB = 15
"""How far a node's own burst must stand above the silence, and above any other channel's."""


class Wiring(NamedTuple):
    wire: Wire
    latency_s: float
    """From handing a sample to the card until the node stamps it, to about 20 ms."""

    def __str__(self) -> str:
        return (
            f"Channel {self.wire.channel + 1} reaches it {1000 * self.latency_s:.0f} ms later, "
            f"and is turned by {20 * math.log10(self.wire.gain):+.1f} dB to match its calibration."
        )


def measure_wiring(
    site: Site, player: Player, node_ids: Collection[str], wait: Callable[[float], None]
) -> dict[str, Wiring]:
    """`wait` passes so many seconds, while the fusion center stores what the nodes hear."""
    rate_hz, (low_hz, high_hz) = player.rate_hz, site.band_hz
    tone_hz = BIN_HZ * round(math.sqrt(low_hz * min(high_hz, 0.4 * rate_hz)) / BIN_HZ)
    time_s = np.arange(round(BURST_S * rate_hz)) / rate_hz
    burst = (AMPLITUDE * np.sin(2 * np.pi * tone_hz * time_s)).astype(np.float32)
    first, handed_s = player.written + round(SLOT_S * rate_hz), time.time() + SLOT_S
    for channel in range(player.channels):
        for slot in (0, 1 + channel):
            player.put(channel, first + round(slot * SLOT_S * rate_hz), burst)
    length_s = (player.channels + 1) * SLOT_S + LONGEST_LATENCY_S
    wait(SLOT_S + length_s)

    since_s = math.floor(handed_s - SLOT_S)
    records = stored_records(
        database_path(site, simulated=False), list(node_ids), since_s, math.ceil(length_s) + 2
    )
    levels_db = np.nan_to_num(Reading.of(records.reshape(len(records), -1, 1)).level_db, nan=-300)
    wirings: dict[str, Wiring] = {}
    for row, node_id in enumerate(node_ids):
        marked_s, channel, level_db = _find_bursts(node_id, levels_db[row], player.channels)
        if twin := next((n for n, one in wirings.items() if one.wire.channel == channel), None):
            raise MissingHardwareError(f"Channel {channel + 1} reaches both {twin} and {node_id}.")
        if (records[row]["flags"] & Flag.CLIPPED.value).any():
            raise MissingHardwareError(f"The card's test tone clips at {node_id}. Turn it down.")
        played_db = site.full_scale_db(node_id) + 20 * math.log10(AMPLITUDE / math.sqrt(2))
        gain, heard_s = 10 ** ((played_db - level_db) / 20), since_s + marked_s
        wire = Wire(channel, gain, heard_s - first / rate_hz)
        wirings[node_id] = Wiring(wire, heard_s - handed_s)
    return wirings


def _find_bursts(node_id: str, levels_db: Floats, channels: int) -> tuple[float, int, float]:
    """When the first began, and the channel and level of the node's own."""
    burst_frames = round(BURST_S / FRAME_S)
    loud_db = np.sort(levels_db)[-burst_frames]
    if loud_db < np.percentile(levels_db, 30) + CLEAR_DB:
        raise MissingHardwareError(
            f"None of the card's first {channels} channels reaches {node_id}. Check the cable, and "
            "that the node records from its card, or give more --channels."
        )
    onset = int((levels_db > loud_db - 6).argmax())
    frames = np.arange(max(onset - 1, 0), onset + burst_frames + 2).clip(0, len(levels_db) - 1)
    # The burst's centre of energy times it more finely than a frame.
    centre = np.average(frames, weights=10 ** (levels_db[frames] / 10))
    marked_s = FRAME_S * (centre + 0.5) - BURST_S / 2
    middles_s = marked_s + SLOT_S * np.arange(1, channels + 1) + BURST_S / 2
    middles = (middles_s * FRAMES_PER_SECOND).astype(int)[:, None] + np.arange(-2, 3)
    slots_db = np.median(levels_db.take(middles, mode="clip"), axis=1)
    channel = int(slots_db.argmax())
    if (np.delete(slots_db, channel) > slots_db[channel] - CLEAR_DB).any():
        raise MissingHardwareError(
            f"Several channels of the card reach {node_id}. Check its mixer."
        )
    return float(marked_s), channel, float(slots_db[channel])
