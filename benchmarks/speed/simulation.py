"""The bridge against real time, and drawing the tracking paper's data set."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from intake import large_site

import dataset
from hydrofix import Site
from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core import sockets, wire
from hydrofix.core.frames import FRAME_S
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from timing import race, row, running


def from_python(site: Site, duration_s: int, rate_hz: int) -> float:
    scenario = Scenario(duration_s=duration_s, rate_hz=rate_hz)
    render = {"": lambda: sum(1 for _ in Simulation(site, scenario, seed=0).blocks(0))}
    return duration_s / race(render, rounds=2)[""]


def to_a_subscriber(site: Site, duration_s: int, rate_hz: int) -> tuple[float, float]:
    """How many times real time every node's audio arrives, and the bridge's megabytes."""
    topics = map(wire.audio_topic, site.node_ids)
    options = "--rate", rate_hz, "--speed", 1000, "--seed", 0
    with (
        closing(sockets.subscribe("127.0.0.1", site.network.bridge_port, *topics)) as nodes,
        running("sim", site.folder, *options) as bridge,
    ):
        nodes.rcvtimeo = 30_000
        nodes.recv_multipart()
        began_s = time.perf_counter()
        for _ in range(round(duration_s / FRAME_S) * len(site.nodes)):
            nodes.recv_multipart(copy=False)
        return duration_s / (time.perf_counter() - began_s), bridge.memory_info().rss / 1e6


def links_per_s(spirals: int) -> float:
    def draw() -> None:
        rng = np.random.default_rng(0)
        drawn = dataset.draw_spirals(rng, spirals)
        dataset.with_noise(rng, dataset.tone(rng, 1, drawn.range_m, drawn.closing_mps), snr_db=10)

    return spirals * 50 * len(dataset.SENSORS_M) / race({"": draw}, rounds=2)[""]


def main(folder: Path) -> None:
    ten, hundred = site_on_free_ports(folder, "harbour"), large_site(folder / "large", 100)
    row("Nodes", "Hz", "Seconds", "From Python", "`sim`, to a subscriber")
    for site, rate_hz, duration_s in [
        (ten, 48_000, 20),
        (ten, 48_000, 200),
        (ten, 480_000, 4),
        (hundred, 48_000, 4),
    ]:
        speed, megabytes = to_a_subscriber(site, duration_s, rate_hz)
        rendering = f"{from_python(site, duration_s, rate_hz):.1f} ×"
        row(len(site.nodes), rate_hz, duration_s, rendering, f"{speed:.1f} ×, {megabytes:.0f} MB")
    for spirals in (20, 200):
        row(f"The paper's data at θ = 1, {spirals} spirals", f"{links_per_s(spirals):,.0f} links/s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
