"""The fusion center's process: the sockets, the store and the loop around `Center`."""

import gc
import json
import logging
import resource
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from hydrofix.core import sockets, wire
from hydrofix.core.clock import Clock
from hydrofix.core.feed import open_feed
from hydrofix.core.keys import OPERATOR
from hydrofix.core.service import Watchdog
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.fusion_center.archive import database_path
from hydrofix.fusion_center.boundaries.live_map import LiveMap
from hydrofix.fusion_center.boundaries.outcome import Outcome
from hydrofix.fusion_center.boundaries.pinger import Pinger
from hydrofix.fusion_center.boundaries.worker import Worker
from hydrofix.fusion_center.center import Center, acknowledgements
from hydrofix.fusion_center.console.process import ConsoleProcess
from hydrofix.fusion_center.gate import Gate, Letter
from hydrofix.fusion_center.health import State
from hydrofix.fusion_center.history import History
from hydrofix.fusion_center.lookout import Lookout
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.store import Delivery, Store
from hydrofix.fusion_center.tracking.model import NoModelError, needs_tracker
from hydrofix.fusion_center.tracking.tracker import Tracker
from hydrofix.fusion_center.writer import Writer

log = logging.getLogger(__name__)

TURN_S = 0.04
PAUSE_S = 0.5
SOONEST_REPORT_S, LATEST_REPORT_S = 0.9, 1.02


