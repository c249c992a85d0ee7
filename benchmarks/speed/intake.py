"""How many nodes one fusion center takes, beside a program that only receives and unpacks.

Each node is a CURVE connection with its own key, and sends a message for every frame and a status
every second. The senders have one core, and the receiver has the other.
"""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import msgpack
import numpy as np
import psutil
import zmq

from hydrofix import Site
from hydrofix.core import sockets, wire
from hydrofix.core.features import Extractor
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center import archive
from hydrofix.fusion_center.roster import Roster
from hydrofix.sim_bridge.processes import free_ports
from timing import row, running

WARM_UP_S = 6
SENDING_CORE, RECEIVING_CORE = 0, 1


def large_site(folder: Path, nodes: int) -> Site:
    folder.mkdir()
    places = (f"n{n},{20 * (n % 30)},{20 * (n // 30)},-5\n" for n in range(nodes))
    (folder / "nodes.csv").write_text("id,x,y,z\n" + "".join(places))
    ports = free_ports("port", "feed_port", "bridge_port")
    site = create_site(folder, "harbour", folder / "nodes.csv", **ports)
    Keys(site).make_missing()
    return site


def send(site: Site, receiver: psutil.Process, duration_s: int, burst: int) -> tuple[float, range]:
    """Returns the receiver's share of a core, and the frames that were sent meanwhile."""
    noise = np.random.default_rng(0).normal(0, 0.01, (1, 1920)).astype(np.float32)
    record = Extractor(48_000, 174).measure(noise, np.zeros(1)).tobytes()
    keys = Keys(site)
    with ExitStack() as stack:
        nodes = [stack.enter_context(sockets.new_socket(zmq.DEALER)) for _ in site.nodes]
        for node_id, socket in zip(site.node_ids, nodes, strict=True):
            for option, value in keys.credentials(node_id).items():
                socket.set(option, value)
            socket.sndtimeo = 5000
            sockets.connect(socket, "127.0.0.1", site.network.port)
        start = (int(time.time()) + 4) * FRAMES_PER_SECOND
        first = start + WARM_UP_S * FRAMES_PER_SECOND
        end = first + duration_s * FRAMES_PER_SECOND
        for frame in range(start, end, burst):
            time.sleep(max((frame + burst) * FRAME_S - time.time(), 0))
            if frame == first:
                receiver.cpu_percent()
            messages = [wire.Features(1, n - start, n, record) for n in range(frame, frame + burst)]
            if frame % FRAMES_PER_SECOND == 0:
                messages.append(wire.Status(time.time(), 0.0, 0.001, None))
            packed = list(map(wire.encode, messages))
            for socket in nodes:
                for data in packed:
                    socket.send(data)
        assert time.time() < end * FRAME_S + 0.5, "the senders could not keep up"
        share = receiver.cpu_percent()
        time.sleep(0.5)
    return share, range(first, end)


def only_unpack(site: Site) -> None:
    os.sched_setaffinity(0, {RECEIVING_CORE})
    socket = sockets.new_socket(zmq.ROUTER)
    socket.curve_publickey, socket.curve_secretkey = Roster(site).pair
    socket.curve_server = True
    sockets.bind(socket, "127.0.0.1", site.network.port, "listen", "port")
    while True:
        socket.recv()
        msgpack.unpackb(socket.recv())


def measure(site: Site, duration_s: int, burst: int) -> None:
    bare = multiprocessing.get_context("spawn").Process(target=only_unpack, args=(site,))
    bare.start()
    try:
        bare_share, _ = send(site, psutil.Process(bare.pid), duration_s, burst)
    finally:
        bare.kill()

    os.sched_setaffinity(0, {RECEIVING_CORE})
    topic = b'{"type": "health"'
    with (
        running("fusion", site.folder) as fusion,
        closing(sockets.subscribe("127.0.0.1", site.network.feed_port, topic)) as feed,
    ):
        os.sched_setaffinity(0, {SENDING_CORE})
        assert feed.poll(60_000), "the fusion center did not start"
        share, sent = send(site, fusion, duration_s, burst)
        megabytes = fusion.memory_info().rss / 1e6
        health = json.loads(list(sockets.waiting(feed))[-1][0])["nodes"].values()
        fusion.kill()  # so that only what was on the disk half a second after the end counts
    path = archive.database_path(site, False)
    stored = sum(
        np.count_nonzero(frames.within(sent.start, sent.stop).records["flags"])
        for _, by_node in archive.stored_frames(path, site.node_ids, (0, np.inf))
        for _, frames in by_node
    )
    late = sum(node["unused"] for node in health)
    stored_share = f"{stored / len(sent) / len(site.nodes):.2%}"
    cost = f"{share:.0f}%, {megabytes:.0f} MB"
    row(len(site.nodes), burst, f"{bare_share:.0f}%", cost, stored_share, late)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 500, 1000])
    parser.add_argument("--bursts", type=int, nargs="+", default=[5, 1], help="frames at a time")
    parser.add_argument("--duration", type=int, default=20)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    zmq.Context.instance().max_sockets = 4096
    os.sched_setaffinity(0, {SENDING_CORE})
    row("Nodes", "Frames at a time", "Unpacking alone", "Fusion center", "Stored", "Late")
    with tempfile.TemporaryDirectory() as folder:
        for nodes in options.nodes:
            for burst in options.bursts:
                site = large_site(Path(folder) / f"{nodes}-{burst}", nodes)
                measure(site, options.duration, burst)


if __name__ == "__main__":
    main()
