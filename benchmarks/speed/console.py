"""The console in headless Chromium: its delay, its cost to a fix, history and memory."""

import argparse
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import zmq
from playwright.sync_api import Browser, Page, Playwright, sync_playwright

from hydrofix import Site, load_site
from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core import sockets
from hydrofix.core.times import format_time
from hydrofix.fusion_center.console.process import ConsoleProcess
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.store import Store
from live import WARM_UP_S, network
from timing import HYDROFIX, running

DAY_S = 86_400
# A timer set while a frame is drawn fires once the page has handed that frame over.
NOTE_WHEN_SHOWN = """() => {
  window.shown = {};
  const vessel = document.getElementById("vessel");
  new MutationObserver(() => {
    const time = vessel.dataset.time;
    setTimeout(() => (window.shown[time] ??= Date.now() / 1000));
  }).observe(vessel, { attributeFilter: ["data-time"] });
}"""
UNTIL_SHOWN = """async (time) => {
  while (window.vessel.dataset.time != time) await new Promise(requestAnimationFrame);
}"""


def new_site(folder: Path, every_s: float = 3600) -> Site:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = site_on_free_ports(folder, "harbour", console_port=port, every_s=every_s)
    text = site.file.read_text().replace("# origin", "origin")
    site.file.write_text(text)
    return load_site(folder)


def idle_browser(driver: Playwright) -> Browser:
    """It runs only when nothing else would, in place of the other viewers' own machines."""
    before = set(psutil.Process().children(recursive=True))
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    for process in set(psutil.Process().children(recursive=True)) - before:
        with suppress(psutil.Error, OSError):
            Path(f"/proc/{process.pid}/autogroup").write_text("19")
            for thread in process.threads():
                os.sched_setscheduler(thread.id, os.SCHED_IDLE, os.sched_param(0))
    return browser


def open_console(browser: Browser, site: Site) -> Page:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(f"http://127.0.0.1:{site.network.console_port}/")
    page.wait_for_selector("#link.live")
    return page


