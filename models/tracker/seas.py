"""Many seas that a site might turn out to have, tabulated so that tracks through them are cheap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.core.frames import OCTAVES
from hydrofix.core.site import Site
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.channel import Channel, Water
from hydrofix.sim_bridge.vessel import Signature

RANGES = 64
MOMENTS_S = range(0, 121, 15)
"""Closer than the sea's memory, or interpolation would teach the model that fading is mild."""
DEPTH_SPREAD = 0.25
"""The water's depth varies by this share either way, as with a tide."""


@dataclass(frozen=True)
class Seas:
    """What each node receives from a vessel of 0 dB."""

    ranges_m: Floats
    gains_db: Floats
    """Shaped (seas, nodes, moments, ranges, 7 bands)."""

    @classmethod
    def draw(
        cls,
        site: Site,
        farthest_m: float,
        count: int,
        rng: np.random.Generator,
        report: Callable[[int], None],
    ) -> Self:
        nominal = Water.of(site, site.sea)
        # Even steps close to a node, and even ratios beyond.
        near_m = min(nominal.depth_m, farthest_m / 50)
        ranges_m = near_m * np.sinh(np.linspace(0, np.arcsinh(farthest_m / near_m), RANGES))
        grid_m = np.repeat(ranges_m[:, None], len(site.nodes), axis=1)
        bands = BandModel(site.band_hz)
        shape = count, len(site.nodes), len(MOMENTS_S), RANGES, 1 + OCTAVES
        gains_db = np.empty(shape, np.float32)
        for done, sea_db in enumerate(gains_db, start=1):
            channel, signature = _vary_channel(site, nominal, rng), Signature.draw(rng)
            powers = np.array([bands.received(channel, signature, grid_m, t) for t in MOMENTS_S])
            sea_db[:] = 10 * np.log10(powers.transpose(2, 0, 1, 3) + 1e-30)
            report(done)
        return cls(ranges_m, gains_db)

    def split(self, *at: int) -> list[Self]:
        return [replace(self, gains_db=part) for part in np.split(self.gains_db, at)]

    def gain_db(self, sea: int, link: Integers, moment: Floats, range_m: Floats) -> Floats:
        """Interpolate for links (nodes,) at moments and ranges (steps, nodes): (steps, nodes, 7).

        A moment runs from 0 to 1 over the tabulated time.
        """
        along = np.interp(range_m, self.ranges_m, np.linspace(0, RANGES - 1.001, RANGES))
        when = moment * (len(MOMENTS_S) - 1.001)
        cell = (link * len(MOMENTS_S) + when.astype(int)) * RANGES + along.astype(int)
        rows = self.gains_db[sea].reshape(-1, self.gains_db.shape[-1])
        farther, later = ((part % 1).astype(np.float32)[..., None] for part in (along, when))

        def at_range(first: Floats) -> Floats:
            near = rows.take(first, axis=0)
            return np.asarray(near + farther * (rows.take(first + 1, axis=0) - near))

        early = at_range(cell)
        return np.asarray(early + later * (at_range(cell + RANGES) - early))


def _vary_channel(site: Site, nominal: Water, rng: np.random.Generator) -> Channel:
    medium = nominal.medium
    # Most seas lie near the survey; some have a very different bottom.
    bottom_speed_mps = medium.bottom_speed_mps * rng.uniform(0.9, 1.15)
    if rng.random() < 0.2:
        bottom_speed_mps = medium.sound_speed_mps * rng.uniform(0.8, 1.2)
    water = Water(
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
    stretch = water.depth_m / nominal.depth_m
    receiver_depths_m = -site.positions_m[:, 2] * stretch
    receiver_depths_m *= 1 + rng.normal(0, 0.03 * rng.random(), len(receiver_depths_m))
    source_depth_m = site.target.depth_m * 2 ** rng.triangular(-1, 0, 1)
    return Channel(water, min(source_depth_m, 0.95 * water.depth_m), receiver_depths_m, rng)
