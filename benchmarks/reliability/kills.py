"""Killing the fusion center and the nodes, and cutting the link between two network namespaces.

Needs root, iproute2 and nftables.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from hydrofix import Site
from hydrofix.core import budget
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND, Flag
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.core.site_edits import write_copy
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.archive import copies_stored, span_s, stored_records

SHORE, SEA = f"hydrofix-shore-{os.getpid()}", f"hydrofix-sea-{os.getpid()}"
SHORE_ADDRESS = "10.231.0.1"
SCENARIO = "rate_hz = 16000\nseed = 3\n[[vessel]]\nlevel_db = 158\n"
CUT = b"""table inet cut {
    chain incoming { type filter hook input priority 0; iifname "wire" drop; }
}"""
ETHERNET_BYTES = 14


def ip(words: str) -> str:
    return subprocess.check_output(["ip", *words.split()], text=True)


@contextmanager
def namespaces() -> Iterator[None]:
    with ExitStack() as stack:
        for name in (SHORE, SEA):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"link add wire netns {SHORE} type veth peer name wire netns {SEA}")
        for name, address in [(SHORE, SHORE_ADDRESS), (SEA, "10.231.0.2")]:
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        yield


@contextmanager
def partition() -> Iterator[None]:
    """Both ends drop what comes in, so that neither is told of it."""
    for name in (SHORE, SEA):
        subprocess.run(["ip", "netns", "exec", name, "nft", "-f", "-"], input=CUT, check=True)
    yield
    for name in (SHORE, SEA):
        ip(f"netns exec {name} nft delete table inet cut")


class Network(ExitStack):
    def __init__(self, boards: list[str], **network: float) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        site = create_site(folder)
        Keys(site).make_missing()
        changes = {"network": {"host": SHORE_ADDRESS, "listen": SHORE_ADDRESS, **network}}
        self.site: Site = write_copy(site, site.file, changes, without=())
        self.database = folder / "hydrofix.sqlite"
        (folder / "scenario.toml").write_text(SCENARIO)
        self.enter_context(namespaces())
        self.tracked_s = 0.0
        self.fusion = self.start(SHORE, "fusion")
        self.boards = {ids: self.start(SEA, "node", "--id", ids, "--sim") for ids in boards}
        self.bridge = self.start(SEA, "sim", "--scenario", str(folder / "scenario.toml"))
        watch = self.start(SHORE, "watch", stdout=subprocess.PIPE)
        threading.Thread(target=self._follow, args=[watch], daemon=True).start()
        self.until_tracking()

    def start(
        self, where: str, command: str, *options: str, stdout: int = subprocess.DEVNULL
    ) -> subprocess.Popen:
        program = ["ip", "netns", "exec", where, sys.executable, "-P", "-m", "hydrofix", command]
        child = subprocess.Popen(
            [*program, self.site.folder, *options], stdout=stdout, stderr=subprocess.DEVNULL
        )
        self.callback(kill, child)
        return child

    def until_tracking(self) -> float:
        """How long until a step that ends after this moment is published as tracking."""
        began_s = time.time()
        while self.tracked_s <= began_s:
            assert time.time() - began_s < 60, "tracking never came back"
            time.sleep(0.01)
        return time.time() - began_s

    def settle(self) -> tuple[int, int]:
        """Returns the first stored second, and how many there are up to now."""
        self.until_tracking()
        end_s = int(time.time())
        time.sleep(10)  # for the spools
        first_s = int(span_s(self.database)[0])
        return first_s, end_s - first_s

    def _follow(self, watch: subprocess.Popen) -> None:
        for fix in map(json.loads, watch.stdout):
            if fix["status"] == "tracking":
                self.tracked_s = parse_time(fix["time"])


def kill(child: subprocess.Popen) -> None:
    child.kill()
    child.wait()


def summary(waits_s: list[float]) -> str:
    return f"median {np.median(waits_s):.1f} s, worst {max(waits_s):.1f} s"


def fusion_kills(kills: int, partitions: int, draws: random.Random) -> None:
    with Network([",".join(f"h{number}" for number in range(1, 11))]) as network:
        after_kill_s, after_partition_s = [], []
        for number in range(kills):
            kill(network.fusion)
            network.fusion = network.start(SHORE, "fusion")
            if number % 5 == 0:
                after_kill_s.append(network.until_tracking())
            # Some kills fall within its start-up, and others amid commits.
            time.sleep(draws.uniform(0.2, 2.5))
        for _ in range(partitions):
            network.until_tracking()
            with partition():
                time.sleep(draws.uniform(1, 14))
            after_partition_s.append(network.until_tracking())
        copies = copies_stored(network.database, network.site.node_ids, *network.settle())
    counts = np.concatenate(list(copies.values()))
    print(
        f"{kills} kills of the fusion center and {partitions} partitions: of {len(counts):,} "
        f"frames, {(counts == 0).sum()} are lost and {(counts > 1).sum()} doubled"
    )
    print(f"Tracking again after a kill, with its start-up: {summary(after_kill_s)}")
    print(f"Tracking again after a partition: {summary(after_partition_s)}")


def node_kills(kills: int, draws: random.Random) -> None:
    """Every other pair of kills falls in a partition, at any moment from its start."""
    with Network(["h1", "h3", "h8", "h10", "h2,h4,h5,h6,h7,h9"]) as network:
        victims, killed = ["h1", "h3", "h8", "h10"], []
        for number in range(0, kills, 2):
            with partition() if number % 4 else ExitStack():
                for node_id in draws.sample(victims, 2):
                    time.sleep(draws.uniform(0, 1.2))
                    killed.append((node_id, time.time(), bool(number % 4)))
                    kill(network.boards[node_id])
                    network.boards[node_id] = network.start(SEA, "node", "--id", node_id, "--sim")
            time.sleep(3)
        first_s, seconds = network.settle()
        flags = stored_records(network.database, victims, first_s, seconds)["flags"].reshape(4, -1)
    lost_s, marked = {False: [], True: []}, 0
    for node_id, at_s, was_cut in killed:
        own, at = flags[victims.index(node_id)], int((at_s - first_s) * FRAMES_PER_SECOND)
        lost_s[was_cut].append(FRAME_S * (at - 1 - np.flatnonzero(own[:at])[-1]))
        marked += bool(own[at + 2 :][own[at + 2 :] > 0][0] & Flag.GAP)
    print(f"{len(killed)} kills of nodes, of which {marked} are marked as a gap. Lost at each:")
    for was_cut, losses_s in lost_s.items():
        link = "down" if was_cut else "up"
        print(f"  link {link}: median {np.median(losses_s):.2f} s, worst {max(losses_s):.2f} s")


def wire_bytes(seconds: int, **keys: float) -> None:
    def counts() -> np.ndarray:
        (link,) = json.loads(ip(f"-n {SEA} -json -stats link show wire"))
        ways = link["stats64"]["tx"], link["stats64"]["rx"]
        return np.array([way["bytes"] - ETHERNET_BYTES * way["packets"] for way in ways])

    with Network([",".join(f"h{number}" for number in range(1, 11))], **keys) as network:
        time.sleep(3)
        before = counts()
        time.sleep(seconds)
        up, down = (counts() - before) / seconds / len(network.site.nodes)
        projected = budget.link_bytes_per_s(network.site)
    measured = f"{up:.0f} B/s up and {down:.0f} down"
    print(f"A node with {keys or 'defaults'}: {measured}; {projected:.0f} projected in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["fusion", "nodes", "bytes"])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--partitions", type=int, default=15)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.part == "fusion":
        fusion_kills(options.kills, options.partitions, random.Random(options.seed))
    elif options.part == "nodes":
        node_kills(options.kills, random.Random(options.seed))
    else:
        for keys in ({}, {"batch_s": 0.2}, {"batch_s": 1}):
            wire_bytes(20, **keys)


if __name__ == "__main__":
    main()
