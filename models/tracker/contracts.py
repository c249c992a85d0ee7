"""What a tracker may promise, once it has learnt from the simulator or from a survey."""

import logging
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import LONGEST_PAUSE_S, MIN_NODES, Contract, site_values
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.episodes import decibels_of
from hydrofix.models.tracker.seas import DEPTH_SPREAD
from hydrofix.models.tracker.survey import Survey
from hydrofix.sim_bridge.band_levels import BandModel
from hydrofix.sim_bridge.routes import coverage_m, hull_m, random_points_m

log = logging.getLogger(__name__)

DEAD_BELOW_NOISE_DB = 25
PRESENCE_THRESHOLD = 0.95
INSIDE_THRESHOLD = 0.25
PAUSE_ROWS = 30
"""A track outlives a pause of this many of the survey's usual intervals."""


def simulated_contract(site: Site) -> Contract:
    polygon_m = coverage_m(site)
    return _contract(
        site,
        polygon_m,
        conditions=_conditions(site),
        doubt_widening=25,
        widest_ellipse_m=0.75 * radius_m(polygon_m),
        quietest_db=round(float(ambient_db(site)[0]) - DEAD_BELOW_NOISE_DB, 1),
        tone_hz=site.tone_hz if site.tracker.features == "covariance" else None,
    )


def surveyed_contract(site: Site, survey: Survey) -> Contract:
    if site.tracker.features == "covariance":
        raise UserError(
            'A survey cannot map phases. Under [tracker], set features = "power" to learn from one.'
        )
    heard = ~np.isnan(survey.levels_db[survey.has_vessel, :, 0])
    if silent := [one for one, count in zip(site.node_ids, heard.sum(0), strict=True) if count < 3]:
        raise UserError(
            f"The survey has next to no level from {', '.join(silent)}. Survey again, or take "
            "each such node out of the site file."
        )
    usual_s = float(np.median(survey.intervals_s(site.tracker.step_s, np.inf)[0]))
    polygon_m = _surveyed_area_m(site, survey)
    return _contract(
        site,
        polygon_m,
        conditions={},
        doubt_widening=18,
        widest_ellipse_m=1.5 * radius_m(polygon_m),
        quietest_db=round(float(np.nanmin(survey.levels_db[..., 0])) - DEAD_BELOW_NOISE_DB, 1),
        min_nodes=int(np.clip(np.percentile(heard.sum(axis=1), 10), 1, MIN_NODES)),
        longest_pause_s=max(LONGEST_PAUSE_S, round(PAUSE_ROWS * usual_s)),
        measured=True,
        origin=survey.frame and (survey.frame.lat, survey.frame.lon),
    )


def _contract(site: Site, polygon_m: Floats, **fields: Any) -> Contract:
    places_m = site.positions_m.tolist() if site.placed else [None] * len(site.nodes)
    return Contract(
        nodes_m=dict(zip(site.node_ids, places_m, strict=True)),
        node_tolerance_m=max(2 * site.position_error_m, 0.005 * radius_m(polygon_m)),
        step_s=site.tracker.step_s,
        band_hz=site.band_hz,
        coverage_m=polygon_m.tolist(),
        presence_threshold=PRESENCE_THRESHOLD,
        inside_threshold=INSIDE_THRESHOLD,
        **fields,
    )


def _surveyed_area_m(site: Site, survey: Survey) -> Floats:
    """Around the nodes and the survey, less any trip from a far harbour."""
    places_m = survey.position_m[survey.has_vessel]
    nodes_m = places_m[:0]
    if site.placed:
        survey.check_reach(nodes_m := site.positions_m[:, :2])
    # Each place counts once, however long the vessel lay there.
    cells = np.floor(places_m / (radius_m(places_m) / 100 + 1e-9))
    distinct_m = places_m[np.unique(cells, axis=0, return_index=True)[1]]
    middle_m = np.median(nodes_m if site.placed else distinct_m, axis=0)
    apart_m = np.linalg.norm(distinct_m - middle_m, axis=1)
    near = apart_m <= 2 * (radius_m(nodes_m) if site.placed else np.percentile(apart_m, 75))
    if site.tracker.coverage_m:
        area_m = coverage_m(site)
    elif near.any():
        area_m = hull_m(np.vstack([distinct_m[near], nodes_m]), "The survey's positions")
    else:
        raise UserError(
            f"The vessel never came within {apart_m.min():,.0f} m of the nodes' middle. Check the "
            "site's origin, or give the area to track in as coverage_m under [tracker]."
        )
    gaps_m, _ = KDTree(distinct_m).query(random_points_m(np.random.default_rng(0), area_m, 1000))
    if (unseen := np.mean(gaps_m > 0.2 * radius_m(area_m))) > 0.4:
        log.warning(
            "The survey never came near %.0f%% of the area. There, errors will be larger than the "
            "printed one.",
            100 * unseen,
        )
    return area_m


def _conditions(site: Site) -> dict[str, tuple[float, float]]:
    """The spans of site values for which `Seas` and `SimulatedEpisodes` prepare a model."""

    def around(key: str, below: float, above: float) -> tuple[str, tuple[float, float]]:
        values = site_values(site, key)
        return key, (round(min(values) - below, 6), round(max(values) + above, 6))

    tide_m, draught_m = DEPTH_SPREAD * site.sea.depth_m, site.target.depth_m
    slowest_mps, fastest_mps = site.target.speed_mps
    conditions = dict(
        [
            around("sound_speed_mps", *[0.06 * site.sound_speed_mps] * 2),
            around("sea.depth_m", tide_m, tide_m),
            around("sea.spreading", 0.3, 0.3),
            around("sea.noise_db", 12, 20),
            around("target.depth_m", draught_m / 2, draught_m),
            around("target.speed_mps", slowest_mps, 0.2 * fastest_mps),
        ]
    )
    if site.target.depth_range_m:
        conditions["target.depth_m"] = site.target.depth_range_m
    return conditions


def ambient_db(site: Site) -> Floats:
    """The site's stated noise in each band."""
    return decibels_of(BandModel(site.band_hz).ambient(site.sea.noise_db))
