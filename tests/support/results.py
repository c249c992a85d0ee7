"""Fixes, pings and alerts to store, with no network behind them."""

from contextlib import closing

from pynmeagps import NMEAReader

from hydrofix import Fix, Status
from hydrofix.core.times import format_time
from hydrofix.fusion_center.boundaries.outcome import IMAGES, Outcome
from hydrofix.fusion_center.store import Store
from support.audio import START_S


def fix_at(second, place_m=None, site=None):
    if place_m is None:
        return Fix(START_S + second, Status.NO_TARGET, 10)
    lat_lon = site.local_frame.to_degrees(*place_m) if site else None
    covariance_m2 = (25.0, 0.0), (0.0, 9.0)
    return Fix(
        START_S + second, Status.TRACKING, 10, (*place_m, -2), covariance_m2, lat_lon, 2.5, 90
    )


def ping_at(second, range_m=100):
    wall = {"normal": [0, 1, 0], "range_m": range_m, "range_std_m": 0.1}
    wall |= {"theta_deg": 90, "theta_std_deg": 0.2, "snr_db": 20}
    message = {
        "type": "boundaries",
        "time": format_time(START_S + second),
        "boundaries": [wall],
        "nodes": 10,
        "left_out": {},
        "grid": {"centre_m": [10, 0, -2], "reach_m": 200},
    }
    return Outcome(START_S + second, message, dict.fromkeys(IMAGES, b"png"))


def plotted_at(sentence):
    """A TLL sentence's latitude and longitude, which its parser leaves unsigned."""
    target = NMEAReader.parse(sentence)
    signs = {"N": 1, "E": 1, "S": -1, "W": -1}
    return signs[target.targetlatNS] * target.targetlat, signs[
        target.targetlonEW
    ] * target.targetlon


def stored(path, results, deliveries=()):
    with closing(Store(path)) as store:
        store.write(list(results), deliveries)
    return path
