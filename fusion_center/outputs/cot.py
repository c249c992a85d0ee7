"""Cursor-on-Target events, for TAK."""

import math
import uuid
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from hydrofix.core.geometry import ELLIPSE_95, meets_polygon, semi_major_axis_m
from hydrofix.core.times import format_time, parse_time
from hydrofix.fusion_center.outputs.text import printable
from hydrofix.fusion_center.plan import Plan

UNKNOWN_AT_SEA = "a-u-S"
MACHINE_FUSED = "m-f"
UNKNOWN = "9999999.0"


def event(fix: dict[str, Any], plan: Plan, lasts_s: float) -> bytes:
    # Two sites may share a name, but not an origin too.
    identity = uuid.uuid5(uuid.NAMESPACE_URL, f"hydrofix:{plan.name}:{plan.frame}")
    root = Element(
        "event",
        version="2.0",
        uid=f"hydrofix-{identity}",
        type=UNKNOWN_AT_SEA,
        how=MACHINE_FUSED,
        time=fix["time"],
        start=fix["time"],
        stale=format_time(parse_time(fix["time"]) + lasts_s),
    )
    sigma_m = semi_major_axis_m(fix["covariance_m2"]) / math.sqrt(ELLIPSE_95)
    place = {"lat": f"{fix['lat']:.8f}", "lon": f"{fix['lon']:.8f}"}
    SubElement(root, "point", place, hae=UNKNOWN, ce=f"{sigma_m:.2f}", le=UNKNOWN)
    detail = SubElement(root, "detail")
    SubElement(detail, "contact", callsign=printable(f"{plan.name} vessel"))
    if fix["speed_mps"] is not None:
        SubElement(detail, "track", course=str(fix["course_deg"]), speed=str(fix["speed_mps"]))
    here_m = fix["position_m"][:2]
    if zones := [name for name, at in plan.zones_m.items() if meets_polygon(here_m, here_m, at)]:
        SubElement(detail, "remarks").text = printable(f"In {'; '.join(zones)}")
    written: bytes = tostring(root, "UTF-8", xml_declaration=True)
    return written
