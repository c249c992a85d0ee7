"""The console in a browser, on a running network south of the equator and west of Greenwich."""

import csv
import json
import re
import socket
import time
from types import SimpleNamespace

import numpy as np
import pymap3d
import pytest
from playwright.sync_api import expect

from hydrofix.cli.demo_network import site_on_free_ports
from support.browser import painted
from support.network import query
from support.processes import Daemons, wait_until
from support.sites import HOSTILE, SOUTH_WEST, edited, extended, on_the_globe, without_pinger

expect.set_options(timeout=30_000)

VESSEL = "[[vessel]]\nlevel_db = 160\nspeed_mps = 4\nroute_m = [[30, 40], [90, 90], [-150, 90]]"
PING = "[ping]\nemitter_m = [20, -70, -5]\nmax_range_m = 300\nlevel_db = 185"
LAND_M = [(-900, -220), (900, -220), (900, -900), (-900, -900), (-900, -220)]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = on_the_globe(site_on_free_ports(folder / "site", "harbour", console_port=port))
    land = [site.local_frame.to_degrees(*corner_m)[::-1] for corner_m in LAND_M]
    (site.folder / "land.json").write_text(json.dumps({"type": "Polygon", "coordinates": [land]}))
    site = edited(
        without_pinger(site), "[sea]", "[sea]\nwalls = [{ theta_deg = 90, range_m = 230 }]"
    )
    site = extended(site, f'{PING}\n[console]\ncoastline = "land.json"')
    (folder / "scenario.toml").write_text(VESSEL)
    with Daemons(folder) as start:
        fusion = start("fusion", site.folder)
        start("node", site.folder, "--id", "h1,h2,h3,h4,h5,h6,h7,h9,h10", "--sim")
        lone = start("node", site.folder, "--id", "h8", "--sim")
        start("sim", site.folder, "--scenario", folder / "scenario.toml", "--seed", 2)
        yield SimpleNamespace(site=site, start=start, fusion=fusion, lone=lone, at=fusion.console)


@pytest.fixture
def page(network, open_page):
    page = open_page(network.at)
    expect(page.locator("#status")).to_have_text("Tracking")
    return page


def numbers(text):
    return [float(one) for one in re.findall(r"-?[\d.]+", text.replace("−", "-"))]


def under_cursor(page, pixel):
    """Metres east and north, and unsigned degrees, as the chart's margin gives them."""
    page.mouse.move(0, 0)
    expect(page.locator("#cursor")).to_be_empty()
    box = page.locator("#chart").bounding_box()
    page.mouse.move(box["x"] + float(pixel[0]), box["y"] + float(pixel[1]))
    expect(page.locator("#cursor")).to_contain_text(re.compile(r"° S .*° W"))
    return numbers(page.inner_text("#cursor"))


def middle(page):
    box = page.locator("#chart").bounding_box()
    return np.array([box["width"], box["height"]]) / 2


def test_the_track_moves_beside_its_truth_and_names_stay_text(page):
    def fix_pixel():  # the chart is drawn a frame after the status is
        return np.mean(wait_until(lambda: list(painted(page, "fix"))), 0)

    first_m, first_pixel = numbers(page.inner_text("#position")), fix_pixel()
    wait_until(lambda: np.hypot(*(fix_pixel() - first_pixel)) > 15)
    drawn_m = under_cursor(page, fix_pixel())[:2]
    assert drawn_m == pytest.approx(numbers(page.inner_text("#position")), abs=40)
    assert numbers(page.inner_text("#position")) != first_m
    assert numbers(page.inner_text("#median-error"))[0] < 40
    assert under_cursor(page, np.min(painted(page, "land"), 0))[1] == pytest.approx(-220, abs=5)

    expect(page.locator("h1")).to_have_text(HOSTILE)
    page.click("[data-tab=alerts]")
    expect(page.locator("#alert-list")).to_contain_text(f"The vessel has entered {HOSTILE}.")
    assert page.locator("img").count() == 1


def test_the_chart_pans_zooms_and_follows_and_a_reload_keeps_it(page):
    east, north, lat, lon = before = under_cursor(page, (200, 300))
    true = pymap3d.enu2geodetic(east, north, 0, *SOUTH_WEST, 0)[:2]
    assert (-lat, -lon) == pytest.approx(true, abs=2e-5)
    first_bar = page.inner_text("#scale")
    page.mouse.wheel(0, -700)
    expect(page.locator("#scale")).not_to_have_text(first_bar)
    assert under_cursor(page, (200, 300)) == pytest.approx(before, abs=1)
    bar_px = page.locator("#scale").bounding_box()["width"]
    further_m = east + 4 * numbers(page.inner_text("#scale"))[0]
    assert under_cursor(page, (200 + 4 * bar_px, 300))[0] == pytest.approx(further_m, abs=2)

    grabbed = under_cursor(page, (400, 300))
    page.mouse.down()
    page.mouse.move(300, 200 + page.locator("#chart").bounding_box()["y"], steps=3)
    page.mouse.up()
    assert under_cursor(page, (300, 200)) == pytest.approx(grabbed, abs=1)
    page.click("#theme")
    page.reload()
    expect(page.locator("#link")).to_have_text("Live")
    assert under_cursor(page, (300, 200)) == pytest.approx(grabbed, abs=1)
    assert page.get_attribute("html", "data-theme") == "night"

    page.click("#follow")
    wait_until(lambda: len(painted(page, "fix")) > 20)
    wait_until(lambda: np.hypot(*(np.median(painted(page, "fix"), 0) - middle(page))) < 30)


