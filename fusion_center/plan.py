"""What stands still on a chart of the site: nodes, zones, coverage and the projector."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import Contract
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import MAX_RADIUS_M, LocalFrame
from hydrofix.core.site import Site
from hydrofix.core.site_watch import Zone

NOT_ON_THE_GLOBE = (
    "{} needs latitude and longitude, and this site has none. In the site file, set "
    "origin = {{ lat = …, lon = … }} to where [0, 0] lies."
)


@dataclass(frozen=True)
class Plan:
    """Places are metres east and north."""

    name: str
    frame: LocalFrame | None
    nodes_m: dict[str, list[float] | None]
    zones_m: dict[str, Floats]
    coverage_m: list[tuple[float, float]]
    """Empty if the site has no tracker."""
    emitter_m: list[float] | None

    @classmethod
    def of(cls, site: Site, contract: Contract | None) -> Self:
        frame = contract.frame(site) if contract else site.local_frame
        places_m = site.positions_m[:, :2].tolist() if site.placed else [None] * len(site.nodes)
        plan = cls(
            site.name,
            frame,
            dict(zip(site.node_ids, places_m, strict=True)),
            {zone.name: _corners_m(zone, frame) for zone in site.zones},
            contract.coverage_m if contract else [],
            list(site.ping.emitter_m[:2]) if site.ping and site.ping.emitter_m else None,
        )
        for name, corners_m in plan.zones_m.items():
            if (away_m := plan.distance_m(corners_m).max()) > 2 * MAX_RADIUS_M:
                raise UserError(
                    f"{site.file}: a corner of zone {name} is {away_m / 1000:,.0f} km from the "
                    "site. Check it for a typing error, or for lat and lon swapped."
                )
        return plan

    @classmethod
    def with_any_model(cls, site: Site) -> Self:
        """For commands that can do without a tracker."""
        from hydrofix.fusion_center.tracking.model import load_model

        contract = None
        with suppress(UserError):
            contract = load_model(site).contract
        return cls.of(site, contract)

    def distance_m(self, points_m: Floats) -> Floats:
        """Of points (n, 2) from the middle of the site."""
        known_m = [*filter(None, self.nodes_m.values()), *self.coverage_m] or [[0, 0]]
        return np.asarray(np.linalg.norm(points_m - np.mean(known_m, axis=0), axis=1))

    def frame_for(self, purpose: str) -> LocalFrame:
        if self.frame is None:
            raise UserError(NOT_ON_THE_GLOBE.format(purpose))
        return self.frame


def _corners_m(zone: Zone, frame: LocalFrame | None) -> Floats:
    if zone.corners_m:
        return np.array(zone.corners_m)
    if frame is None:
        raise UserError(NOT_ON_THE_GLOBE.format(f"Zone {zone.name}"))
    return frame.to_metres(np.array(zone.corners_lat_lon))
