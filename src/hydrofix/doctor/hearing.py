"""Checks of a node's sound card: that it opens, holds its gain, and hears the sea."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from hydrofix.core.checks import Check, Verdict
from hydrofix.core.clock import Clock
from hydrofix.core.errors import UserError
from hydrofix.core.framer import Framer
from hydrofix.core.frames import RECORD, Records
from hydrofix.core.site import Site
from hydrofix.core.sound_card import find_device, list_inputs
from hydrofix.fusion_center.meter import Reading
from hydrofix.node.mixer import Mixer
from hydrofix.node.sources.card import CardSource
from hydrofix.sim_bridge.band_levels import BandModel

LISTEN_S = 2.5
TOO_QUIET_DB = 15
LITTLE_HEADROOM_DB = 15


def check_card(
    site: Site,
    node_ids: Sequence[str],
    name: str | None,
    columns: Sequence[int],
    rate_hz: int | None,
) -> Iterator[Check]:
    try:
        if name is None:
            found = ", ".join(repr(device["name"]) for device in list_inputs()) or "none"
            detail = f"Stop the node, and give --device to check its card. Free inputs: {found}."
            yield Check("device", Verdict.WARNING, detail)
            return
        device = find_device(name, "input", max(columns) + 1)["name"]
        with closing(CardSource(name, node_ids, columns, rate_hz, Clock())) as card:
            heard = _listen(site, node_ids, card)
    except UserError as error:
        yield Check("device", Verdict.FAILED, str(error))
        return
    yield Check("device", Verdict.OK, f"{device!r} records at {card.rate_hz} Hz.")
    yield _check_mixer(device)
    for node_id, records in heard.items():
        yield Check(f"levels of {node_id}", *_judge_levels(site, node_id, records))


def _listen(site: Site, node_ids: Sequence[str], card: CardSource) -> dict[str, Records]:
    framers = {node_id: Framer.for_node(site, node_id) for node_id in node_ids}
    parts = {node_id: [np.empty(0, RECORD)] for node_id in node_ids}
    time.sleep(LISTEN_S)
    for node_id, block in card.read():
        parts[node_id].append(framers[node_id].push(block).records)
    return {node_id: np.concatenate(records) for node_id, records in parts.items()}


def _check_mixer(device: str) -> Check:
    try:
        controls = Mixer(device).controls()
    except UserError as error:
        return Check("mixer", Verdict.WARNING, f"The gain cannot be held: {error}.")
    if any(control.is_automatic_gain and "on" in control.values for control in controls):
        detail = (
            "Automatic gain is on, so these levels mislead. The node turns it off as it starts."
        )
        return Check("mixer", Verdict.WARNING, detail)
    return Check("mixer", Verdict.OK, "Automatic gain is off.")


def _judge_levels(site: Site, node_id: str, records: Records) -> tuple[Verdict, str]:
    if not len(records):
        return Verdict.FAILED, "The card opens, but gives no audio. Check its cable and power."
    reading = Reading.of(records)
    if np.isnan(level_db := float(reading.level_db)):
        return Verdict.FAILED, "It is digital silence. Check the channel, the cable and the mixer."
    if reading.clipped:
        return Verdict.FAILED, "It clips. Lower the gain, and gain_db with it."
    sea_db = 10 * np.log10(BandModel(site.band_hz).ambient(site.sea.noise_db)[0])
    headroom_db = site.full_scale_db(node_id) - level_db
    detail = (
        f"{level_db:.0f} dB re 1 µPa, {headroom_db:.0f} dB below full scale. The site's empty sea "
        f"is {sea_db:.0f} dB."
    )
    if level_db < sea_db - TOO_QUIET_DB:
        return Verdict.WARNING, f"{detail} Check the hydrophone, [hydrophone] and [sea]'s noise_db."
    if headroom_db < LITTLE_HEADROOM_DB:
        mend = "A vessel would clip. Lower the gain, and gain_db with it."
        return Verdict.WARNING, f"{detail} {mend}"
    return Verdict.OK, detail
