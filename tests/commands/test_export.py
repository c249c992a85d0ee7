"""`hydrofix export`, read back by GDAL, which is what QGIS reads with, and by gpxpy."""

import json
import sqlite3
import struct
from contextlib import closing

import gpxpy
import pytest
from pyogrio import raw

from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core.times import format_time
from hydrofix.fusion_center.alert import Alert, Kind
from hydrofix.fusion_center.history import History
from hydrofix.fusion_center.outputs.export import export
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.store import MIGRATIONS
from support.audio import START_S
from support.processes import refusal, results
from support.results import fix_at, ping_at, stored
from support.sites import HOSTILE, SOUTH_WEST, on_the_globe

TRACKED = [0, 1, 2, 4, 5, 60, 61]
ALL_TIME = (0, 2e9)


@pytest.fixture(scope="module", params=[SOUTH_WEST, (59.9, 10.7)])
def placed(request, tmp_path_factory):
    site = site_on_free_ports(tmp_path_factory.mktemp("export"), "harbour")
    site = on_the_globe(site, request.param)
    fixes = [fix_at(3), *(fix_at(second, (second, 50), site) for second in TRACKED)]
    entered = Alert(1, START_S + 1, Kind.ZONE_ENTERED, HOSTILE, f"In {HOSTILE}", 30, 50)
    unplaced = Alert(2, START_S + 2, Kind.VESSEL_LOST, None, "Lost.")
    stored(site.folder / "hydrofix.sqlite", [*fixes, ping_at(1), entered, unplaced])
    return site


def written(site, folder, name, table="fixes"):
    history, path = History(site.folder / "hydrofix.sqlite"), folder / name
    text = export(history, Plan.of(site, None), ALL_TIME, path.suffix[1:], table)
    path.write_bytes("".join(text).encode())
    return path


def features(path, **options):
    """Each with its fields, and its points as latitude and longitude."""
    about, _, shapes, columns = raw.read(path, datetime_as_string=True, **options)
    rows = [dict(zip(about["fields"], row, strict=True)) for row in zip(*columns, strict=True)]
    for row, wkb in zip(rows, () if shapes is None else shapes, strict=False):
        body = wkb[{1: 5, 2: 9, 3: 13}[wkb[1]] :] if wkb else b""
        row["points"] = [point[::-1] for point in struct.iter_unpack("<dd", body)]
    return rows


def degrees(site, *places_m):
    return [pytest.approx(site.local_frame.to_degrees(*one), abs=2e-8) for one in places_m]


def test_csv_has_a_row_for_each_step_and_no_formula(placed, tmp_path):
    assert results("export", placed.folder, "-o", tmp_path / "out.CSV") == []
    rows = features(tmp_path / "out.CSV")
    assert [row["status"] for row in rows] == ["tracking"] * 3 + ["no_target"] + ["tracking"] * 4
    assert [(float(rows[1]["lat"]), float(rows[1]["lon"]))] == degrees(placed, (1, 50))
    entered, _ = features(written(placed, tmp_path, "alerts.csv", "alerts"))
    assert (entered["subject"], entered["text"]) == (f"'{HOSTILE}", f"In {HOSTILE}")
    (wall,) = features(written(placed, tmp_path, "walls.csv", "walls"))
    assert (wall["range_m"], wall["normal_north"]) == ("100", "1")


def test_geojson_has_the_site_each_fix_and_each_passage(placed, tmp_path):
    layers = {}
    for feature in features(written(placed, tmp_path, "fixes.geojson")):
        layers.setdefault(feature["layer"], []).append(feature)
    assert [len(track["points"]) for track in layers["track"]] == [3, 2, 2]
    assert [fix["points"][0] for fix in layers["fix"]] == degrees(
        placed, *((s, 50) for s in TRACKED)
    )
    assert (len(layers["node"]), layers["zone"][0]["name"]) == (10, HOSTILE)
    anticlockwise_m = (20, 20), (120, 20), (120, 120), (20, 120), (20, 20)
    assert layers["zone"][0]["points"] == degrees(placed, *anticlockwise_m)
    (wall,) = features(written(placed, tmp_path, "walls.geojson", "walls"))
    assert wall["points"] == degrees(placed, (-190, 100), (210, 100))
    alerts = features(written(placed, tmp_path, "alerts.geojson", "alerts"))
    assert [alert["points"] for alert in alerts] == [degrees(placed, (30, 50)), []]


def test_gpx_starts_a_segment_after_each_gap(placed, tmp_path):
    path = written(placed, tmp_path, "fixes.gpx")
    gpx = gpxpy.parse(path.read_text())
    assert [len(segment.points) for segment in gpx.tracks[0].segments] == [3, 2, 2]
    assert gpx.tracks[0].segments[2].points[0].time.timestamp() == START_S + 60
    assert (gpx.tracks[0].name, gpx.routes[0].name, len(gpx.waypoints)) == (HOSTILE, HOSTILE, 10)
    points = [point["points"][0] for point in features(path, layer="track_points")]
    assert points == degrees(placed, *((second, 50) for second in TRACKED))


def test_a_track_is_cut_where_it_crosses_the_date_line(site, tmp_path):
    site = on_the_globe(site, (-17, 180))
    stored(site.folder / "hydrofix.sqlite", (fix_at(s, (10 * s - 15, 0), site) for s in range(4)))
    tracks = [f for f in features(written(site, tmp_path, "x.geojson")) if f["layer"] == "track"]
    assert [[round(lon) for _, lon in one["points"]] for one in tracks] == [[180] * 2, [-180] * 2]


def test_an_old_database_is_read_as_it_is_and_a_span_leaves_out_its_end(site):
    with closing(sqlite3.connect(path := site.folder / "hydrofix.sqlite")) as db, db:
        db.executescript((MIGRATIONS / "1.sql").read_text())
        row = "INSERT INTO fixes VALUES (?, 'tracking', 9, 1, 2, -2, 9, 1, 16, NULL, NULL)"
        db.executemany(row, [(START_S + second,) for second in range(5)])
    before = path.read_bytes()
    fixes = results("export", site.folder, "--from", START_S + 1, "--to", format_time(START_S + 3))
    assert [fix["time"][17:19] for fix in fixes] == ["01", "02"]
    assert results("export", site.folder, "--table", "alerts") == []
    assert "origin" in refusal("export", site.folder, "--format", "gpx")
    assert "overwritten" in refusal("export", site.folder, "--format", "csv", "-o", path)
    assert path.read_bytes() == before

    text = export(History(path), Plan.of(on_the_globe(site), None), ALL_TIME, "geojson", "fixes")
    last = json.loads("".join(text))["features"][-1]["geometry"]["coordinates"][0]
    assert last == pytest.approx(SOUTH_WEST[::-1], abs=1e-4)


def test_a_missing_database_is_named(site):
    assert "--sim" in refusal("export", site.folder)
    assert not (site.folder / "hydrofix.sqlite").exists()
