"""Checks of the fusion center: its site, its models, its store, and what it sees of the nodes."""

import json
import time
from collections.abc import Iterator
from typing import Any

from hydrofix.core import budget
from hydrofix.core.checks import Check, Verdict
from hydrofix.core.errors import UserError
from hydrofix.core.feed import subscribe_to_feed
from hydrofix.core.site import Site
from hydrofix.core.sockets import is_loopback
from hydrofix.doctor.machine import check_disk
from hydrofix.fusion_center.archive import database_path
from hydrofix.fusion_center.boundaries.survey import Surveyor
from hydrofix.fusion_center.console.coastline import read_coastline
from hydrofix.fusion_center.health import State
from hydrofix.fusion_center.history import History
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.tracking.model import NoModelError, load_model, needs_tracker

REPORT_S = 3


def check_site(site: Site) -> Check:
    try:
        plan = Plan.with_any_model(site)
        read_coastline(site, plan)
        if site.outputs:
            plan.frame_for("An [[output]]")
    except (UserError, OSError) as error:
        return Check("site", Verdict.FAILED, str(error))
    if is_loopback(site.network.listen):
        detail = 'Only nodes on this machine can dial in. Set listen = "0.0.0.0" under [network].'
        return Check("site", Verdict.WARNING, detail)
    return Check("site", Verdict.OK, f"It has {len(site.nodes)} nodes.")


def check_models(site: Site) -> Check:
    try:
        if site.ping:
            Surveyor(site)
        return Check("model", Verdict.OK, f"{load_model(site).path} fits the site.")
    except UserError as error:
        runs_anyway = isinstance(error, NoModelError) and not needs_tracker(site)
        return Check("model", Verdict.WARNING if runs_anyway else Verdict.FAILED, str(error))


def check_store(site: Site) -> Iterator[Check]:
    path, cap_bytes = database_path(site, simulated=False), 1e9 * site.storage.max_gb
    held_bytes = path.stat().st_size if path.exists() else 0
    month_bytes = budget.stored_bytes(site, budget.MONTH_DAYS)
    growth_bytes = max(min(held_bytes + month_bytes, cap_bytes) - held_bytes, 0)
    yield check_disk(site, growth_bytes, "a month will take", "lower max_gb under [storage]")
    try:
        if held_bytes:
            History(path).span_s()
    except UserError as error:
        yield Check("store", Verdict.FAILED, str(error))
        return
    detail = f"It holds {held_bytes / 1e9:.2f} GB, and a month brings {month_bytes / 1e9:.1f} GB."
    if month_bytes > cap_bytes:
        days = budget.MONTH_DAYS * cap_bytes / month_bytes
        mend = f"max_gb keeps about {days:.0f} days of features. Raise it under [storage]."
        yield Check("store", Verdict.WARNING, f"{detail} {mend}")
    else:
        yield Check("store", Verdict.OK, detail)


def check_nodes(site: Site) -> Iterator[Check]:
    """By the running fusion center's next report."""
    until_s = time.monotonic() + REPORT_S
    report: dict[str, Any] = {"type": None}
    with subscribe_to_feed(site) as feed:
        while report["type"] != "health":
            if time.monotonic() > until_s or not feed.poll(1000 * REPORT_S):
                yield Check("feed", Verdict.FAILED, "It is silent. Check feed_host and feed_port.")
                return
            report = json.loads(feed.recv())
    if report["store_fault"]:
        yield Check(
            "writes", Verdict.FAILED, f"They fail: {report['store_fault']}. Check the disk."
        )
    for node_id, node in report["nodes"].items():
        verdict = {State.HEALTHY: Verdict.OK, State.FAILED: Verdict.FAILED}
        detail = node["fault"] or f"{node['level_db']} dB, with a loss of {node['loss'] or 0:.0%}"
        detail = f"{detail[0].upper()}{detail[1:]}."
        yield Check(f"node {node_id}", verdict.get(node["state"], Verdict.WARNING), detail)
