"""Checks that both a node and the fusion center need: keys, link, clock and disk."""

import ctypes
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing

from hydrofix.core import budget, sockets, wire
from hydrofix.core.checks import Check, Verdict
from hydrofix.core.dialler import NO_ANSWER, Dialler
from hydrofix.core.errors import UserError
from hydrofix.core.keys import Keys
from hydrofix.core.site import Site
from hydrofix.core.times import DAY_S
from hydrofix.fusion_center.health import LOOSE_CLOCK_S, MAX_CLOCK_OFFSET_S

ANSWER_S = 6
PROBES = 4
SLOW_TRIP_S = 1.8
UNSYNCHRONISED = 5
"""TIME_ERROR, of adjtimex(2)."""


def check_keys(site: Site, owners: Sequence[str | None]) -> Check:
    """Of these nodes, or with None of the fusion center."""
    if not site.network.encrypt:
        is_open = not sockets.is_loopback(site.network.listen)
        detail = "Anyone who reaches the port can speak as any node. Set encrypt = true."
        return Check("keys", Verdict.FAILED if is_open else Verdict.WARNING, detail)
    keys = Keys(site)
    try:
        for owner in owners:
            keys.credentials(owner)
        enrolled = [one for one in site.node_ids if None in owners and not keys.is_revoked(one)]
        for node_id in enrolled:
            keys.public(node_id)
    except (UserError, OSError) as error:
        return Check("keys", Verdict.FAILED, str(error))
    secrets = [*site.folder.glob("keys/**/*.key_secret"), *site.folder.glob("keys/*.token")]
    if exposed := [path for path in secrets if path.stat().st_mode & 0o077]:
        return Check("keys", Verdict.FAILED, f"Others can read {exposed[0]}. Run chmod 600 on it.")
    if None in owners and (revoked := [one for one in site.node_ids if one not in enrolled]):
        detail = f"Revoked: {', '.join(revoked)}. `hydrofix enroll` lets a node in again."
        return Check("keys", Verdict.WARNING, detail)
    return Check("keys", Verdict.OK, "They are whole, and private.")


def check_link(site: Site, node_id: str | None) -> Iterator[Check]:
    """As this node, or as the operator. A node's clock is read against the fusion center's."""
    name = f"link of {node_id}" if node_id else "link"
    readings: list[tuple[float, float]] = []
    with closing(Dialler(site, node_id, None if node_id else site.network.listen)) as dialler:
        where = "{} port {}".format(*dialler.address)
        until_s, refusal = time.monotonic() + ANSWER_S, None
        dialler.offer(wire.Probe(time.time()))
        while len(readings) < PROBES and time.monotonic() < until_s and not refusal:
            refusal = dialler.refusal()
            for _, echo in wire.published(sockets.waiting(dialler.socket)):
                if isinstance(echo, wire.Echo):
                    readings.append(echo.reading(time.time()))
                    dialler.offer(wire.Probe(time.time()))
                    until_s = time.monotonic() + ANSWER_S
            dialler.socket.poll(100)
    if not readings:
        yield Check(name, Verdict.FAILED, f"The fusion center at {where}: {refusal or NO_ANSWER}.")
        return
    offset_s, trip_s = min(readings, key=lambda reading: reading[1])  # the quickest is surest
    detail = f"The fusion center at {where} answers in {1000 * trip_s:.0f} ms."
    if trip_s > SLOW_TRIP_S:
        yield Check(name, Verdict.WARNING, f"{detail} Frames will miss their steps.")
    else:
        yield Check(name, Verdict.OK, detail)
    if node_id:
        proven_s = abs(offset_s) - trip_s / 2
        verdict = Verdict.WARNING if proven_s > LOOSE_CLOCK_S else Verdict.OK
        verdict = Verdict.FAILED if proven_s > MAX_CLOCK_OFFSET_S else verdict
        detail = f"It is {offset_s:+.3f} ± {trip_s / 2:.3f} s from the fusion center's."
        mend = "" if verdict is Verdict.OK else " See `chronyc tracking` on both machines."
        yield Check(f"clock of {node_id}", verdict, detail + mend)


def check_clock() -> Check:
    if ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) in {UNSYNCHRONISED, -1}:
        detail = "Nothing keeps this clock. Install chrony, and see `chronyc sources`."
        return Check("clock", Verdict.WARNING, detail)
    return Check("clock", Verdict.OK, "It is synchronised.")


def check_disk(site: Site, needed_bytes: float, needed_for: str, mend: str) -> Check:
    if not os.access(site.folder, os.W_OK):
        detail = f"{site.folder} cannot be written. Check its owner, and the card."
        return Check("disk", Verdict.FAILED, detail)
    free_bytes = shutil.disk_usage(site.folder).free
    detail = f"{free_bytes / 1e9:.1f} GB are free, and {needed_for} {needed_bytes / 1e9:.2f} GB."
    if free_bytes < needed_bytes:
        return Check("disk", Verdict.FAILED, f"{detail} Free some space, or {mend}.")
    return Check("disk", Verdict.OK, detail)


def project_data(site: Site, nodes: int) -> Check:
    bytes_per_s = nodes * budget.link_bytes_per_s(site)
    month_gb = bytes_per_s * DAY_S * budget.MONTH_DAYS / 1e9
    detail = f"{nodes} node(s) will use about {bytes_per_s:,.0f} B/s, or {month_gb:.1f} GB a month."
    mend = "" if site.network.batch_s else " batch_s = 1 under [network] saves two thirds."
    return Check("data", Verdict.OK, detail + mend)
