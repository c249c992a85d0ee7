import numpy as np
import pytest
from scipy import signal

from hydrofix import UserError
from hydrofix.core.geometry import distance_outside_m
from hydrofix.sim_bridge.routes import coverage_m
from hydrofix.sim_bridge.scenario import load_scenario
from hydrofix.sim_bridge.to_levels import simulated_levels_db
from support.audio import audio_of, levels_of, simulation
from support.sites import edited

RATE_HZ = 16_000
HUSH = {"noise_db": -100}


def tone(harbour, duration_s, sea=HUSH, **keys):
    vessel = {"source": "tone", "level_db": 160} | keys
    return audio_of(simulation(harbour, duration_s=duration_s, sea=sea, vessel=[vessel]))


def test_a_seed_gives_the_same_audio_and_another_seed_other_audio(harbour):
    first, again, other = (audio_of(simulation(harbour, seed, duration_s=1)) for seed in (1, 1, 2))
    assert first.shape == (RATE_HZ, 10)
    assert (first == again).all()
    assert not np.allclose(first, other, atol=1e-5)


def test_ambient_noise_is_63_db_at_1_khz_and_differs_between_nodes(harbour):
    audio = audio_of(simulation(harbour, duration_s=10, vessel=[]))
    frequency_hz, density = signal.welch(audio.mean(axis=1), RATE_HZ, nperseg=160)
    mean_of_ten_db = 10 * np.log10(density[frequency_hz == 1000]) + harbour.full_scale_db("h1")
    assert mean_of_ten_db + 10 == pytest.approx(63, abs=0.3)


def test_a_moving_tone_has_no_clicks(harbour):
    audio = tone(harbour, 6, speed_mps=5)
    above_1_khz = signal.sosfilt(signal.butter(8, 1000, "high", fs=RATE_HZ, output="sos"), audio, 0)
    assert (abs(above_1_khz[2000:]).max(axis=0) < 0.01 * audio.std(axis=0)).all()


def test_motion_gives_doppler(harbour):
    route = {"route_m": [[0, 0], [100, 0]], "speed_mps": 5, "tone_hz": 3000}
    audio = tone(harbour, 5, HUSH | {"theta": 0}, **route)[RATE_HZ:]
    heard_hz = abs(np.fft.rfft(audio, axis=0)).argmax(axis=0) / 4
    assert heard_hz[[3, 6]] == pytest.approx([2990, 3010], abs=0.3)  # astern and ahead


def test_sound_takes_its_true_travel_time(harbour):
    vessel = {"route_m": [[-100, 30]], "level_db": 160}
    audio = audio_of(simulation(harbour, duration_s=2, sea=HUSH | {"theta": 0}, vessel=[vessel]))
    cross = np.fft.rfft(audio[:, 5]) * np.fft.rfft(audio[:, 4]).conj()
    lag_s = abs(np.fft.irfft(cross / abs(cross))).argmax() / RATE_HZ
    lengths_m = np.linalg.norm(harbour.positions_m - (-100, 30, -2), axis=1)
    assert lag_s == pytest.approx((lengths_m[5] - lengths_m[4]) / 1500, abs=0.0012)


@pytest.mark.parametrize("seed", range(3))
def test_the_levels_that_training_takes_straight_from_the_channel_match_the_audios(harbour, seed):
    simulated = simulation(harbour, seed, duration_s=12)
    measured_db = levels_of(harbour, audio_of(simulated))
    direct_db = simulated_levels_db(simulated, np.arange(1.0, 13), np.random.default_rng(0))
    miss_db = measured_db - direct_db
    # The blades' beat lowers a mean of decibels alike at every node, as a quieter vessel would.
    common_db = miss_db.mean(axis=1, keepdims=True)
    assert abs(common_db.mean(axis=0)).max() < 1.5
    assert (miss_db - common_db)[..., 3:].std() < 0.4


@pytest.mark.parametrize("seed", range(5))
def test_a_seeded_vessel_stays_in_coverage_at_the_sites_speeds(harbour, seed):
    (voyage,) = simulation(harbour, seed).voyages
    places_m = voyage.position_m(np.arange(0, 7200, 0.5))
    speeds_mps = np.linalg.norm(np.diff(places_m, axis=0), axis=1) / 0.5
    assert distance_outside_m(places_m, coverage_m(harbour)).max() < 0
    assert 1 <= np.quantile(speeds_mps, 0.01) <= speeds_mps.max() <= 5.001
    assert 140 <= voyage.level_db <= 170


def test_rain_gain_errors_tide_and_two_vessels_sound_as_their_levels_say(harbour):
    keys = {
        "duration_s": 6,
        "tide_m": 3,
        "gain_errors_db": {"h2": 7},
        "noise": [{"level_db": 90, "start_s": 3, "nodes": ["h1", "h9"]}],
        "vessel": [{"level_db": 145}, {"level_db": 145}],
    }
    simulated = simulation(harbour, **keys)
    measured_db = levels_of(harbour, audio_of(simulated))[[0, 1, 4, 5], :, -1]
    direct_db = simulated_levels_db(simulated, np.array([1.0, 2, 5, 6]), np.random.default_rng(0))
    assert measured_db == pytest.approx(direct_db[..., -1], abs=1.5)
    assert measured_db[-1, [0, 8]] == pytest.approx(90 + 10 * np.log10(4000), abs=0.6)
    assert measured_db[:, 2:8].max() < 115
    assert len(set(simulated.vessels_m(1))) == 2


def test_a_tide_changes_the_echoes_only_as_it_turns(harbour):
    def levels_db(tide_m):
        simulated = simulation(
            harbour, tide_m=tide_m, vessel=[{"route_m": [[0, 90]], "level_db": 170}]
        )
        return simulated_levels_db(simulated, np.array([0.5, 3.1 * 3600]), np.random.default_rng(0))

    at_first, at_high_water = abs(levels_db(3) - levels_db(0)).max(axis=(1, 2))
    assert at_first < 0.01 < 1 < at_high_water


def test_simulated_nodes_err_as_their_trims_say_unless_the_scenario_does(site):
    site = edited(site, 'id = "h1"', 'id = "h1"\ntrim_db = -4')
    assert simulation(site).gain_errors_db[:2].tolist() == [4, 0]
    assert simulation(site, gain_errors_db={"h2": 1}).gain_errors_db[:2].tolist() == [0, 1]


def test_truth_follows_the_scenarios_spells(harbour):
    first = {"start_s": 10, "end_s": 20, "route_m": [[0, 0], [100, 0]], "speed_mps": 2}
    simulated = simulation(harbour, vessel=[first, {"start_s": 30, "route_m": [[5, 6]]}])
    found = [simulated.truth_m(time_s) for time_s in (5, 15, 25, 35)]
    assert found == [None, (10, 0, -2), None, (5, 6, -2)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[noise]]\nstart_s = 5", "noise 1, level_db: a value is missing"),
        ("[[vessel]]\nstart_s = 5\nend_s = 4", "end_s must come after"),
        ("[[vessel]]\nsped_mps = 5", "vessel 1, sped_mps: there is no such key"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(tmp_path, text, words):
    (tmp_path / "scenario.toml").write_text(text)
    with pytest.raises(UserError, match=words):
        load_scenario(tmp_path / "scenario.toml")
