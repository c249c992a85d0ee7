"""The live network's latency and cost, with a process for each of ten nodes at 48 kHz."""

import argparse
import itertools
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from hydrofix import Site
from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core import sockets, wire
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND, RECORD
from hydrofix.core.times import format_time
from hydrofix.sim_bridge.beats import Beat, paced
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_nodes import Bridge
from timing import HYDROFIX, running

WARM_UP_S = 3
LOOP_S = 10


def meter(name: str, processes: list[psutil.Popen]) -> Callable[[], None]:
    """Returns a function that prints the costliest process's use since this call."""
    for process in processes:
        process.cpu_percent()

    def read() -> None:
        percent = max(process.cpu_percent() for process in processes)
        megabytes = max(process.memory_info().rss for process in processes) / 1e6
        print(f"{name}: {percent:.1f}% of a core, {megabytes:.0f} MB")

    return read


def network(
    site: Site,
    steps: int,
    alongside: Callable[[psutil.Popen], AbstractContextManager[object]] = nullcontext,
    processes: int = 10,
) -> dict[str, float]:
    """Returns when each fix's last block was sent. `alongside` is given the fusion center."""
    # Rendered beforehand: in the field, the sea costs no processor time.
    simulation = Simulation(site, Scenario(duration_s=LOOP_S), seed=0)
    for second in range(LOOP_S):  # so that every ping's window holds one to search
        simulation.ping(second)
    audio = list(simulation.blocks(0))
    with ExitStack() as stack:
        bridge = stack.enter_context(closing(Bridge(site)))
        feed = stack.enter_context(sockets.subscribe("127.0.0.1", site.network.feed_port, b""))
        fusion = stack.enter_context(running("fusion", site.folder))
        nodes = [
            stack.enter_context(running("node", site.folder, "--id", ",".join(node_ids), "--sim"))
            for node_ids in np.array_split(site.node_ids, processes)
        ]
        assert bridge.await_nodes() == len(site.nodes)
        stack.enter_context(alongside(fusion))
        assert feed.poll(60_000), "the fusion center did not start"
        sent_at_s = {}
        start_s, latencies_ms, pings = math.ceil(time.time()) + 2, [], 0
        beats = paced(
            (
                Beat.of(replace(block, start_s=start_s + number * FRAME_S), site.node_ids)
                for number, block in enumerate(itertools.cycle(audio))
            ),
            start_s,
            speed=1,
        )
        for step in range(WARM_UP_S + steps):
            if step == WARM_UP_S:
                meters = [meter("A node, from the bridge", nodes), meter("Fusion center", [fusion])]
                console = [one for one in fusion.children() if "console" in one.cmdline()[-1]]
                meters.append(meter("Its console", console))
            for beat in itertools.islice(beats, FRAMES_PER_SECOND):
                sent_s = time.time()
                bridge.publish(beat)
            fix = {}
            while (fix.get("type"), fix.get("time")) != ("fix", format_time(start_s + step + 1)):
                fix = json.loads(feed.recv())
                pings += fix["type"] == "boundaries"
            latencies_ms.append(1000 * (time.time() - sent_s))
            sent_at_s[fix["time"]] = sent_s
            assert step < WARM_UP_S or fix["nodes"] == len(site.nodes)
        for read in meters:
            read()
    figures = np.percentile(latencies_ms[WARM_UP_S:], [50, 99, 100])
    print("Last block to fix: median {:.1f} ms, p99 {:.1f} ms, worst {:.1f} ms".format(*figures))
    megabytes = (site.folder / "hydrofix.sqlite").stat().st_size / 1e6
    print(f"{pings} pings searched; {megabytes * 86_400 / len(latencies_ms):.0f} MB a day stored")
    return sent_at_s


def ping(folder: Path, runs: int) -> None:
    site, waits_s = site_on_free_ports(folder, "tank"), []
    node = ("node", folder, "--id", ",".join(site.node_ids), "--sim")
    with running("fusion", folder), running(*node), running("sim", folder):
        time.sleep(2 * WARM_UP_S)
        for _ in range(runs):
            began_s = time.perf_counter()
            subprocess.run([*HYDROFIX, "ping", str(folder)], check=True, capture_output=True)
            waits_s.append(time.perf_counter() - began_s)
    print(
        f"hydrofix ping in the tank: median {np.median(waits_s):.1f} s, worst {max(waits_s):.1f} s"
    )


def one_node(site: Site, name: str, *source: object) -> None:
    with (
        running("fusion", site.folder),
        running("node", site.folder, "--id", "h1", *source) as node,
    ):
        time.sleep(2 * WARM_UP_S)
        read = meter(f"A node, from {name}", [node])
        time.sleep(30)
        read()


def demo(runs: int) -> None:
    waits_s = []
    for seed in range(runs):
        began_s, command = time.perf_counter(), [*HYDROFIX, "demo", "--seed", str(seed)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            next(line for line in child.stdout if json.loads(line).get("status") == "tracking")
            waits_s.append(time.perf_counter() - began_s)
            child.terminate()
    print(f"Demo to its first fix: median {np.median(waits_s):.1f} s, worst {max(waits_s):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", help="also time a node that records from this sound card")
    options = parser.parse_args()

    frame, month = int(time.time() * FRAMES_PER_SECOND), 30 * 86_400 * FRAMES_PER_SECOND
    message = wire.Features(2**32 - 1, month, frame, bytes(RECORD.itemsize))
    print(f"A feature message, a month into a run: {len(wire.encode(message))} bytes")
    with tempfile.TemporaryDirectory() as folder:
        for processes, every_s in itertools.product((10, 1), (3600, 3)):
            print(f"Ten nodes in {processes} process(es), and a ping every {every_s} s:")
            own = Path(folder) / f"{processes}-{every_s}"
            network(
                site_on_free_ports(own, "harbour", every_s=every_s),
                options.steps,
                processes=processes,
            )
        site, audio = site_on_free_ports(Path(folder), "harbour"), Path(folder) / "audio"
        render = [*HYDROFIX, "sim", folder, "--render", str(audio)]
        subprocess.run(render, check=True, capture_output=True)
        one_node(site, "a file", "--file", audio)
        if options.device:
            one_node(site, "a card", "--device", options.device)
        ping(Path(folder) / "tank", runs=5)
    demo(runs=5)


if __name__ == "__main__":
    main()
