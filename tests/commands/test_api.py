"""The console's API and its guard, on a real fusion center."""

import http.server
import json
import signal
import socket
import threading
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core.times import format_time
from hydrofix.fusion_center.alert import Alert, Kind
from support.audio import START_S
from support.network import Feed
from support.processes import Daemons, refusal, wait_until
from support.results import fix_at, ping_at, stored
from support.sites import edited, on_the_globe

OLD = {"from": format_time(START_S), "to": format_time(START_S + 100)}


def client(address, **options):
    return httpx.Client(base_url=address, trust_env=False, timeout=30, **options)


def stream(address, **options):
    return connect(f"{address.replace('http', 'ws')}api/stream", proxy=None, **options)


@pytest.fixture(scope="module")
def fusion(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    site = on_the_globe(site_on_free_ports(folder, "harbour"))
    lost = Alert(1, START_S + 9, Kind.VESSEL_LOST, None, "Lost.", ended_s=START_S + 9)
    fixes = [fix_at(second, (second, 0), site) for second in range(10)]
    stored(folder / "hydrofix.sqlite", [*fixes, ping_at(3), ping_at(6, 120), lost])
    with Daemons(folder) as start:
        daemon = start("fusion", folder)
        daemon.site = site
        yield daemon


@pytest.fixture
def api(fusion):
    with client(fusion.console) as opened:
        yield opened


def test_what_is_stored_is_served(api):
    assert api.get("api/span").json()["first"] == format_time(START_S)
    assert len(api.get("api/fixes", params=OLD).json()["fixes"]) == 10
    assert len(api.get("api/fixes", params=OLD | {"most": 4}).json()["fixes"]) == 4
    assert api.get("api/pings", params=OLD | {"most": 1}).json()["more"]
    survey = api.get("api/boundaries", params={"to": START_S + 5}).json()
    assert (survey["boundaries"][0]["range_m"], len(survey["images"])) == (100, 3)
    assert api.get("api/now").json()["boundaries"]["boundaries"][0]["range_m"] == 120
    assert api.get("api/levels", params=OLD).json()["nodes"]["h1"]["level_db"] == [None] * 100
    assert len(api.get("api/export", params=OLD).text.splitlines()) == 11
    # The plus of an offset, typed into an address, arrives as a space.
    early = api.get(f"api/fixes?to={format_time(START_S + 3602)[:19]}+01:00").json()["fixes"]
    assert len(early) == 2


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("api/fixes?from=soon", "not a time"),
        ("api/fixes?from=200&to=100", "earlier time first"),
        ("api/fixes?most=0", "whole number"),
        ("api/levels", "Give from and to"),
        ("api/export?format=kml", "csv, geojson"),
        ("api/export?table=x%0d%0aSet-Cookie:1", "fixes, walls"),
    ],
)
def test_a_mistaken_request_is_told_why(api, path, words):
    answer = api.get(path)
    assert (answer.status_code, words in answer.json()["error"]) == (400, True)


def test_both_streams_begin_with_a_snapshot_and_carry_an_acknowledgement(fusion, api):
    with stream(fusion.console) as socket, api.stream("GET", "api/stream") as events:
        lines = (json.loads(line.removeprefix("data: ")) for line in events.iter_lines() if line)
        sources = [lines, map(json.loads, socket)]
        for messages in sources:
            assert next(messages)["alerts"][0]["acknowledged"] is None
        assert api.post("api/acknowledge", json={"ids": [10**30]}).status_code == 404
        assert api.post("api/acknowledge", content="1").status_code == 400
        assert api.post("api/acknowledge", json={"ids": [1]}).status_code == 200
        for messages in sources:
            alerts = (alert for message in messages for alert in message.get("alerts", ()))
            assert next(alert for alert in alerts if alert["id"] == 1)["acknowledged"]