def stalled_stream(site: Site) -> socket.socket:
    """A viewer whose link has frozen: it reads nothing, and has next to no buffer."""
    stream = socket.socket()
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    stream.connect(("127.0.0.1", site.network.console_port))
    stream.sendall(b"GET /api/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
    return stream


def watched(browser: Browser, crowd: Browser, site: Site, steps: int, consoles: int) -> dict:
    """Returns the last snapshot, as a pattern for `memory`."""
    print(f"With {consoles} console(s), and a ping every {site.ping.every_s:g} s:")
    found = {}

    @contextmanager
    def viewers(fusion: psutil.Popen) -> Iterator[None]:
        time.sleep(WARM_UP_S)
        with ExitStack() as stack:
            page = stack.enter_context(closing(open_console(browser, site)))
            page.evaluate(NOTE_WHEN_SHOWN)
            for _ in range(consoles - 2):
                stack.enter_context(closing(open_console(crowd, site)))
            if consoles > 1:
                stack.enter_context(stalled_stream(site))
            yield
            found["shown_s"] = page.evaluate("window.shown")
            found["snapshot"] = page.evaluate("fetch('api/now').then((answer) => answer.json())")
            if consoles == 1:
                until_stale(page, fusion)

    sent_s = list(network(site, steps, viewers).items())[WARM_UP_S:-1]
    delays_ms = [1000 * (found["shown_s"].get(when, np.inf) - at_s) for when, at_s in sent_s]
    figures = np.percentile(delays_ms, [50, 99, 100], method="higher")
    print("Last block to screen: median {:.0f} ms, p99 {:.0f} ms, worst {:.0f} ms".format(*figures))
    return found["snapshot"]


def until_stale(page: Page, fusion: psutil.Popen) -> None:
    waits_s = []
    for _ in range(5):
        page.wait_for_selector("#link.live")  # a report has only just come: the worst moment
        fusion.send_signal(signal.SIGSTOP)
        began_s = time.perf_counter()
        page.wait_for_function("() => document.body.matches('.is-stale')")
        waits_s.append(time.perf_counter() - began_s)
        fusion.send_signal(signal.SIGCONT)
    print(f"A frozen fusion center looks stale after {max(waits_s):.2f} s at worst")


def fill(site: Site, days: int) -> None:
    """A vessel that is tracked all the time, and the last day's features."""
    Store(path := site.folder / "hydrofix.sqlite").close()
    end_s = int(time.time())
    seconds_s = np.arange(end_s - days * DAY_S, end_s)
    east_m, north_m = (150 * np.sin(seconds_s / period_s).round(5) for period_s in (70, 113))
    record = bytes([1, 16, 39, 40, 0, 0, 38, 0, 0, *[120] * 6])
    with closing(sqlite3.connect(path)) as db, db:
        db.executemany(
            "INSERT INTO fixes VALUES "
            "(?, 'tracking', 10, ?, ?, -2, 90, 9, 60, 59.9, 10.7, 2, 45, NULL)",
            zip(seconds_s.tolist(), east_m.tolist(), north_m.tolist(), strict=True),
        )
        db.executemany(
            "INSERT INTO features VALUES (?, ?, 1, ?)",
            ((s, node, 25 * record) for s in range(end_s - DAY_S, end_s) for node in site.node_ids),
        )


def history(browser: Browser, site: Site, days: int) -> None:
    fill(site, days)
    with running("fusion", site.folder):
        time.sleep(2 * WARM_UP_S)
        for name, choice in [("A day", str(DAY_S)), (f"All {days} days", "Infinity")]:
            waits_s = []
            for _ in range(5):
                with closing(open_console(browser, site)) as page:
                    page.wait_for_load_state("networkidle")
                    began_s = time.perf_counter()
                    page.select_option("#span", choice)
                    page.wait_for_function(
                        "() => !!document.querySelector('body:has(#link.replay) #status.tracking')"
                    )
                    waits_s.append(time.perf_counter() - began_s)
            print(
                f"{name} of history: median {np.median(waits_s):.2f} s, worst {max(waits_s):.2f} s"
            )
    for form in ("csv", "geojson", "gpx"):
        began_s, since = time.perf_counter(), str(time.time() - DAY_S)
        command = [*HYDROFIX, "export", site.folder, "--from", since, "--format", form]
        megabytes = len(subprocess.run(command, check=True, capture_output=True).stdout) / 1e6
        print(f"A day as {form}: {time.perf_counter() - began_s:.1f} s, {megabytes:.0f} MB")


def memory(browser: Browser, site: Site, snapshot: dict, minutes: int) -> None:
    """Plays a real run's messages again and again, each drawn, with a ping a minute."""
    database, fixes, start_s = site.folder / "hydrofix.sqlite", snapshot["fixes"], time.time()
    Store(database).close()
    with ExitStack() as stack:
        feed = stack.enter_context(sockets.new_socket(zmq.PUB))
        feed.bind(f"tcp://127.0.0.1:{site.network.feed_port}")
        stack.enter_context(closing(ConsoleProcess(site, Plan.with_any_model(site), database)))
        page = stack.enter_context(closing(browser.new_page()))
        page.goto(f"http://127.0.0.1:{site.network.console_port}/")
        tools = page.context.new_cdp_session(page)
        page.wait_for_timeout(2000)
        for second in range(60 * minutes + 1):
            when = {"time": format_time(start_s + second)}
            feed.send_json(snapshot["health"] | when | {"uptime_s": second})
            feed.send_json(fixes[second % len(fixes)] | when)
            if second % 60 == 0:
                feed.send_json(snapshot["boundaries"] | when)
                page.click(f"[data-tab={'pings' if second % 300 == 60 else 'nodes'}]")
            page.evaluate(UNTIL_SHOWN, when["time"])
            if second and second % 600 == 0:
                tools.send("HeapProfiler.collectGarbage")
                heap_mb = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                elements = tools.send("Memory.getDOMCounters")["nodes"]
                print(f"After {second // 60} min: {heap_mb:.2f} MB of heap, {elements} DOM nodes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--only-latency", action="store_true")
    parser.add_argument("--ping-s", type=float, default=3600, help="between pings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, sync_playwright() as driver:
        folder, browser = (
            Path(name),
            driver.chromium.launch(executable_path=shutil.which("chromium")),
        )
        crowd = idle_browser(driver)
        snapshot = watched(
            browser, crowd, new_site(folder / "one", options.ping_s), options.steps, consoles=1
        )
        watched(
            browser, crowd, new_site(folder / "twenty", options.ping_s), options.steps, consoles=20
        )
        if options.only_latency:
            return
        history(browser, new_site(folder / "history"), options.days)
        memory(browser, new_site(folder / "memory"), snapshot, options.minutes)


if __name__ == "__main__":
    main()
