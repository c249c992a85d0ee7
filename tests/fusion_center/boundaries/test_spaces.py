"""Three dimensions, long ranges, level echoes, flat arrays and measured pulses."""

import numpy as np
import pytest
from scipy import signal

import reverberant
import spaces
from hydrofix import UserError, find_boundaries
from hydrofix.core.new_site import create_site
from hydrofix.sim_bridge.renderer import Simulation
from hydrofix.sim_bridge.scenario import Scenario
from support.audio import audio_of, simulation
from support.sites import edited


def assert_found(space, within_m):
    found = find_boundaries(space.site, space.samples, space.rate_hz)
    misses_m = spaces.misses_m(found, space.walls, space.site.positions_m.mean(axis=0))
    assert len(found) == len(space.walls)
    assert misses_m.min(axis=0).max() < within_m


def bridged(site, duration_s=0.3, **scenario):
    simulated = simulation(site, rate_hz=48_000, duration_s=duration_s, vessel=[], **scenario)
    simulated.ping(0.05)
    return audio_of(simulated)


def ranges_m(site, samples):
    return sorted(wall.range_m for wall in find_boundaries(site, samples, 48_000))


@pytest.mark.parametrize("seed", range(3))
def test_a_tanks_six_sides_and_none_of_their_later_echoes(tmp_path, seed):
    assert_found(spaces.tank(tmp_path, np.random.default_rng(seed)), 0.02)


@pytest.mark.parametrize("seed", range(2))
def test_quays_a_kilometre_off_in_shallow_water(tmp_path, seed):
    assert_found(spaces.harbour(tmp_path, np.random.default_rng(seed)), 1)


def test_a_sloping_bank_with_the_surface_and_the_bottom(tmp_path):
    rng = np.random.default_rng(0)
    places_m = rng.uniform((-2, -2, -3.5), (2, 2, -0.5), (11, 3))
    site = spaces.site_of(tmp_path, places_m[0], places_m[1:], "", "dimensions = 3")
    bank = {"theta_deg": 40, "range_m": 6, "elevation_deg": -12}
    found = find_boundaries(site, bridged(site, sea={"depth_m": 4.5, "walls": [bank]}), 48_000)
    surface, bottom, sloping = sorted(found, key=lambda wall: wall.range_m)
    assert (surface.range_m, bottom.range_m, sloping.range_m) == pytest.approx(
        (0, 4.5, 6), abs=0.02
    )
    assert (sloping.theta_deg, sloping.elevation_deg) == pytest.approx((40, -12), abs=1)


@pytest.mark.parametrize(("depth_m", "within_m"), [(2.6, 0.12), (4, 0.05), (5, 0.05), (7, 0.05)])
def test_the_surface_and_the_bottom_are_no_walls_in_two_dimensions(tank, depth_m, within_m):
    """At 2.6 m the bottom's copy of each echo merges with it."""
    assert ranges_m(tank, bridged(tank, sea={"depth_m": depth_m, "walls": []})) == []
    walled = bridged(tank, sea={"depth_m": depth_m})
    assert ranges_m(tank, walled) == pytest.approx([3, 6, 6.5, 7], abs=within_m)


def test_walls_that_crowded_echoes_could_have_made_are_left_out(tmp_path, caplog):
    space = spaces.tank(tmp_path, np.random.default_rng(1), band_hz=(10_000, 20_000))
    found = find_boundaries(space.site, space.samples, space.rate_hz)
    misses_m = spaces.misses_m(found, space.walls, space.site.positions_m.mean(axis=0))
    assert len(found) >= 3
    assert misses_m.min(axis=1).max() < 0.06
    assert "overlap too much" in caplog.text


def test_a_ping_from_another_place_than_is_stated_is_refused(tmp_path):
    places_m = np.random.default_rng(0).uniform((-2, -2, -3.5), (2, 2, -0.5), (11, 3))
    samples = bridged(spaces.site_of(tmp_path, places_m[0], places_m[1:], "", ""))
    site = spaces.site_of(tmp_path, places_m[0] + (0.4, 0, 0), places_m[1:], "", "")
    with pytest.raises(UserError, match=rf"come from about \[{places_m[0, 0]:.2f}"):
        find_boundaries(site, samples, 48_000)


def test_a_flat_array_cannot_tell_above_from_below(tmp_path, caplog):
    places_m = np.c_[np.random.default_rng(0).uniform(-2, 2, (9, 2)), np.full(9, -2)]
    site = spaces.site_of(tmp_path, places_m[0], places_m[1:], "", "dimensions = 3")
    assert ranges_m(site, bridged(site, sea={"depth_m": 100})) == []
    assert "ambiguous" in caplog.text


def test_a_wrong_sound_speed_is_measured_from_the_direct_arrivals(tmp_path, caplog):
    places_m = np.c_[np.random.default_rng(1).uniform(-4, 4, (11, 2)), np.full(11, -50)]
    site = spaces.site_of(tmp_path, places_m[0], places_m[1:], "sound_speed_mps = 1450", "")
    samples = bridged(site, sea={"depth_m": 100, "walls": [{"theta_deg": 30, "range_m": 8}]})
    assert ranges_m(edited(site, "= 1450", "= 1500"), samples) == pytest.approx([8], abs=0.03)
    assert "sound speed of 14" in caplog.text


def test_an_unknown_ringing_pulse_is_learnt_from_channels_of_either_sign(tank):
    tank = edited(tank, 'waveform = "chirp"', 'waveform = "pulse"')
    ringing = signal.lfilter(
        *signal.iirpeak(15_000, 2, 48_000), bridged(tank, sea={"depth_m": 7}), axis=0
    )
    site = edited(tank, 'waveform = "pulse"', 'waveform = "direct"')
    assert ranges_m(site, ringing * ([1, -1] * 5)) == pytest.approx([3, 6, 6.5, 7], abs=0.1)


def test_the_measured_rooms_floor_ceiling_and_near_wall(tmp_path, shared_data):
    off_m, false = reverberant.measured_room(tmp_path)
    assert off_m[[0, 2, 5]].max() < 0.1
    assert false <= 1


def test_reverberation_that_lines_up_by_chance_is_seldom_a_wall(tmp_path):
    """Without the decoys, these two rooms have seven false walls."""
    rooms = [reverberant.simulated_room(tmp_path, np.random.default_rng(seed)) for seed in (0, 3)]
    assert sum((off_m < 0.1).sum() for off_m, _ in rooms) >= 8
    assert sum(false for _, false in rooms) <= 4


def test_the_quays_are_found_wherever_the_recording_begins(tmp_path):
    """The surface and the bottom give each echo several peaks within the survey's slack."""
    harbour = create_site(tmp_path)
    samples = bridged(harbour, duration_s=1.2)
    for skipped in range(0, 40, 4):
        assert ranges_m(harbour, samples[skipped:]) == pytest.approx([260, 380, 420], abs=0.1)


@pytest.mark.parametrize("seed", [1, 2, 7])
def test_a_vessels_noise_is_not_taken_for_a_ping_in_open_water(tmp_path, seed):
    site = create_site(tmp_path)
    noise = audio_of(Simulation(site, Scenario(duration_s=2.2), seed=seed))
    with pytest.raises(UserError, match="not in the recording"):
        find_boundaries(site, noise, 48_000)
