"""A bridge, a fusion center and a process for each node, on a throwaway site."""

import json
import math
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from hydrofix.core import sockets
from hydrofix.core.errors import UserError
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.core.site import Site
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.boundaries.outcome import in_brief
from hydrofix.fusion_center.console.process import ANNOUNCEMENT
from hydrofix.fusion_center.console.truth import TruthFollower

PING_EVERY_S = 2
STOP_S = 5
HARBOUR_ZONE = """
[[zone]]
name = "Inner basin"
corners_m = [[30, 40], [190, 40], [190, 160], [30, 160]]
"""


class DemoNetwork:
    def __init__(self, site: Site, stack: ExitStack) -> None:
        self.site, network = site, site.network
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._feed = stack.enter_context(
            sockets.subscribe(network.feed_host, network.feed_port, b"")
        )
        self._truth = stack.enter_context(closing(TruthFollower(site)))
        stack.callback(self._stop)

    @classmethod
    @contextmanager
    def started(cls, preset: str, seed: int) -> Iterator[Self]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hydrofix-demo-")))
            site = site_on_free_ports(folder, preset, every_s=PING_EVERY_S)
            if preset.lower() == "harbour":
                site.file.write_text(site.file.read_text("utf-8") + HARBOUR_ZONE, "utf-8")
            network = cls(site, stack)
            network._start("fusion", "fusion", "--sim")
            network._start("bridge", "sim", "--seed", str(seed))
            for node_id in site.node_ids:
                network._start(f"node-{node_id}", "node", "--id", node_id, "--sim")
            yield network

    def results(self, duration_s: float) -> Iterator[dict[str, Any]]:
        """Fixes and walls once the bridge plays, each with the truth, which only joins it here."""
        while True:
            self._check_children()
            if not self._feed.poll(200):
                continue
            result = self._truth.beside(in_brief(json.loads(self._feed.recv())))
            if "truth_m" in result or result["type"] == "ping_failed":
                yield result
            elif result["type"] == "boundaries":
                yield _beside_walls(result, self.site)
            end_s = math.inf
            if self._truth.first_s < math.inf:
                end_s = self._truth.first_s // 1 + duration_s + 2 * (result["type"] != "fix")
            if parse_time(result["time"]) >= end_s:
                return

    def console_announcement(self) -> str:
        """What the fusion center says of its console, as soon as that can be opened."""
        while True:
            self._check_children()
            for line in (self.site.folder / "fusion.log").read_text().split("\n")[:-1]:
                if line.startswith(ANNOUNCEMENT):
                    return line
            time.sleep(0.05)

    def _start(self, name: str, command: str, *options: str) -> None:
        program = [sys.executable, "-P", "-m", "hydrofix", "--stop-with-stdin"]
        with (self.site.folder / f"{name}.log").open("wb") as log:
            self._children[name] = subprocess.Popen(
                [*program, command, str(self.site.folder), *options],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches each once, from here
            )

    def _check_children(self) -> None:
        """Nodes may be killed, to see the tracker cope. The other two are needed."""
        for name, child in self._children.items():
            if child.poll() is not None and (child.returncode > 0 or not name.startswith("node-")):
                said = (self.site.folder / f"{name}.log").read_text().strip().splitlines()
                raise UserError(f"The demo's {name} has stopped. {' '.join(said[-1:])}")

    def _stop(self) -> None:
        # A second Ctrl-C, or make passing on the first, must not cut the clean-up short.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        for child in self._children.values():
            child.terminate()
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(STOP_S)
            child.kill()
            child.communicate()


def _beside_walls(result: dict[str, Any], site: Site) -> dict[str, Any]:
    for found in result["boundaries"]:
        closeness = [
            math.cos(math.radians(w.theta_deg - found["theta_deg"])) for w in site.sea.walls
        ]
        true = site.sea.walls[closeness.index(max(closeness))]
        found |= {"truth": true.model_dump(), "error_m": round(found["range_m"] - true.range_m, 5)}
    return result


def site_on_free_ports(folder: Path, preset: str, **changes: float) -> Site:
    with ExitStack() as stack:
        ports = {
            key: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for key in ("port", "feed_port", "bridge_port")
        }
    site = create_site(folder, preset, None, **ports, **changes)
    Keys(site).make_missing()
    return site
