"""The channel against the values of Qarabaqi and Stojanovic's own simulator, and closed forms."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.sim_bridge import channel
from hydrofix.sim_bridge.channel import Channel, Water, tap_spectrum
from hydrofix.sim_bridge.rays import Medium, absorption_db_per_km, trace_rays
from hydrofix.sim_bridge.wander import Wander

REFERENCE_HZ = 15_000


@pytest.fixture(scope="module")
def reference(shared_data):
    return json.loads((shared_data / "channel_reference.json").read_text())


def depths_m(case):
    return [
        case["depth_m"] - height_m for height_m in (0, case["tx_height_m"], case["rx_height_m"])
    ]


def specular_sum(case):
    return np.add(case["specular_sum_re"], np.multiply(1j, case["specular_sum_im"]))


def test_absorption(reference):
    case = reference["absorption"]
    found = absorption_db_per_km(np.multiply(case["f_kHz"], 1000))
    assert found == pytest.approx(case["dB_per_km"], abs=1e-9)


def test_soft_and_hard_bottoms(reference):
    case = reference["bottom_reflection"]
    soft, hard = (
        Medium(bottom_speed_mps=speed_mps).bottom_reflection(np.radians(case["grazing_deg"]))
        for speed_mps in (1200, 1800)
    )
    assert soft == pytest.approx(case["c2_1200"], abs=1e-9)
    assert hard.real == pytest.approx(case["c2_1800_re"], abs=1e-9)
    assert hard.imag == pytest.approx(case["c2_1800_im"], abs=1e-9)


@pytest.mark.parametrize("number", range(10))
def test_eigenrays(reference, number):
    case = reference["geometries"][number]
    rays = trace_rays(Medium(), *depths_m(case), case["range_m"], REFERENCE_HZ, 1 / case["cut"])
    assert rays.kept.sum() == case["n_paths_kept"]
    for key, found in {
        "length_m": rays.length_m,
        "delay_s": rays.delay_s,
        "angle_rad": rays.angle_rad,
        "n_surface": rays.surface_bounces,
        "n_bottom": rays.bottom_bounces,
        "h_p": rays.gain,
        "sigma_delta_s_theta1": rays.delay_spread_s(1.125, 0.5625, 1500),
    }.items():
        expected = np.array(case[key])[np.less(case["delay_s"], 0.04)]
        assert found[rays.kept] == pytest.approx(expected, abs=1e-9), key
    turns = np.outer(case["f_Hz"], rays.delay_s[rays.kept])
    found = np.exp(-2j * np.pi * turns) @ rays.gain[rays.kept]
    assert found == pytest.approx(specular_sum(case), abs=1e-9)
    assert Medium().path_gain(rays.length_m[0], case["f_Hz"]) == pytest.approx(case["H0"], rel=1e-9)


@pytest.mark.parametrize("number", [4, 5, 6, 7])
def test_calm_water_is_the_references_mirror(reference, number, monkeypatch):
    monkeypatch.setattr(channel, "ECHO_ABSORPTION_AT_HZ", REFERENCE_HZ)
    case = reference["geometries"][number]
    depth_m, source_m, receiver_m = depths_m(case)
    water, rng = Water(Medium(), depth_m, theta=0), np.random.default_rng(0)
    response = Channel(water, source_m, np.array([receiver_m]), rng).response(
        np.array([case["range_m"]]), time_s=7, bin_hz=25, bins=20_000
    )
    found = response[0, np.rint(np.divide(case["f_Hz"], 25)).astype(int)] / case["H0"]
    assert found == pytest.approx(specular_sum(case), abs=0.005)


def test_rough_water_scatters_by_the_closed_form(monkeypatch):
    water, links, frequency_hz = Water(Medium(), 15, theta=0.5), 3000, 25 * np.arange(160)
    rough = Channel(water, 2, np.full(links, 14.0), np.random.default_rng(0))
    monkeypatch.setattr(rough._geometry, "at", lambda _: np.zeros((4, links)))
    rays = trace_rays(Medium(), 15, 2, 14, 60, channel.ECHO_ABSORPTION_AT_HZ)
    direct = Medium().path_gain(rays.length_m[0], frequency_hz)
    found = rough.response(np.full(links, 60.0), 0, 25, 160) / direct

    spread_s = rays.delay_spread_s(1.125 / 2, 0.5625 / 2, 1500)[rays.kept]
    coherence = np.exp(-2 * (np.pi * np.outer(frequency_hz, spread_s)) ** 2)
    mirror = rays.gain[rays.kept] * np.exp(
        -2j * np.pi * np.outer(frequency_hz, rays.delay_s[rays.kept])
    )
    variance = (abs(mirror) ** 2 * 0.5**2 * (1 - coherence**2) / 20).sum(axis=1)
    assert found.mean(axis=0) == pytest.approx((mirror * (1 + coherence) / 2).sum(axis=1), abs=0.03)
    assert found.var(axis=0)[1:] == pytest.approx(variance[1:], rel=0.12)


@given(st.lists(st.floats(0, 0.04), min_size=1, max_size=5))
def test_the_fast_sum_of_taps_matches_the_direct_sum_to_8_khz(delays_s):
    delay_s, gain = np.array([delays_s]), np.full((1, len(delays_s)), 0.6 - 0.8j)
    found = tap_spectrum(np.zeros((1, 1), int), delay_s, gain, 1, 25, 320)[0]
    exact = np.exp(-2j * np.pi * np.outer(25 * np.arange(320), delays_s)) @ gain[0]
    assert abs(found - exact).max() < 0.025 * len(delays_s)


@pytest.mark.parametrize("time_s", [0, 30 * 86_400])
def test_wander_has_unit_variance_and_its_memory_even_after_a_month(time_s):
    wander = Wander(np.random.default_rng(0), (20_000,), memory_s=60)
    now, soon, later = (wander.at(time_s + lag_s) for lag_s in (0, 0.08, 60))
    assert now.var() == pytest.approx(1, abs=0.03)
    assert (now * later).mean() == pytest.approx(np.exp(-1), abs=0.04)
    assert abs(soon - now).max() < 0.05
