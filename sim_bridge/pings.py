"""The bridge as the site's projector."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np

from hydrofix.core import sockets
from hydrofix.core.arrays import Floats, Samples
from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.feed import subscribe_to_feed
from hydrofix.core.site import Sea, Site, Wall
from hydrofix.core.times import parse_time
from hydrofix.core.waveform import waveform
from hydrofix.sim_bridge.rays import Medium
from hydrofix.sim_bridge.walls import arrivals, echo_paths_m

BOUNCES = 3
REFLECTION = 0.6
PING_TOPIC = b'{"type": "ping",'


class Pings:
    """In plan view: the direct path and the walls' echoes, with no surface or bottom."""

    def __init__(self, site: Site, sea: Sea, rate_hz: int) -> None:
        ping, sound = site.required_ping, waveform(site, rate_hz)
        emitter_m = np.array(ping.emitter_m)
        planes = [plane_of(wall, np.vstack([emitter_m, site.positions_m])) for wall in sea.walls]
        paths_m, bounces = echo_paths_m(emitter_m, site.positions_m, planes, BOUNCES)
        heard = paths_m <= paths_m[0].max() + 6 * ping.max_range_m
        paths_m = np.where(heard, np.maximum(paths_m, 1e-3), 1)
        loss = Medium(spreading=sea.spreading).path_gain(
            np.maximum(paths_m, 1), np.mean(ping.band_hz)
        )
        gains = (
            np.sqrt(2) * 10 ** (ping.level_db / 20) * REFLECTION ** bounces[:, None] * loss * heard
        )
        delays = paths_m / site.sound_speed_mps * rate_hz
        self._pressure = arrivals(sound, delays, gains, int(delays.max()) + len(sound) + 32).T
        self.starts: deque[int] = deque()
        """The sample at which each ping leaves, in order."""

    def add_to(self, pressure: Samples, first: int) -> None:
        """Into a stretch (nodes, samples), in µPa, that begins at a given sample."""
        while self.starts and self.starts[0] + self._pressure.shape[1] <= first:
            self.starts.popleft()
        for start in self.starts:
            if start >= first + pressure.shape[1]:
                break
            stretch = pressure[:, max(start - first, 0) :]
            part = self._pressure[:, max(first - start, 0) :][:, : stretch.shape[1]]
            stretch[:, : part.shape[1]] += part


def plane_of(wall: Wall, instruments_m: Floats) -> tuple[Floats, float]:
    """With its normal pointing away from the instruments."""
    azimuth_rad = np.radians(wall.theta_deg)
    normal = np.array([np.cos(azimuth_rad), np.sin(azimuth_rad), 0])
    sides = np.sign(wall.range_m - instruments_m @ normal)
    if abs(sides.sum()) < len(sides):
        raise UserError(
            f"The wall at {wall.range_m:g} m towards {wall.theta_deg:g}° runs between the "
            "instruments. Mend walls under [sea]."
        )
    return sides[0] * normal, sides[0] * wall.range_m


def as_projector(
    site: Site, ping: Callable[[float], None], blocks: Iterable[Block]
) -> Iterator[Block]:
    """Pass on a live run's blocks, and sound each ping that the fusion center's feed announces."""
    if site.ping is None:
        yield from blocks
        return
    with subscribe_to_feed(site, PING_TOPIC) as feed:
        for block in blocks:
            for data, *_ in sockets.waiting(feed):
                with suppress(ValueError, KeyError):
                    if abs(ahead_s := parse_time(json.loads(data)["time"]) - block.end_s) < 5:
                        ping(ahead_s)
            yield block