def test_a_ping_draws_walls_and_a_second_is_refused(page):
    page.click("[data-tab=pings]")
    page.click("#ping-now")
    expect(page.locator("#walls tr")).to_have_count(1)
    assert numbers(page.inner_text("#walls td:nth-child(2)"))[0] == pytest.approx(230, abs=1)
    wall = np.array(painted(page, "wall"))
    row = np.bincount(wall[:, 1]).argmax()
    assert under_cursor(page, (150, row))[1] == pytest.approx(230, abs=4)
    assert len(painted(page, "fix", "echoes")) > 100  # SAGE's marks
    for image in ("cotans", "network"):
        wait_until(lambda image=image: painted(page, "raised", image))
    statuses = page.evaluate(
        "Promise.all([1, 2].map(() => fetch('api/ping', {method: 'POST'}).then((r) => r.status)))"
    )
    assert 429 in statuses


def test_a_killed_node_turns_red_and_its_alert_is_acknowledged_for_all(network, page, open_page):
    row = page.locator("[data-node=h8]")
    expect(row).to_have_class("healthy")
    level_db, peak_hz, clock_ms, loss, clipping, heard_s = numbers(row.inner_text())[1:]
    assert (95 < level_db < 140, 125 <= peak_hz < 8000, abs(clock_ms) < 100) == (True,) * 3
    assert (loss < 50, clipping, heard_s < 2) == (True, 0, True)
    network.lone.process.kill()
    expect(row).to_contain_text("Not heard. Check its power and its link.")
    red = painted(page, "failed")
    assert under_cursor(page, np.min(red, 0))[:2] == pytest.approx([-200, -200], abs=30)

    tablet = open_page(network.at, viewport={"width": 820, "height": 1180}, has_touch=True)
    expect(tablet.locator("#alerts-count")).to_be_visible()
    assert tablet.evaluate("document.documentElement.scrollWidth") == 820
    tablet.tap("[data-tab=alerts]")
    expect(tablet.locator("#alert-list")).to_contain_text("Node h8 has failed")
    tablet.tap("#acknowledge-all")
    page.click("[data-tab=alerts]")
    expect(page.locator("#alert-list .node_failed").first).to_contain_text("acknowledged")
    sql = "SELECT 1 FROM alerts WHERE subject = 'h8' AND acknowledged_s"
    wait_until(lambda: query(network.site.folder / "hydrofix.sqlite", sql))


def test_history_is_scrubbed_played_and_downloaded(network, page, tmp_path):
    sql = "SELECT time_s, east_m, north_m FROM fixes WHERE status = 'tracking' LIMIT 1 OFFSET 3"
    ((time_s, *place_m),) = wait_until(lambda: query(network.site.folder / "hydrofix.sqlite", sql))
    page.select_option("#span", "600")
    expect(page.locator("#link")).to_have_text("Replay")
    page.locator("#scrub").fill(str(time_s + 0.5))
    then = time.strftime("%H:%M:%S", time.gmtime(time_s))
    for _ in ("scrubbed", "reloaded"):
        expect(page.locator("#vessel")).to_have_attribute("data-time", re.compile(then))
        assert numbers(page.inner_text("#position")) == pytest.approx(place_m, abs=0.51)
        expect(page.locator("[data-node=h8]")).to_have_class("healthy")
        page.reload()
    page.click("#play")
    expect(page.locator("#vessel")).not_to_have_attribute("data-time", re.compile(then))

    page.click("#download")
    with page.expect_download() as download:
        page.click("#span-submit")
    with download.value.path().open() as file:
        rows = [row for row in csv.DictReader(file) if then in row["time"]]
    assert [[float(row["east_m"]), float(row["north_m"])] for row in rows] == [place_m]
    page.click("#live")
    expect(page.locator("#link")).to_have_text("Live")


def test_stale_data_looks_stale_and_a_restart_heals(network, page):
    page.evaluate("window.notReloaded = true")
    alerts = "SELECT count(*) FROM alerts WHERE kind = 'vessel_appeared'"
    wait_until(lambda: query(network.site.folder / "hydrofix.sqlite", alerts) == [(1,)])
    network.fusion.process.kill()
    expect(page.locator("#link")).to_have_text("Stale")
    expect(page.locator("#stale")).to_contain_text("No data from the fusion center")
    assert page.evaluate("getComputedStyle(document.querySelector('#chart')).opacity") == "0.4"
    last = page.get_attribute("#vessel", "data-time")

    network.fusion = network.start("fusion", network.site.folder)
    expect(page.locator("#link")).to_have_text("Live")
    expect(page.locator("#vessel")).not_to_have_attribute("data-time", last)
    expect(page.locator("#status")).to_have_text("Tracking")
    assert page.evaluate("window.notReloaded")
    assert query(network.site.folder / "hydrofix.sqlite", alerts) == [(1,)]
