"""Many seas that a site might turn out to have, tabulated so that tracks through them are cheap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hydrofix.core.arrays import Complexes, Floats, Integers
from hydrofix.core.frames import BIN_HZ
from hydrofix.core.site import Site
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.channel import Channel, Water
from hydrofix.sim_bridge.vessel import Signature, Tone

RANGES = 96
LINKS = 5
"""Nodes share links at this many depths at most, so that 64 cost no more than ten."""
MOMENTS_S = range(0, 121, 15)
"""Closer than the sea's memory, or interpolation would teach the model that fading is mild."""
DEPTH_SPREAD = 0.25
"""The water's depth varies by this share either way, as with a tide."""
STATED_EVERY = 3
"""One sea in so many is just as the site describes it."""


class SeaTable(NamedTuple):
    """What links receive from a vessel of 0 dB. Tables open with (links, moments, ranges)."""

    source_depth_m: float
    gains_db: Floats
    """(..., 7 bands)"""
    tone: Complexes
    """(..., 1): the response at the site's tone, less the direct path's travel time."""


@dataclass(frozen=True)
class Seas:
    ranges_m: Floats
    link_depths_m: Floats
    stated: list[SeaTable]
    varied: list[SeaTable]

    @classmethod
    def draw(
        cls,
        site: Site,
        farthest_m: float,
        count: int,
        rng: np.random.Generator,
        report: Callable[[], None],
    ) -> Self:
        nominal = Water.of(site, site.sea)
        # Even steps close to a node, and even ratios beyond. A tone fades faster with range.
        near_m = min(nominal.depth_m, farthest_m / 50)
        cells = RANGES * (1 if site.tone_hz is None else 3)
        ranges_m = near_m * np.sinh(np.linspace(0, np.arcsinh(farthest_m / near_m), cells))
        depths_m = _link_depths_m(-site.positions_m[:, 2])
        grid_m = np.repeat(ranges_m[:, None], len(depths_m), axis=1)
        bands, seas = BandModel(site.band_hz), cls(ranges_m, depths_m, [], [])
        tone_bin = round((site.tone_hz or 0) / BIN_HZ)
        for number in range(count):
            stated = number % STATED_EVERY == 0
            channel = _draw_channel(site, nominal, depths_m, rng, stated)
            signature: Signature | Tone = Signature.draw(rng)
            if site.tone_hz and site.target.source == "tone":
                signature = Tone(site.tone_hz)
            response = np.array(
                [channel.response(grid_m, t, BIN_HZ, bands.bins + 1) for t in MOMENTS_S]
            )
            response = response.transpose(2, 0, 1, 3)
            gains_db = 10 * np.log10(bands.received(response[..., :-1], signature) + 1e-30)
            tone = response[..., tone_bin, None].copy()
            sea = SeaTable(channel.source_depth_m, gains_db.copy(), tone)
            (seas.stated if stated else seas.varied).append(sea)
            report()
        return seas

    def look_up(
        self, table: NDArray[Any], link: Integers, moment: Floats, range_m: Floats
    ) -> NDArray[Any]:
        """Interpolate for links (nodes,) at moments and ranges (steps, nodes).

        A moment runs from 0 to 1 over the tabulated time.
        """
        cells = len(self.ranges_m)
        along = np.interp(range_m, self.ranges_m, np.linspace(0, cells - 1.001, cells))
        when = moment * (len(MOMENTS_S) - 1.001)
        cell = (link * len(MOMENTS_S) + when.astype(int)) * cells + along.astype(int)
        rows = table.reshape(-1, table.shape[-1])
        farther, later = ((part % 1).astype(np.float32)[..., None] for part in (along, when))

        def at_range(first: Integers) -> NDArray[Any]:
            near = rows.take(first, axis=0)
            return np.asarray(near + farther * (rows.take(first + 1, axis=0) - near))

        early = at_range(cell)
        return np.asarray(early + later * (at_range(cell + cells) - early))


def _link_depths_m(node_depths_m: Floats) -> Floats:
    distinct_m = np.unique(node_depths_m)
    if len(distinct_m) <= 2 * LINKS:
        return np.resize(distinct_m, max(len(distinct_m), LINKS))
    return np.quantile(node_depths_m, np.linspace(0, 1, 2 * LINKS))


def _draw_channel(
    site: Site, nominal: Water, depths_m: Floats, rng: np.random.Generator, stated: bool
) -> Channel:
    water, source_depth_m = nominal, site.target.depth_m
    if not stated:
        water = _vary(nominal, rng)
        source_depth_m *= 2 ** rng.triangular(-1, 0, 1)
        survey_errors = rng.normal(0, 0.03 * rng.random(), len(depths_m))
        depths_m = depths_m * (1 + survey_errors) * water.depth_m / nominal.depth_m
    if site.target.depth_range_m:
        source_depth_m = rng.uniform(*site.target.depth_range_m)
    return Channel(water, min(source_depth_m, 0.95 * water.depth_m), depths_m, rng)


def _vary(nominal: Water, rng: np.random.Generator) -> Water:
    medium = nominal.medium
    # Most seas lie near the survey; some have a very different bottom.
    bottom_speed_mps = medium.bottom_speed_mps * rng.uniform(0.9, 1.15)
    if rng.random() < 0.3:
        bottom_speed_mps = medium.sound_speed_mps * rng.uniform(0.8, 1.2)
    return Water(
        medium=replace(
            medium,
            bottom_speed_mps=bottom_speed_mps,
            bottom_density_kgpm3=medium.bottom_density_kgpm3 * rng.uniform(0.8, 1.15),
            spreading=medium.spreading + rng.triangular(-0.3, 0, 0.3),
        ),
        depth_m=nominal.depth_m * (1 + rng.triangular(-DEPTH_SPREAD, 0, DEPTH_SPREAD)),
        theta=min(1.0, nominal.theta * rng.triangular(0, 1, 2)),
        steady_share=rng.uniform(0, 0.9),
        intra_paths=int(rng.choice([3, 10, 20])),
    )
