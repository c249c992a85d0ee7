"""One run of a scenario: start the network, play the sea with its faults, and note what happens."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from hydrofix.core import sockets
from hydrofix.core.checks import Check, Verdict
from hydrofix.core.errors import MissingHardwareError, UserError
from hydrofix.core.feed import Message, subscribe_to_feed
from hydrofix.core.frames import FRAME_S, FRAMES_PER_SECOND
from hydrofix.core.site import Site
from hydrofix.core.sound_card import find_device
from hydrofix.fusion_center import control
from hydrofix.fusion_center.archive import copies_stored, database_path
from hydrofix.fusion_center.boundaries.outcome import in_brief
from hydrofix.fusion_center.console.process import ANNOUNCEMENT
from hydrofix.fusion_center.writer import COMMIT_EVERY_S
from hydrofix.sim_bridge.beats import Beat, Sea, paced
from hydrofix.sim_bridge.rig.bench import FUSION, LOOPBACK, open_bench
from hydrofix.sim_bridge.rig.faults import Fault, Timeline
from hydrofix.sim_bridge.rig.record import Record
from hydrofix.sim_bridge.rig.wiring import measure_wiring
from hydrofix.sim_bridge.scenario import Scenario
from hydrofix.sim_bridge.to_card import LEAD_S, Player, Wire, ahead
from hydrofix.sim_bridge.to_nodes import Bridge

log = logging.getLogger(__name__)

START_UP_S = 60
"""For the simulated nodes, on a slow machine."""
DRAIN_S = 30
BACKLOG_S = 1800


class Hardware(NamedTuple):
    real: Sequence[str] = ()
    """The nodes that run elsewhere. The rest are started here."""
    device: str | None = None
    """The card that is wired to the real nodes. Without one they listen to the bridge."""
    channels: int | None = None
    wait_s: float = 20


class Run:
    def __init__(self, site: Site, scenario: Scenario, sea: Sea, hardware: Hardware) -> None:
        assert sea.duration_s is not None
        self._site, self._scenario, self._sea, self._hardware = site, scenario, sea, hardware
        self._timeline = Timeline(scenario.faults, site.node_ids, sea.duration_s)
        self.record = Record(site, self._timeline, sea.duration_s)
        self._on_cards = hardware.real if hardware.device or not scenario.plays else ()
        self._health: Message = {}
        self._pings: list[Future[Message]] = []
        self._nodes_by_address: dict[str, list[str]] = {}

    def play(self, seed: int, logs: Path) -> Record:
        """Raises MissingHardwareError, or UserError."""
        real = self._hardware.real
        with ExitStack() as stack:
            player = self._open_card(stack) if self._hardware.device else None
            self._bench = bench = stack.enter_context(
                open_bench(
                    self._site, real, self._on_cards, self._timeline, self._spells, seed, logs
                )
            )
            self._feed = stack.enter_context(subscribe_to_feed(bench.site))
            bridge = stack.enter_context(closing(Bridge(bench.site)))
            bench.follow(self._timeline, -math.inf)
            log.info("%s", bench.children.await_line(FUSION, ANNOUNCEMENT))
            self._await_nodes(bridge)
            if real and not self._wait(2, self._spools_are_empty):
                log.info("Waiting for the real nodes to deliver what they have spooled.")
                self._wait(BACKLOG_S, self._spools_are_empty)
            wires, lead_s = self._wire_up(player) if player else ({}, 0)

            self.record.start_s = start_s = math.ceil(time.time() + lead_s + 0.2)
            log.info("Playing %g s of seed %d.", self.record.duration_s, seed)
            beats = self._spoiled(self._sea.beats(start_s, bench.site))
            if player:
                beats = ahead(beats, player, wires, lead_s)
            self._follow(paced(beats, start_s, speed=1), bridge, stack)
            self._drain()
        return self.record

    def _open_card(self, stack: ExitStack) -> Player:
        hardware = self._hardware
        try:
            device = find_device(name := str(hardware.device), "output", len(hardware.real))
            channels = hardware.channels or min(
                device["max_output_channels"], len(self._site.nodes)
            )
            player = Player(name, channels, self._scenario.rate_hz)
        except UserError as error:
            raise MissingHardwareError(str(error)) from None
        return stack.enter_context(closing(player))

    def _await_nodes(self, bridge: Bridge) -> None:
        hardware, network, on_cards = self._hardware, self._site.network, self._on_cards

        def absent(node_ids: Iterable[str]) -> list[str]:
            heard = {name for name, node in self._health.items() if node["address"]}
            return [n for n in node_ids if n not in heard & {*bridge.listeners(), *on_cards}]

        simulated = set(self._site.node_ids) - set(hardware.real)
        if not self._wait(START_UP_S, lambda: not absent(simulated)):
            raise UserError("The simulated nodes did not start. See their logs, beside the report.")
        if not self._wait(hardware.wait_s, lambda: not absent(hardware.real)):
            source = "--device" if on_cards else f"--sim, and bridge_host {network.bridge_host}"
            raise MissingHardwareError(
                f"{', '.join(absent(hardware.real))} did not join in {hardware.wait_s:g} s. Each "
                f"real node must run with {source}, and reach port {network.port} here."
            )
        for node_id, node in self._health.items():
            self._nodes_by_address.setdefault(node["address"], []).append(node_id)

    def _wire_up(self, player: Player) -> tuple[dict[str, Wire], float]:
        def wait(seconds: float) -> None:
            self._wait(seconds)
            player.check()

        real = self._hardware.real
        self._wait(self._hardware.wait_s, lambda: all(self._health[one]["frames"] for one in real))
        self._bench.real_until_s = time.time()
        log.info("Measuring the wiring of %d channels.", player.channels)
        wirings = measure_wiring(self._bench.site, player, real, wait)
        self.record.wiring = [
            Check(f"wiring of {n}", Verdict.OK, str(one)) for n, one in wirings.items()
        ]
        lead_s = LEAD_S + max(0, *(one.latency_s for one in wirings.values()))
        return {node_id: one.wire for node_id, one in wirings.items()}, lead_s

    def _spoiled(self, beats: Iterable[Beat]) -> Iterator[Beat]:
        for beat in beats:
            time_s = beat.end_s - self.record.start_s - FRAME_S / 2
            heard = ((n, self._timeline.spoiled(n, block, time_s)) for n, block in beat.heard)
            yield beat._replace(heard=[(node_id, block) for node_id, block in heard if block])

    def _follow(self, beats: Iterable[Beat], bridge: Bridge, stack: ExitStack) -> None:
        pings_s, pingers = sorted(self._scenario.pings_s), stack.enter_context(ThreadPoolExecutor())
        for beat in beats:
            bridge.publish(beat)
            time_s = beat.end_s - self.record.start_s
            if beat.vessel_m:
                self.record.truths_m[round(time_s * FRAMES_PER_SECOND)] = beat.vessel_m
            self._bench.follow(self._timeline, time_s)
            while pings_s and pings_s[0] <= time_s:
                self._pings.append(pingers.submit(control.ping, self._bench.site, LOOPBACK))
                pings_s.pop(0)
            self._listen()

    def _drain(self) -> None:
        """Let the last fixes, pings and spooled frames come in."""
        record, site = self.record, self._bench.site
        self._bench.follow(self._timeline, math.inf)
        self._wait(DRAIN_S, lambda: all(ping.done() for ping in self._pings))
        self._wait(1)
        self._health = {}
        self._wait(DRAIN_S, self._spools_are_empty)
        self._wait(4 * COMMIT_EVERY_S)
        span_s = int(record.start_s), math.ceil(record.duration_s)
        record.copies = copies_stored(database_path(site, simulated=False), site.node_ids, *span_s)

    def _spools_are_empty(self) -> bool:
        return bool(self._health) and all(one["spooled_s"] == 0 for one in self._health.values())

    def _spells(self, address: str) -> Iterator[tuple[Fault, float, float]]:
        """Nodes on one machine share its link, so each fault strikes that once."""
        start_s, struck = self.record.start_s, set()
        for node_id in self._nodes_by_address.get(address, ()):
            for fault, began_s, end_s in self._timeline.last_spells(node_id, time.time() - start_s):
                if id(fault) not in struck:
                    struck.add(id(fault))
                    yield fault, start_s + began_s, start_s + end_s

    def _wait(self, limit_s: float, is_done: Callable[[], bool] = lambda: False) -> bool:
        """Keep noting the feed until it is done or the time is up. Returns whether it is done."""
        until_s = time.monotonic() + limit_s
        while not (done := is_done()) and time.monotonic() < until_s:
            self._bench.children.check()
            self._feed.poll(50)
            self._listen()
        return done

    def _listen(self) -> None:
        for data, *_ in sockets.waiting(self._feed):
            self.record.note(message := in_brief(json.loads(data)), time.time())
            if message["type"] == "health":
                self._health = message["nodes"]
