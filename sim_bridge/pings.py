"""The bridge as the site's projector."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from hydrofix.core import sockets
from hydrofix.core.arrays import Floats, Samples
from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.feed import subscribe_to_feed
from hydrofix.core.mirrors import echo_paths_m
from hydrofix.core.site import Sea, Site, Wall
from hydrofix.core.times import parse_time
from hydrofix.core.waveform import waveform
from hydrofix.sim_bridge.rays import Medium
from hydrofix.sim_bridge.walls import arrivals

BOUNCES = 3
WALL_REFLECTION = 0.6
LEVEL_REFLECTIONS = [-0.8, 0.4]
"""Of the surface and the bottom."""
PING_TOPIC = b'{"type": "ping",'


class Pings:
    """The direct path, and the echoes of the walls, the surface and the bottom."""

    def __init__(self, site: Site, sea: Sea, rate_hz: int) -> None:
        self._site, self._sea, self._rate_hz = site, sea, rate_hz
        self._sounding: deque[tuple[int, Floats]] = deque()
        self._heard = lru_cache(maxsize=1)(self._pressure)

    def start(self, first: int, emitter_m: Sequence[float] | None = None) -> None:
        """Sound one at this sample, after any before it. Raises UserError."""
        self._sounding.append(
            (first, self._heard(tuple(emitter_m or self._site.required_emitter_m)))
        )

    def add_to(self, pressure: Samples, first: int) -> None:
        """Into a stretch (nodes, samples), in µPa, that begins at a given sample."""
        while self._sounding and self._sounding[0][0] + self._sounding[0][1].shape[1] <= first:
            self._sounding.popleft()
        for start, heard in self._sounding:
            if start >= first + pressure.shape[1]:
                break
            stretch = pressure[:, max(start - first, 0) :]
            part = heard[:, max(first - start, 0) :][:, : stretch.shape[1]]
            stretch[:, : part.shape[1]] += part

    def _pressure(self, emitter_m: tuple[float, ...]) -> Floats:
        site, sea, ping = self._site, self._sea, self._site.required_ping
        sound, instruments_m = (
            waveform(site, self._rate_hz),
            np.vstack([emitter_m, site.positions_m]),
        )
        walls, reflections = sea.walls, [WALL_REFLECTION] * len(sea.walls)
        if ((-sea.depth_m < instruments_m[:, 2]) & (instruments_m[:, 2] < 0)).all():
            walls, reflections = walls + sea.surface_and_bottom, reflections + LEVEL_REFLECTIONS
        planes = [plane_of(wall, instruments_m) for wall in walls]
        paths_m, counts = echo_paths_m(instruments_m[0], site.positions_m, planes, BOUNCES)
        heard = paths_m <= paths_m[0].max() + 3 * ping.max_range_m
        paths_m = np.where(heard, np.maximum(paths_m, 1e-3), 1)
        loss = Medium(spreading=sea.spreading).path_gain(
            np.maximum(paths_m, 1), np.mean(ping.band_hz)
        )
        kept = (np.array(reflections) ** counts).prod(axis=1, keepdims=True)
        gains = np.sqrt(2) * 10 ** (ping.level_db / 20) * kept * loss * heard
        delays, audible = paths_m / site.sound_speed_mps * self._rate_hz, heard.any(axis=1)
        return arrivals(
            sound, delays[audible], gains[audible], int(delays.max()) + len(sound) + 32
        ).T


def plane_of(wall: Wall, instruments_m: Floats) -> tuple[Floats, float]:
    """With its normal pointing away from the instruments."""
    sides = np.sign(wall.range_m - instruments_m @ wall.normal)
    if abs(sides.sum()) < len(sides):
        raise UserError(
            f"The wall at {wall.range_m:g} m towards {wall.theta_deg:g}° runs between the "
            "instruments. Mend walls under [sea]."
        )
    return sides[0] * wall.normal, sides[0] * wall.range_m


def as_projector(
    site: Site, ping: Callable[[float, Sequence[float] | None], None], blocks: Iterable[Block]
) -> Iterator[Block]:
    """Pass on a live run's blocks, and sound each ping that the fusion center's feed announces."""
    if site.ping is None:
        yield from blocks
        return
    with subscribe_to_feed(site, PING_TOPIC) as feed:
        for block in blocks:
            for data, *_ in sockets.waiting(feed):
                with suppress(ValueError, KeyError):
                    news = json.loads(data)
                    if abs(ahead_s := parse_time(news["time"]) - block.end_s) < 5:
                        ping(ahead_s, news.get("emitter_m"))
            yield block
