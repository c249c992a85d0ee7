"""A bridge, a fusion center and a process for each node, on a throwaway site."""

import json
import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Self

from hydrofix.core.feed import subscribe_to_feed
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.core.site import Site
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.boundaries.outcome import in_brief
from hydrofix.fusion_center.console.process import ANNOUNCEMENT
from hydrofix.fusion_center.console.truth import TruthFollower
from hydrofix.sim_bridge.processes import Children, free_ports

PING_EVERY_S = {"tank": 2, "harbour": 5}
HARBOUR_ZONE = """
[[zone]]
name = "Inner basin"
corners_m = [[30, 40], [190, 40], [190, 160], [30, 160]]
"""


class DemoNetwork:
    def __init__(self, site: Site, seed: int, stack: ExitStack) -> None:
        self.site = site
        self._feed = stack.enter_context(subscribe_to_feed(site))
        self._truth = stack.enter_context(closing(TruthFollower(site)))
        self._children = stack.enter_context(closing(Children(site.folder)))
        self._children.start("fusion", "fusion", site.folder, "--sim")
        self._children.start("bridge", "sim", site.folder, "--seed", seed)
        for node_id in site.node_ids:
            self._children.start(f"node-{node_id}", "node", site.folder, "--id", node_id, "--sim")

    @classmethod
    @contextmanager
    def started(cls, preset: str, seed: int) -> Iterator[Self]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hydrofix-demo-")))
            site = site_on_free_ports(folder, preset, every_s=PING_EVERY_S.get(preset.lower(), 5))
            if preset.lower() == "harbour":
                site.file.write_text(site.file.read_text("utf-8") + HARBOUR_ZONE, "utf-8")
            yield cls(site, seed, stack)

    def results(self, duration_s: float) -> Iterator[dict[str, Any]]:
        """Fixes and walls once the bridge plays, each with the truth, which only joins it here."""
        while True:
            self._children.check()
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
        return self._children.await_line("fusion", ANNOUNCEMENT)


def _beside_walls(result: dict[str, Any], site: Site) -> dict[str, Any]:
    for found in [*result["boundaries"], *result["map"]]:
        true = max(site.sea.walls, key=lambda wall: wall.normal @ found["normal"])
        truth = true.model_dump(exclude_unset=True)
        found |= {"truth": truth, "error_m": round(found["range_m"] - true.range_m, 5)}
    return result


def site_on_free_ports(folder: Path, preset: str, **changes: float) -> Site:
    ports = free_ports("port", "feed_port", "bridge_port")
    site = create_site(folder, preset, None, **ports, **changes)
    Keys(site).make_missing()
    return site
