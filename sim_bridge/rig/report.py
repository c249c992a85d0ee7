"""A run's checks as JUnit XML, and as a page with plots that stands alone."""

import io
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from hydrofix.core.checks import Check, Verdict
from hydrofix.core.times import format_time
from hydrofix.fusion_center.outputs.text import printable
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.tracking.plot import NAMES_AS_TEXT, plot_score
from hydrofix.sim_bridge.rig.record import Record

COLOURS = {
    "healthy": "#8ccfa3",
    "degraded": "#f0b849",
    "failed": "#d9363e",
    "waiting": "#c9d1d8",
    "tracking": "#4c8fe0",
    "no_target": "#e6ebef",
    "too_few_nodes": "#8a1c22",
    "unreliable": "#b07a12",
}
STYLE = """
body { max-width: 1200px; margin: 2em auto; padding: 0 1em; font: 15px system-ui, sans-serif }
table { width: 100%; border-collapse: collapse } img { max-width: 100%; margin-top: 1.5em }
td { padding: .4em .8em .4em 0; border-top: 1px solid #d3dbe1 }
.ok { color: #1b7f45 } .failed { color: #c9182b; font-weight: 600 }"""


def write_junit(path: Path, name: str, checks: Sequence[Check], error: str | None = None) -> None:
    """`error` says why the scenario could not be run."""
    suites, name = Element("testsuites"), printable(name)
    failures = _failures(checks)
    counts = {"tests": len(checks) + bool(error), "failures": failures, "errors": int(bool(error))}
    suite = SubElement(suites, "testsuite", {key: str(n) for key, n in counts.items()}, name=name)
    for check in checks:
        case = SubElement(suite, "testcase", classname=name, name=printable(check.name))
        if check.verdict is Verdict.FAILED:
            SubElement(case, "failure", message=printable(check.detail))
        SubElement(case, "system-out").text = printable(check.detail)
    if error:
        case = SubElement(suite, "testcase", classname=name, name="set-up")
        SubElement(case, "error", message=printable(error))
    indent(suites)
    ElementTree(suites).write(path, "UTF-8", xml_declaration=True)


def write_page(path: Path, name: str, seed: int, checks: Sequence[Check], record: Record) -> None:
    _plot_timeline(record, timeline := io.BytesIO())
    pictures = {"Faults, health and status against time": timeline}
    fixes = [fix for _, fix in record.fixes]
    if any(fix.position_m for fix in fixes):
        pictures["Fixes beside the truth"] = track = io.BytesIO()
        plot_score(fixes, record.true_m(fixes), Plan.with_any_model(record.site), track)
    outcome = f"all {len(checks)} checks hold"
    if failures := _failures(checks):
        outcome = f"{failures} of {len(checks)} checks failed"
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(name)}</title>',
        f"<style>{STYLE}</style><h1>{escape(name)}: {outcome}</h1>",
        f"<p>Site {escape(record.site.name)}, seed {seed}, {record.duration_s:g} s from "
        f"{format_time(record.start_s)}.</p><table>",
        *(
            f'<tr><td class="{verdict}">{verdict}<td>{escape(title)}<td>{escape(detail)}'
            for title, verdict, detail in checks
        ),
        "</table>",
        *(
            f'<img alt="{alt}" src="data:image/png;base64,{b64encode(png.getvalue()).decode()}">'
            for alt, png in pictures.items()
        ),
    ]
    path.write_text("\n".join(parts), "utf-8")


def _failures(checks: Sequence[Check]) -> int:
    return sum(check.verdict is Verdict.FAILED for check in checks)


@NAMES_AS_TEXT
def _plot_timeline(record: Record, file: io.BytesIO) -> None:
    node_ids, step_s = record.site.node_ids, record.site.tracker.step_s
    faults, shown = record.timeline.faults, set()
    rows = [
        f"{fault.kind.replace('_', ' ')}: {', '.join(fault.nodes or ['all'])}"[:40]
        for fault in faults
    ]
    rows += ["fixes", *node_ids]
    figure = Figure(figsize=(13, 1.4 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()

    def draw(row: int, spells: Sequence[tuple[float, float, str]]) -> None:
        for state in {state for *_, state in spells}:
            spans = [(first_s, length_s) for first_s, length_s, one in spells if one == state]
            axes.broken_barh(spans, (row - 0.4, 0.8), color=COLOURS.get(state, "0.3"), lw=0)
            shown.add(state)

    for row, fault in enumerate(faults):
        shortest_s = record.duration_s / 400
        spells = record.timeline.all_spells(fault)
        draw(row, [(at_s, max(end_s - at_s, shortest_s), "fault") for at_s, end_s in spells])
    steps = [(fix.time_s - record.start_s - step_s, step_s, fix.status) for _, fix in record.fixes]
    draw(len(faults), steps)
    lengths_s = np.diff([at_s for at_s, _ in record.reports], append=record.duration_s).clip(0, 1.2)
    for row, node_id in enumerate(node_ids, start=len(faults) + 1):
        reports = zip(record.reports, lengths_s.tolist(), strict=True)
        draw(row, [(at_s, length_s, nodes[node_id][0]) for (at_s, nodes), length_s in reports])
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlim=(0, record.duration_s), ylim=(len(rows) - 0.4, -0.6), xlabel="seconds")
    key = [
        Patch(color=c, label=state.replace("_", " "))
        for state, c in COLOURS.items()
        if state in shown
    ]
    figure.legend(handles=key, loc="outside upper center", ncols=8, frameon=False)
    figure.savefig(file, dpi=110)