class FusionDaemon:
    def __init__(self, site: Site, database: Path | None, follow_bridge: bool) -> None:
        network = site.network
        self._clock = Clock()
        # Each node holds a file descriptor, and the usual limit is 1,024.
        with suppress(ValueError):
            _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
        self._tracker = tracker = _tracker_of(site)
        plan = Plan.of(site, tracker.model.contract if tracker else None)
        with ExitStack() as stack:
            self._pinger = self._worker = None
            if site.ping:
                self._pinger = Pinger(site)
                self._worker = stack.enter_context(closing(Worker(site)))
            guard = ThreadAuthenticator()
            guard.start()
            stack.callback(guard.stop)
            self._gate = stack.enter_context(closing(Gate(site, guard)))
            self._feed = stack.enter_context(open_feed(site, guard))
            self._ticks = None
            if follow_bridge:
                self._ticks = stack.enter_context(
                    sockets.subscribe(network.bridge_host, network.bridge_port, wire.TICK_TOPIC)
                )
            database = database or database_path(site, follow_bridge)
            store = Store(database)
            if tracker and (memory := store.memory()):
                tracker.resume(memory, self._clock.now_s())
            self._lookout, history = Lookout(plan), History(database)
            self._map = LiveMap(site, history.last_survey()) if site.ping else None
            if stored_s := history.span_s():
                past = history.last_alerts(), history.last_placed(), stored_s[1]
                self._lookout.resume(*past, self._clock.now_s())
            console = stack.enter_context(closing(ConsoleProcess(site, plan, database)))
            self._writer = Writer(store, site.storage)
            self._opened = stack.pop_all()
        self._center = Center(site, tracker, self._clock.now_s())
        log.info(
            "Listening for nodes on %s port %d. Results go to tcp://%s:%d and %s.",
            *(network.listen, network.port, network.feed_host, network.feed_port, database),
        )
        log.info("%s", console.announcement)

    def run(self) -> None:
        """Until the user interrupts."""
        poller, watchdog, was_idle = zmq.Poller(), Watchdog(), True
        sys.setswitchinterval(0.001)  # so that the writer's thread gives way to a fix
        gc.freeze()  # or a full collection would walk every module, and hold one up
        for socket in filter(None, [self._gate.socket, self._ticks]):
            poller.register(socket, zmq.POLLIN)
        began_s = reported_s = turned_s = time.monotonic()
        try:
            while True:
                is_idle = not poller.poll(round(TURN_S * 1000))
                if time.monotonic() - turned_s > PAUSE_S:
                    time.sleep(2 * TURN_S)  # for ZeroMQ to read what came while this process stood
                turned_s = time.monotonic()
                self._turn()
                # Nodes send in bursts. Just after one, a commit or a report holds up no fix.
                is_lull, was_idle = is_idle and not was_idle, is_idle
                if is_lull:
                    self._writer.nudge()
                is_due = turned_s - reported_s >= (SOONEST_REPORT_S if is_lull else LATEST_REPORT_S)
                if is_due or self._center.has_news(self._now_s()):
                    reported_s = turned_s
                    self._report(reported_s - began_s)
                    if self._writer.is_alive:
                        watchdog.beat()
        finally:
            with self._opened:
                self._writer.close()
                self._acknowledge()

    def _turn(self) -> None:
        # Read before the messages are, so that a pause in here makes no node seem late.
        began_s = self._now_s()
        for letter in self._gate.receive(began_s):
            if letter.sender == OPERATOR:
                self._hear_operator(letter)
            else:
                self._hear_node(letter)
        for fix in self._center.fixes(began_s):
            self._feed.send_json(fix.as_json())
            self._writer.results.append(fix)
            self._lookout.note_fix(fix)
            if self._tracker and self._tracker.memory:
                self._writer.memory = self._tracker.memory, self._tracker.model.digest
        self._publish_alerts()
        if self._pinger and self._worker:
            self._tend_ping(self._pinger, self._worker, began_s)
        self._acknowledge()

    def _hear_node(self, letter: Letter) -> None:
        match self._center.receive(letter.sender, letter.data, self._now_s()):
            case Delivery() as delivery:
                self._gate.follow(letter)
                self._writer.deliveries.append(delivery)
            case wire.Status(sent_s):
                self._gate.follow(letter)
                self._echo(letter, sent_s)
            case wire.Probe(sent_s):
                self._echo(letter, sent_s)
            case wire.Piece() as piece if self._pinger:
                self._pinger.receive(letter.sender, piece)

    def _report(self, uptime_s: float) -> None:
        self._gate.check_keys()
        now_s, writer = self._clock.now_s(), self._writer
        health = self._center.report(now_s, writer.fault, self._gate.faults(now_s))
        nodes = health["nodes"].items()
        for node_id, node in nodes:
            node["address"] = self._gate.addresses.get(node_id)
        failed = {name: node["fault"] for name, node in nodes if node["state"] is State.FAILED}
        self._lookout.note_failures(failed, now_s)
        self._publish_alerts()
        health |= {"uptime_s": round(uptime_s, 3), "unacknowledged": self._lookout.unacknowledged}
        health |= {"store_bytes": writer.pruner.size_bytes, "pruned": writer.pruner.pruned}
        self._feed.send_json(health)

    def _publish_alerts(self) -> None:
        if changed := self._lookout.changes():
            self._writer.results.extend(changed)
            alerts, now = [alert.as_json() for alert in changed], format_time(self._clock.now_s())
            self._feed.send_json({"type": "alerts", "time": now, "alerts": alerts})

    def _hear_operator(self, letter: Letter) -> None:
        with suppress(wire.MalformedError):
            match wire.decode(letter.data):
                case wire.Acknowledge(sent_s, alert_ids):
                    self._lookout.acknowledge(alert_ids, self._now_s())
                    self._publish_alerts()
                    self._echo(letter, sent_s)
                case wire.Probe(sent_s):
                    self._echo(letter, sent_s)
                case wire.PingNow(sent_s, emitter_m):
                    self._echo(letter, sent_s)
                    self._gate.hold_operator(letter.route)
                    self._want_ping(emitter_m)

    def _echo(self, letter: Letter, sent_s: float) -> None:
        self._gate.answer(letter.route, wire.Echo(sent_s, self._now_s()))

    def _want_ping(self, emitter_m: Sequence[float] | None) -> None:
        if self._pinger:
            self._pinger.wanted, self._pinger.wanted_at_m = True, emitter_m
        else:
            reason = "The fusion center started with no [ping] in its site. Restart it."
            self._conclude(Outcome.failed(self._now_s(), reason))

    def _tend_ping(self, pinger: Pinger, worker: Worker, now_s: float) -> None:
        streaming = self._center.streaming(now_s)
        if not worker.busy and (ping := pinger.begin(now_s, streaming)):
            news = {"type": "ping", "time": format_time(ping.emit_s), "emitter_m": pinger.emitter_m}
            self._feed.send_json(news)
            if pinger.drowns_steps:
                self._center.drowned_s.append((ping.start_s, ping.end_s))
        for node_id, fetch in pinger.fetches(now_s):
            self._gate.send(node_id, fetch)
        if recorded := pinger.collect(now_s, streaming):
            worker.submit(*recorded, pinger.emitter_m)
        if outcome := worker.outcome():
            pinger.wanted, pinger.wanted_at_m = False, None  # whoever asked meanwhile gets this one
            self._conclude(self._map.add(outcome) if self._map else outcome)

    def _conclude(self, outcome: Outcome) -> None:
        self._feed.send_json(outcome.in_full())
        self._writer.results.append(outcome)
        self._gate.answer_operators(wire.Outcome(json.dumps(outcome.message)))

    def _now_s(self) -> float:
        if self._ticks:
            for _, tick in wire.published(sockets.waiting(self._ticks)):
                if isinstance(tick, wire.Tick):
                    self._clock.set(tick.time_s)
        return self._clock.now_s()

    def _acknowledge(self) -> None:
        for node_id, ack in acknowledgements(self._writer.committed()):
            self._gate.send(node_id, ack)


def _tracker_of(site: Site) -> Tracker | None:
    try:
        return Tracker(site)
    except NoModelError as error:
        if needs_tracker(site):
            raise
        log.warning("No vessel is tracked. %s", error)
        return None