def test_metrics_and_health_follow_the_fusion_center(fusion, api):
    def samples():
        families = text_string_to_metric_families(api.get("metrics").text)
        return {(one.name, *one.labels.values()): one.value for f in families for one in f.samples}

    wait_until(lambda: samples().get(("hydrofix_fix_status", "too_few_nodes")) == 1)
    assert samples()["hydrofix_node_up", "h3"] == samples()["hydrofix_node_frames_total", "h3"] == 0
    health = api.get("healthz")
    assert (health.status_code, health.json()["status"]) == (200, "degraded")

    fusion.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: api.get("healthz").status_code == 503)
        assert set(samples()) == {("hydrofix_up",), ("hydrofix_streams",)}
        assert samples()[("hydrofix_up",)] == 0
    finally:
        fusion.process.send_signal(signal.SIGCONT)
    wait_until(lambda: api.get("healthz").status_code == 200)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
    ],
)
def test_a_request_from_another_page_is_refused(api, headers):
    assert api.get("api/now", headers=headers).status_code == 403
    assert api.post("api/ping", headers=headers).status_code == 403


ANOTHER_PAGE = """async (at) => {
  const heard = [];
  await fetch(`${at}api/now`).then(() => heard.push("read"), () => {});
  await fetch(`${at}api/ping`, { method: "POST", mode: "no-cors" }).catch(() => {});
  document.body.innerHTML = `<iframe name="sink"></iframe><iframe src="${at}"></iframe>
    <form method="post" target="sink" action="${at}api/ping"></form>`;
  document.forms[0].submit();
  await new Promise((resolve) => {
    const socket = new WebSocket(`${at.replace("http", "ws")}api/stream`, "hydrofix");
    socket.onmessage = () => resolve(heard.push("stream"));
    socket.onclose = resolve;
  });
  return heard;
}"""


def test_another_page_in_the_browser_can_neither_read_nor_ping(fusion, api, chromium):
    other = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    with closing(chromium.chromium.new_page()) as page, other:
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        assert page.evaluate(ANOTHER_PAGE, fusion.console) == []
        page.wait_for_load_state("networkidle")
        assert not any(frame.locator("#chart").count() for frame in page.frames)
        other.shutdown()
    # Had a ping been fired, this one would come too soon.
    assert "there are 0" in api.post("api/ping").json()["error"]
    refused = wait_until(lambda: (answer := api.post("api/ping")).status_code == 429 and answer)
    assert 1 <= int(refused.headers["retry-after"]) <= 5


def test_a_console_that_dies_is_replaced_and_delays_no_fix(fusion, api):
    console = fusion.child("console")
    console.suspend()
    with Feed(fusion.site) as feed:
        feed.until("fix")
    console.kill()
    assert wait_until(lambda: api.get("api/site").is_success)


def test_beyond_loopback_everything_but_the_blank_page_needs_the_token(site, start, open_page):
    # 127.0.0.1 is all that is dialled, though the console listens on every address.
    fusion = start(
        "fusion", edited(site, 'console_host = "127.0.0.1"', 'console_host = "0.0.0.0"').file
    )
    address = f"http://127.0.0.1:{fusion.console.rsplit(':')[-1]}"
    path = site.folder / "keys" / "console.token"
    token = path.read_text().strip()
    assert (path.stat().st_mode & 0o777, token in fusion.log) == (0o600, False)
    for given, status in [("", 401), (f"Bearer {token[:-1]}", 401), (f"Bearer {token}", 200)]:
        with client(address, headers={"Authorization": given, "Host": "buoy.example"}) as api:
            for path in ("api/now", "api/export", "metrics", "healthz"):
                assert api.get(path).status_code == status
    with pytest.raises(InvalidStatus):
        stream(address)

    page = open_page(address)
    for typed in ("0123456789abcdef", f" {token} "):
        page.fill("#token", typed)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    expect(page.locator("#link")).to_have_text("Live", timeout=30_000)


def test_a_stated_port_that_is_taken_is_refused_and_an_unstated_one_is_passed_over(
    fusion, site, start
):
    assert start("fusion", site.folder).console != fusion.console
    with socket.create_server(("127.0.0.1", 0)) as taken:
        other = site_on_free_ports(
            site.folder / "b", "harbour", console_port=taken.getsockname()[1]
        )
        assert "console_port" in refusal("fusion", other.folder)
