"""A live ping from the nodes' rings to its walls, with time as an argument."""

from dataclasses import replace

import numpy as np
import pytest

from hydrofix import Status, load_site
from hydrofix.core import wire
from hydrofix.core.waveform import window_s
from hydrofix.fusion_center.boundaries.pinger import LEAD_S, Pinger
from hydrofix.fusion_center.boundaries.survey import Surveyor
from hydrofix.node.ring import Ring
from support.audio import START_S, audio_of, fixes_of, levels_of, simulation
from support.sites import edited

TRUE_M = [3, 6, 6.5, 7]


def ping(site, offsets_s=(0,) * 10, latency_s=0.0, reaches=lambda node_id, now_s: True, lost=()):
    """Returns how long the ping took, and its audio. `lost` holds (node, block) pairs."""
    simulated = simulation(site, rate_hz=48_000, duration_s=20, vessel=[])
    pinger, rings = Pinger(site), {node_id: Ring(window_s(site)) for node_id in site.node_ids}
    asked, pinger.wanted = {}, True
    assert pinger.begin(START_S, site.node_ids).emit_s == START_S + LEAD_S
    simulated.ping(LEAD_S + latency_s)
    for number, block in enumerate(simulated.blocks(START_S)):
        for node_id, channel, offset_s in zip(rings, block.by_channel(), offsets_s, strict=True):
            if (node_id, number) not in lost:
                rings[node_id].push(replace(channel, start_s=channel.start_s + offset_s))
        asked |= pinger.fetches(block.end_s)
        for node_id, fetch in list(asked.items()):
            if piece := rings[node_id].piece(fetch):
                del asked[node_id]
                data = wire.encode(piece)
                assert len(data) < 8300
                for _ in range(
                    2 * reaches(node_id, block.end_s - START_S)
                ):  # twice, as on a resend
                    pinger.receive(node_id, wire.decode(data))
        if recorded := pinger.collect(block.end_s, site.node_ids):
            surveyor = Surveyor(site)
            return block.end_s - START_S, surveyor.survey([surveyor.hear(recorded[1], None)])
    raise AssertionError("the ping never ended")


def ranges_m(survey):
    return sorted(wall.range_m for wall in survey.boundaries)


@pytest.mark.parametrize("latency_s", [-0.2, 0.2])
def test_clocks_and_playback_may_each_be_200_ms_off(tank, latency_s):
    took_s, survey = ping(tank, np.linspace(-0.2, 0.2, 10), latency_s)
    assert ranges_m(survey) == pytest.approx(TRUE_M, abs=0.02)
    assert (survey.heard.left_out, took_s < 3) == ({}, True)


def test_a_pings_audio_is_never_due_just_before_a_fix(tank):
    for now_s in START_S + np.arange(0, 1, 0.03):
        pinger = Pinger(tank)
        pinger.wanted = True
        asked = pinger.begin(now_s, tank.node_ids)
        assert LEAD_S - 0.001 < asked.emit_s - now_s < LEAD_S + 0.3
        assert 0 < asked.end_s % 1 < 0.76


def test_lost_pieces_are_fetched_again(tank):
    took_s, survey = ping(tank, reaches=lambda _, now_s: not 1.7 < now_s < 5)
    assert (survey.heard.left_out, 5 < took_s < 8) == ({}, True)


def test_the_deadline_ends_the_wait_for_a_node_and_a_gap_is_never_spliced(tank):
    took_s, survey = ping(tank, reaches=lambda node_id, _: node_id != "h3", lost=[("h7", 25)])
    assert took_s == pytest.approx(LEAD_S + 0.5 + tank.ping.deadline_s, abs=0.1)
    assert survey.heard.left_out == {"h3": "missing", "h7": "missing"}
    assert ranges_m(survey) == pytest.approx(TRUE_M, abs=0.03)


def test_a_schedule_waits_for_enough_nodes_and_keeps_its_pace(tank):
    pinger, begun_s = Pinger(edited(tank, "# every_s = 60", "every_s = 20")), []
    for now_s in range(60):
        if pinger.begin(now_s, tank.node_ids[:now_s]):
            begun_s.append(now_s)
        pinger.collect(now_s, [])
    assert begun_s == [4, 24, 44]


@pytest.mark.parametrize("band_hz", [[10_000, 20_000], [1000, 6000]])
@pytest.mark.parametrize("vessel", [[], [{"route_m": [[120, 60]], "level_db": 150}]])
def test_a_ping_is_no_vessel_and_moves_no_fix(site, band_hz, vessel):
    file = site.folder / "site.toml"
    table = f"[ping]\nemitter_m = [-120, 20, -5]\nlevel_db = 190\nband_hz = {band_hz}\nevery_s = 1"
    file.write_text(f"{file.read_text()}\n{table}")

    def fixes(pinging):
        simulated = simulation(load_site(file), rate_hz=48_000, duration_s=4, vessel=vessel)
        if pinging:
            simulated.ping_on_schedule()
        audio = audio_of(simulated)
        assert (abs(audio).max() > 0.1) == pinging
        return fixes_of(site, levels_of(site, audio, 48_000))

    for quiet, pinged in zip(fixes(False), fixes(True), strict=True):
        assert pinged.status == (Status.TRACKING if vessel else Status.NO_TARGET)
        assert pinged.position_m == pytest.approx(quiet.position_m, abs=2)
