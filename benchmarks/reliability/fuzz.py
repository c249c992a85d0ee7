"""Coverage-guided fuzzing of all that a message can reach. Needs `pip install atheris`.

    fuzz.py -runs=1000000

An input's first byte picks the sender and the pause before it, and the rest is the message. State
is kept between inputs, as in a running fusion center. What it finds belongs in tests/.
"""

import json
import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

OWN_CODE = ["hydrofix", "msgpack"]

with atheris.instrument_imports(include=OWN_CODE):
    from hydrofix import Tracker
    from hydrofix.core import wire
    from hydrofix.core.new_site import create_site
    from hydrofix.core.site_edits import write_copy
    from hydrofix.fusion_center.boundaries.pinger import Pinger
    from hydrofix.fusion_center.center import Center, acknowledgements
    from hydrofix.fusion_center.store import Delivery, Store
    from hydrofix.node.outbox import Outbox

START_S = 1_798_884_000.0
RECORD = bytes([1, 16, 39, 40, 0, 0, 38, 0, 0, *[120] * 6])
SEEDS = [
    wire.Features(7, 12, int(25 * START_S), RECORD * 25),
    wire.Features(9, 0, int(25 * START_S) + 3, RECORD),
    wire.Ack(7, ((0, 5), (9, 12))),
    wire.Status(START_S, 0.01, 0.02, "a fault", "a warning", 25),
    wire.Echo(START_S, START_S),
    wire.Audio(START_S, 48_000, bytes(16)),
    wire.Tick(START_S, (1.0, 2.0, -2.0)),
    wire.Fetch(START_S, START_S, START_S, 0),
    wire.Piece(START_S + 1, 0, 1, 48_000, 0.5, bytes(range(64))),
    wire.Acknowledge(START_S, (1, 2)),
    wire.Probe(START_S),
    wire.Refused("no"),
]
FRESH_EVERY = 300
"""Messages, after which the clock is put back to where the seeds' frames are live."""


class Target:
    def __init__(self, folder: Path) -> None:
        site = create_site(folder)
        self._site = write_copy(site, site.file, {"ping": {"emitter_m": [0, 9, -2]}}, without=())
        self._tracker, self._store, self._count = Tracker(site), Store(folder / "db"), 0
        self._store.db.execute("PRAGMA synchronous = OFF")

    def __call__(self, data: bytes) -> None:
        if self._count % FRESH_EVERY == 0:
            self._now_s, self._pinger = START_S, Pinger(self._site)
            self._center, self._deliveries = Center(self._site, self._tracker, START_S), []
            self._pinger.wanted = True
            self._pinger.begin(START_S, ())
        self._count, choice = self._count + 1, int.from_bytes(data[:1])
        self._now_s += choice % 3 * 0.01
        node_id = self._site.node_ids[choice % 10]
        match self._center.receive(node_id, data[1:], self._now_s):
            case Delivery() as delivery:
                self._deliveries.append(delivery)
            case wire.Piece() as piece:
                self._pinger.receive(node_id, piece)
            case wire.Status(sent_s):
                wire.encode(wire.Echo(sent_s, START_S))
            case None:
                with suppress(wire.MalformedError):
                    if isinstance(ack := wire.decode(data[1:]), wire.Ack):
                        Outbox().acknowledge(ack)
        if self._count % FRESH_EVERY == 0:
            self._conclude()

    def _conclude(self) -> None:
        fixes = list(self._center.fixes(self._now_s + 5))
        self._store.write(fixes, self._deliveries)
        for _, ack in acknowledgements(self._deliveries):
            wire.decode(wire.encode(ack))
        self._pinger.collect(self._now_s + 60, ())
        report = self._center.report(self._now_s, None)
        json.dumps([report, *(fix.as_json() for fix in fixes)], allow_nan=False).encode()


def main() -> None:
    logging.disable()
    with tempfile.TemporaryDirectory() as name:
        (corpus := Path(name) / "corpus").mkdir()
        for number, message in enumerate(SEEDS):
            (corpus / str(number)).write_bytes(bytes([number]) + wire.encode(message))
        atheris.Setup([*sys.argv, "-max_len=4096", str(corpus)], Target(Path(name) / "site"))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
