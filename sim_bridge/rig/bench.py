"""A copy of the user's site, with a fusion center, the simulated nodes and their links running.

The copy has a database of its own and no outputs, so a test's vessel reaches no record or plotter.
"""

import math
import shutil
import socket
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from hydrofix.core import wire
from hydrofix.core.errors import UserError
from hydrofix.core.frames import FRAMES_PER_SECOND
from hydrofix.core.keys import Keys
from hydrofix.core.site import SITE_FILE, Site
from hydrofix.core.site_edits import write_copy
from hydrofix.fusion_center.archive import database_path, reading
from hydrofix.fusion_center.console.ports import listening
from hydrofix.fusion_center.store import Delivery, Store
from hydrofix.fusion_center.tracking.model import own_model_path
from hydrofix.sim_bridge.processes import Children, free_ports
from hydrofix.sim_bridge.rig.faults import OF_CLOCKS, OF_LINKS, Kind, Timeline
from hydrofix.sim_bridge.rig.lines import Lines, Spells

FUSION = "fusion"
LOOPBACK = "127.0.0.1"


class Bench:
    def __init__(self, site: Site, children: Children) -> None:
        self.site, self.children = site, children
        self._commands: dict[str, Sequence[object]] = {FUSION: ("fusion", site.folder)}
        self._boards: dict[str, str] = {}
        self.real_until_s = math.inf
        """Until then, nodes on cards heard real water, which belongs in the site's own store."""

    def add_board(self, node_ids: Sequence[str], port: int) -> None:
        """One process for these nodes, which dials this port."""
        name = f"node-{node_ids[0]}"
        file = self.site.folder / f"{name}.toml"
        write_copy(self.site, file, {"network": {"port": port}}, without=())
        self._commands[name] = "node", file, "--id", ",".join(node_ids), "--sim"
        self._boards[name] = node_ids[0]

    def follow(self, timeline: Timeline, time_s: float) -> None:
        """Kill each process whose time has come, and start those that should be running."""
        self.children.check()
        for name, command in self._commands.items():
            if name == FUSION:
                node_ids, kind = self.site.node_ids, Kind.FUSION_DEATH
            else:
                node_ids, kind = (self._boards[name],), Kind.DEATH
            is_dead = any(timeline.has(node_id, time_s, kind) for node_id in node_ids)
            if is_dead and name in self.children:
                self.children.kill(name)
            elif not is_dead and name not in self.children:
                self.children.start(name, *command)


@contextmanager
def open_bench(
    site: Site,
    real: Collection[str],
    on_cards: Collection[str],
    timeline: Timeline,
    spells: Spells,
    seed: int,
    logs: Path,
) -> Iterator[Bench]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hydrofix-rig-")))
        copy = _copy(site, folder, real)
        lines = stack.enter_context(closing(Lines(copy.network.port, spells, seed)))
        if real:
            lines.serve(_port_of(site))
        bench = Bench(copy, Children(logs))
        stack.callback(_keep_real_frames, bench, site, on_cards)
        stack.callback(bench.children.close)
        for node_ids in _boards([one for one in site.node_ids if one not in real], timeline):
            lines.serve(listener := socket.create_server((LOOPBACK, 0)))
            bench.add_board(node_ids, listener.getsockname()[1])
        yield bench


def _keep_real_frames(bench: Bench, site: Site, node_ids: Collection[str]) -> None:
    """Real nodes hand their spools to whichever fusion center answers, and then forget them."""
    source = database_path(bench.site, simulated=False)
    if not (node_ids and source.exists()):
        return
    with reading(source) as db, closing(Store(database_path(site, simulated=False))) as store:
        sql = "SELECT second, node, run, records FROM features WHERE second + 1 <= ?"
        found = db.execute(sql, (bench.real_until_s,))
        while rows := found.fetchmany(10_000):
            heard = (
                Delivery(node_id, wire.Features(run, 0, second * FRAMES_PER_SECOND, records))
                for second, node_id, run, records in rows
                if node_id in node_ids
            )
            store.write([], heard)


def _copy(site: Site, folder: Path, real: Collection[str]) -> Site:
    network: dict[str, object] = {**free_ports("port", "feed_port", "bridge_port", "console_port")}
    network |= dict.fromkeys(
        ("host", "listen", "feed_host", "bridge_host", "console_host"), LOOPBACK
    )
    if real:  # they look for the bridge where the site says
        del network["bridge_host"], network["bridge_port"]
    changes = {"network": network}
    if own_model_path(site).exists() or site.tracker.model:
        changes["tracker"] = {"model": str(own_model_path(site).absolute())}
    if site.ping:
        files = {"model": site.ping.model, "waveform": site.ping.waveform}
        paths = {key: (site.folder / name).absolute() for key, name in files.items() if name}
        changes["ping"] = {key: str(path) for key, path in paths.items() if path.is_file()}
    copy = write_copy(site, folder / SITE_FILE, changes, without=("output", "console"))
    keys, copied = Keys(site), Keys(copy)
    copied.make_folders()
    if real and site.network.encrypt:
        for owner, kind in [(None, "key"), (None, "key_secret"), *((one, "key") for one in real)]:
            keys.public(owner)  # which says what is missing
            shutil.copy(keys.path(owner, kind), copied.path(owner, kind))
    copied.make_missing()
    return copy


def _port_of(site: Site) -> socket.socket:
    host, port = site.network.listen, site.network.port
    try:
        return listening(host, port)
    except OSError as error:
        raise UserError(
            f"Real nodes dial {host} port {port}, which cannot be opened: {error.strerror}. Stop "
            "the site's own fusion center while the scenario runs."
        ) from None


def _boards(node_ids: Sequence[str], timeline: Timeline) -> list[list[str]]:
    """Nodes share a process, and so a clock and a link, only if no such fault strikes them."""
    own = {
        node_id
        for fault in timeline.faults
        if fault.kind in {Kind.DEATH, Kind.UNPLUG, *OF_LINKS, *OF_CLOCKS}
        for node_id in timeline.victims(fault)
    }
    shared = [node_id for node_id in node_ids if node_id not in own]
    alone = [[node_id] for node_id in node_ids if node_id in own]
    return [*alone, shared] if shared else alone
