"""What other software and a terminal get from a running network."""

import os
import pty
import re
import select
import socket
import subprocess
from contextlib import ExitStack

import pytest
from pynmeagps import NMEAReader
from takproto.functions import xml2message

from support.processes import HYDROFIX, refusal, wait_until
from support.results import plotted_at
from support.sites import HOSTILE, SOUTH_WEST, extended, on_the_globe

TEN = ",".join(f"h{number}" for number in range(1, 11))
MOORED = "rate_hz = 16000\n[[vessel]]\nlevel_db = 160\nroute_m = [[70, 70]]"


def output(form, to):
    return f'[[output]]\nformat = "{form}"\nto = "{to}"\n'


def read_event(connection):
    connection.settimeout(30)
    text = b""
    while b"</event>" not in text:
        text += connection.recv(1)
    return xml2message(text.decode()).cotEvent


def test_a_plotter_tak_and_a_terminal_follow_the_vessel(site, start, tmp_path):
    with ExitStack() as stack:
        plotter = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        plotter.bind(("127.0.0.1", 0))
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        site = extended(
            on_the_globe(site),
            output("NMEA", "udp://{}:{}".format(*plotter.getsockname()))
            + output("nmea", f"listen://127.0.0.1:{port}")
            + output("cot", "tcp://{}:{}".format(*server.getsockname())),
        )
        (tmp_path / "moored.toml").write_text(MOORED)
        fusion = start("fusion", site.folder).await_log("Listening")
        screen, terminal = pty.openpty()
        stack.callback(os.close, screen)
        watch = subprocess.Popen(
            [*HYDROFIX, "watch", site.folder],
            stdout=terminal,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "30"},
        )
        stack.callback(watch.wait)
        stack.callback(watch.kill)
        os.close(terminal)
        alerts = start("watch", site.folder, "--alerts")
        start("node", site.folder, "--id", TEN, "--sim")
        start("sim", site.folder, "--scenario", tmp_path / "moored.toml")
        dialled = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
        dialled.shutdown(socket.SHUT_WR)
        sentences = stack.enter_context(dialled.makefile("rb"))
        plotter.settimeout(30)
        server.settimeout(30)

        true = site.local_frame.to_degrees(70, 70)
        assert true != pytest.approx(SOUTH_WEST, abs=5e-4)
        for sentence in (plotter.recv(100), sentences.readline()):
            assert plotted_at(sentence) == pytest.approx(true, abs=5e-4)
        for _ in ("first", "after the server has hung up"):
            with server.accept()[0] as connection:
                event = read_event(connection)
            assert (event.lat, event.lon) == pytest.approx(true, abs=5e-4)

        shown = bytearray()

        def shows(pattern):
            while select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 65536))
            return re.search(pattern, re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode(errors="ignore")))

        wait_until(lambda: shows(r"h10 +healthy +1\d\d\.\d dB +\d+ Hz"))
        assert shows(r"tracking +[\d.]+ E +[\d.]+ N")
        assert shows(re.escape(HOSTILE))
        wait_until(lambda: any(one["type"] == "alerts" for one in alerts.results))
        shown.clear()
        fusion.interrupt()
        wait_until(lambda: shows("STALE"))
        assert NMEAReader.parse(sentences.readlines()[-1]).status == "L"


def test_an_output_needs_a_site_on_the_globe(site):
    site = extended(site, output("nmea", "udp://127.0.0.1:10110"))
    assert "origin" in refusal("fusion", site.folder)
