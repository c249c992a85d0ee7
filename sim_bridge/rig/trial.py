"""A scenario as a test: refuse what cannot be done, run it, check it, and write its reports."""

import logging
from pathlib import Path

from hydrofix.core.checks import Check, Verdict
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.sim_bridge.beats import Sea
from hydrofix.sim_bridge.rig import report
from hydrofix.sim_bridge.rig.checking import check_run
from hydrofix.sim_bridge.rig.faults import OF_AUDIO, OF_CLOCKS
from hydrofix.sim_bridge.rig.run import Hardware, Run
from hydrofix.sim_bridge.scenario import Scenario

log = logging.getLogger(__name__)

LONGEST_S = 86_400


def run_trial(
    site: Site, scenario: Scenario, sea: Sea, hardware: Hardware, seed: int, name: str, folder: Path
) -> list[Check]:
    _refuse_the_impossible(site, scenario, sea.duration_s, hardware)
    (logs := folder / "logs").mkdir(parents=True, exist_ok=True)
    junit, page = folder / "junit.xml", folder / "report.html"
    report.write_junit(junit, name, [], "The run did not finish.")
    try:
        record = Run(site, scenario, sea, hardware).play(seed, logs)
    except UserError as error:
        report.write_junit(junit, name, [], str(error))
        raise
    checks = [*record.wiring, *check_run(scenario, record)]
    if not scenario.expectations:
        checks.append(
            Check("expectations", Verdict.WARNING, "There are none. Add [[expect]] tables.")
        )
    report.write_junit(junit, name, checks)
    report.write_page(page, name, seed, checks, record)
    log.info("Wrote %s and %s.", page, junit.name)
    return checks


def _refuse_the_impossible(
    site: Site, scenario: Scenario, duration_s: float | None, hardware: Hardware
) -> None:
    if not duration_s or duration_s > LONGEST_S:
        raise UserError("A scenario that is run as a test needs duration_s, of up to a day.")
    for one in (*scenario.faults, *scenario.expectations):
        for node_id in getattr(one, "nodes", None) or ():
            site.index_of(node_id)
        if one.start_s >= duration_s:
            raise UserError(f"The {one.kind} at {one.start_s:g} s comes after the scenario's end.")
    if scenario.pings_s and site.required_ping and max(scenario.pings_s) > duration_s - 2:
        raise UserError("A ping takes 2 s. Move the last of pings_s, or lengthen the scenario.")
    if hardware.device and not scenario.plays:
        raise UserError("This scenario has plays = false, so it has no use for --device.")
    beyond_reach = OF_CLOCKS if hardware.device else set()
    if not scenario.plays:
        beyond_reach = OF_CLOCKS | OF_AUDIO
    for fault in scenario.faults:
        if fault.kind in beyond_reach and set(fault.nodes or site.node_ids) & set(hardware.real):
            raise UserError(
                f"A {fault.kind} fault cannot reach a real node that records from its own card. "
                "Give it other nodes."
            )
