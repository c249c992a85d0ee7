"""How soon a command answers, and a node sends its first frame, beside importing numpy."""

import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import zmq
from zmq.auth.thread import ThreadAuthenticator

from hydrofix import Site
from hydrofix.cli.demo_network import site_on_free_ports
from hydrofix.core import wire
from hydrofix.core.times import format_time
from hydrofix.fusion_center.gate import Gate
from timing import HYDROFIX, QUIET, race, row


def to_first_frame(site: Site, gate: Gate, audio: Path, nodes: list[subprocess.Popen]) -> None:
    """Each start is of another node, so that no earlier one's frame is taken for its own."""
    node_id = site.node_ids[len(nodes)]
    arguments = "node", site.folder, "--id", node_id, "--file", audio
    arguments += "--start", format_time(time.time())  # or it would wait for its fellows
    nodes.append(subprocess.Popen([*HYDROFIX, *arguments], **QUIET))
    while gate.socket.poll(10_000, zmq.POLLIN):
        for letter in gate.receive(0):
            if letter.sender == node_id and isinstance(wire.decode(letter.data), wire.Features):
                nodes[-1].kill()
                return
    raise TimeoutError(node_id)


def main(folder: Path) -> None:
    site, audio, nodes = site_on_free_ports(folder, "harbour"), folder / "sea.wav", []
    soundfile.write(audio, np.random.default_rng(0).normal(0, 0.01, 480_000), 48_000)
    run, guard = partial(subprocess.run, check=True, **QUIET), ThreadAuthenticator()
    guard.start()
    with closing(Gate(site, guard)) as gate:
        taken_s = race(
            {
                "Importing numpy": partial(run, [sys.executable, "-c", "import numpy"]),
                "`hydrofix --help`": partial(run, [*HYDROFIX, "--help"]),
                "A node, to its first frame": partial(to_first_frame, site, gate, audio, nodes),
            },
            rounds=len(site.nodes) - 1,
        )
    guard.stop()
    for node in nodes:
        node.wait()
    for name, one_s in taken_s.items():
        row(name, f"{1000 * one_s:.0f} ms", f"{one_s / taken_s['Importing numpy']:.1f} ×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
