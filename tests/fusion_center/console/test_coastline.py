import json

import numpy as np
import pytest

from hydrofix import UserError
from hydrofix.fusion_center.console.coastline import read_coastline
from hydrofix.fusion_center.plan import Plan
from support.sites import SOUTH_WEST, extended, on_the_globe

LAT, LON = SOUTH_WEST
RING = [[LON, LAT, 5], [LON + 0.01, LAT], [LON, LAT + 0.01], [LON, LAT, 5]]


def read(site, content):
    site = extended(on_the_globe(site), '[console]\ncoastline = "coast.geojson"')
    text = content if isinstance(content, str) else json.dumps(content)
    (site.folder / "coast.geojson").write_text(text, "utf-8-sig")
    return read_coastline(site, Plan.of(site, None))


def test_lines_and_land_near_the_site_are_kept_in_metres(site):
    shapes = [
        {"type": "LineString", "coordinates": RING[:2]},
        {"type": "MultiPolygon", "coordinates": [[RING, RING], [[[0, 0], [1, 0], [0, 1], [0, 0]]]]},
        {"type": "Point", "coordinates": RING[0]},
        None,
    ]
    features = [{"type": "Feature", "geometry": shape} for shape in shapes]
    coastline = read(site, {"type": "FeatureCollection", "features": features})
    assert (len(coastline.lines_m), coastline.land) == (3, [[1, 2]])
    np.testing.assert_allclose(coastline.lines_m[1][:3], [[0, 0], [934, 0], [0, 1109]], atol=1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("<kml/>", "not GeoJSON"),
        ({"type": "LineString", "coordinates": [1, 2]}, "not GeoJSON"),
        ({"type": "LineString", "coordinates": [[1], [2]]}, "not GeoJSON"),
        ({"type": "LineString", "coordinates": [[LAT, LON], [LAT, LON]]}, "longitude, latitude"),
        ({"type": "LineString", "coordinates": [[255e3, 6342e3], [256e3, 6342e3]]}, "WGS 84"),
    ],
)
def test_a_file_that_cannot_be_drawn_is_refused(site, content, words):
    with pytest.raises(UserError, match=words):
        read(site, content)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[zone]]\nname = 'a'", "zone a: give either"),
        ("[[zone]]\nname = 'a'\ncorners_m = [[0, 0], [1, 1]]", "at least 3"),
        (f"[[zone]]\nname = 'a'\ncorners_lat_lon = {[[LON, LAT]] * 3}", "swapped"),
        ("[[zone]]\nname = 'a'\ncorners_m = [[0, 0], [1, 1], [1, 0]]\n" * 2, "2 zones have"),
        ("[[output]]\nformat = 'nmea'\nto = '127.0.0.1:10110'", "udp://HOST:PORT"),
        ("[[output]]\nformat = 'cot'\nto = 'udp://127.0.0.1:99999'", "out of range"),
    ],
)
def test_a_mistaken_zone_or_output_is_named(site, text, words):
    with pytest.raises(UserError, match=words):
        Plan.of(extended(on_the_globe(site), text), None)
