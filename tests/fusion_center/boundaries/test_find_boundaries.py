import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import rooms
import scene
from hydrofix import UserError, find_boundaries, load_site
from hydrofix.core.waveform import chirp, waveform
from hydrofix.sim_bridge.walls import arrivals
from support.sites import edited

RATE_HZ = scene.RATE_HZ


def drawn(seed=0, snr_db=20, walls=2):
    return scene.draw(np.random.default_rng(seed), snr_db, walls)


def ranges_m(boundaries):
    return sorted(boundary.range_m for boundary in boundaries)


def pinged(folder, receivers_m, emitter_m, walls, ping="", top="", noise=0.03, survey_error_m=0):
    """A site and its audio, with a first-order echo from each wall (azimuth in degrees, range)."""
    rng, rate_hz = np.random.default_rng(0), 48_000
    instruments_m = np.c_[np.vstack([emitter_m, receivers_m]), np.zeros(len(receivers_m) + 1)]
    stated_m = (instruments_m + rng.normal(0, survey_error_m, instruments_m.shape)).tolist()
    nodes = (f'[[node]]\nid = "n{n}"\nposition_m = {p}' for n, p in enumerate(stated_m[1:]))
    (folder / "site.toml").write_text(
        "\n".join([top, f"[ping]\nemitter_m = {stated_m[0]}", ping, *nodes])
    )
    site, sources_m = load_site(folder), [instruments_m[0]]
    for theta_deg, range_m in walls:
        normal = np.array([np.cos(np.radians(theta_deg)), np.sin(np.radians(theta_deg)), 0])
        sources_m.append(sources_m[0] + 2 * (range_m - normal @ sources_m[0]) * normal)
    paths_m = np.linalg.norm(np.array(sources_m)[:, None] - instruments_m[1:], axis=2)
    gains = np.c_[[0.5, *[0.2] * len(walls)]] * np.exp(2j * np.pi * rng.random(paths_m.shape))
    length = round(4 * site.ping.max_range_m / site.sound_speed_mps * rate_hz) + 500
    delays = paths_m / site.sound_speed_mps * rate_hz + 100
    samples = arrivals(waveform(site, rate_hz), delays, gains, length)
    return site, samples + rng.normal(0, noise, samples.shape)


@pytest.mark.parametrize("timed", [True, False])
def test_at_9_db_the_count_is_right_and_the_deviations_are_honest(tmp_path, timed):
    errors_m, deviations_m, wrong = [], [], 0
    for seed in range(90):
        one = drawn(seed, 9, walls=seed % 3)
        found = find_boundaries(one.site(tmp_path, timed), one.samples, RATE_HZ)
        wrong += len(found) != len(one.ranges_m)
        for wall in found:
            nearest = np.cos(one.azimuths_rad - np.radians(wall.theta_deg)).argmax()
            errors_m.append(wall.range_m - one.ranges_m[nearest])
            deviations_m.append(wall.range_std_m)
    assert wrong <= 1
    assert np.sqrt(np.mean(np.square(errors_m))) < 0.03
    assert 0.7 < np.std(np.divide(errors_m, deviations_m)) < 1.25


def test_plain_noise_beside_a_loud_wall_is_not_taken_for_a_crowd(tmp_path):
    for one in (drawn(seed, snr_db=16) for seed in range(30)):
        found = find_boundaries(one.site(tmp_path), one.samples, RATE_HZ)
        assert ranges_m(found) == pytest.approx(sorted(one.ranges_m), abs=0.1)


@pytest.mark.parametrize("number", [521, 2158])
def test_faint_arrivals_that_line_up_by_chance_leave_the_sound_speed_alone(tmp_path, number):
    one = drawn([910, 10, number], snr_db=10, walls=1)
    found = find_boundaries(one.site(tmp_path), one.samples, RATE_HZ)
    assert ranges_m(found) == pytest.approx(one.ranges_m, abs=0.05)


def test_a_false_alarm_hides_no_louder_wall_behind_it(tmp_path):
    one = drawn([920, 14, 1728], snr_db=14, walls=1)
    strongest, *_ = find_boundaries(one.site(tmp_path), one.samples, RATE_HZ)
    assert strongest.range_m == pytest.approx(one.ranges_m[0], abs=0.05)


def test_two_cards_a_little_out_of_step_are_not_taken_for_a_moved_emitter(tmp_path):
    spread_m = np.random.default_rng(0).uniform(-0.5, 0.5, (16, 2))
    receivers_m = np.repeat([(-2, 1), (2, 1)], 8, axis=0) + spread_m
    site, samples = pinged(tmp_path, receivers_m, (0.3, -2), [(90, 6)])
    samples[:, 8:] = np.roll(samples[:, 8:], 25, axis=0)
    assert ranges_m(find_boundaries(site, samples, 48_000)) == pytest.approx([6], abs=0.03)


def test_channels_with_clocks_200_ms_apart_are_timed_by_their_direct_arrivals(tmp_path):
    one, rng = drawn(), np.random.default_rng(0)
    samples = rng.normal(0, one.samples[:300].std(), (RATE_HZ // 2, 10))
    for column, first in enumerate(rng.integers(0.4 * RATE_HZ, size=10)):
        samples[first : first + scene.SAMPLES, column] = one.samples[:, column] * (-1) ** column
    found = find_boundaries(one.site(tmp_path, timed=False), samples, RATE_HZ)
    assert ranges_m(found) == pytest.approx(sorted(one.ranges_m), abs=0.02)


@pytest.mark.parametrize(
    ("change", "rate_hz"),
    [
        (lambda samples: samples * 1e-6, RATE_HZ),
        (lambda samples: samples * 1e5 * np.geomspace(0.1, 10, 10), RATE_HZ),
        (lambda samples: samples + 5 + np.c_[np.sin(np.arange(4800) * 0.002)], RATE_HZ),
        (lambda samples: np.int16(samples * 5000), RATE_HZ),
        (lambda samples: samples.tolist(), float(RATE_HZ)),
        (lambda samples: soxr.resample(samples, RATE_HZ, 144_000), 144_000),
    ],
)
def test_scale_hum_type_and_rate_change_no_wall(tmp_path, change, rate_hz):
    one = drawn()
    site = one.site(tmp_path)
    expected_m = ranges_m(find_boundaries(site, one.samples, RATE_HZ))
    found_m = ranges_m(find_boundaries(site, change(one.samples), rate_hz))
    assert found_m == pytest.approx(expected_m, abs=0.001)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([4, 5, 8, 16, 32]), st.sampled_from([0.1, 1, 30]))
def test_one_model_serves_any_layout_size_and_origin(tmp_path_factory, seed, count, scale):
    rng = np.random.default_rng(seed)
    origin_m, turn = rng.uniform(-40, 40, 2) * scale, rng.uniform(0, 360)
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.5, count)) / count
    receivers_m = (
        origin_m + scale * rng.uniform(1, 2.5, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    )
    azimuths_deg, apart_m = turn + np.array([0, rng.uniform(60, 300)]), scale * np.array([5, 8.5])
    normals = np.c_[np.cos(np.radians(azimuths_deg)), np.sin(np.radians(azimuths_deg))]
    walls = list(zip(azimuths_deg, apart_m + normals @ origin_m, strict=True))
    top = f"sound_speed_mps = {343 if scale < 1 else 1500}"
    ping = f"max_range_m = {10 * scale}"
    site, samples = pinged(tmp_path_factory.mktemp("site"), receivers_m, origin_m, walls, ping, top)
    found = find_boundaries(site, samples, 48_000)
    assert all(wall.range_m >= 0 for wall in found)
    seen_m = sorted(abs(wall.range_m - wall.normal[:2] @ origin_m) for wall in found)
    assert seen_m == pytest.approx(apart_m, abs=0.02)


RING_M = 2 * np.c_[np.cos(np.arange(8)), np.sin(np.arange(8))]
WALLS = [(40, 6), (200, 7.5)]


@pytest.mark.parametrize(
    "sound",
    [
        np.sin(2 * np.pi * np.arange(40) / 4),
        np.repeat(2 * signal.max_len_seq(6)[0] - 1.0, 8) * np.sin(2 * np.pi * np.arange(504) / 4),
        np.pad(chirp(8000, 16_000, 0.004, 48_000), (100, 2000)),
    ],
    ids=["tone burst", "code", "chirp between silences"],
)
@pytest.mark.parametrize("walls", [[], WALLS])
def test_any_waveform_serves(tmp_path, sound, walls):
    soundfile.write(tmp_path / "ping.wav", sound, 48_000, "FLOAT")
    site, samples = pinged(tmp_path, RING_M, (0.5, 3), walls, 'waveform = "ping.wav"')
    found = find_boundaries(site, samples[150:], 48_000)
    assert ranges_m(found) == pytest.approx([range_m for _, range_m in walls], abs=0.03)


@pytest.mark.parametrize("walls", [[], WALLS])
@pytest.mark.parametrize("fault", ["crosstalk", "ringing", "clicks"])
def test_a_real_systems_faults_make_no_wall(tmp_path, fault, walls):
    site, samples = pinged(tmp_path, RING_M, (0.5, 4), walls, 'waveform = "pulse"', noise=0.003)
    sound = waveform(site, 48_000)
    if fault == "crosstalk":
        samples[100 : 100 + len(sound)] += 0.4 * sound[:, None]
    elif fault == "ringing":
        samples = signal.lfilter(*signal.iirpeak(15_000, 4, 48_000), samples, axis=0)
    else:
        samples[300:] += 0.3 * (np.random.default_rng(0).random(samples[300:].shape) < 0.004)
    found = find_boundaries(site, samples, 48_000)
    assert ranges_m(found) == pytest.approx([range_m for _, range_m in walls], abs=0.03)


def test_a_rough_survey_widens_the_search_and_the_deviation(tmp_path, harbour):
    ping, top, walls = "max_range_m = 500", "position_error_m = 0.3", [(90, 320), (200, 450)]
    nodes_m = harbour.positions_m[:, :2]
    site, samples = pinged(tmp_path, nodes_m, (20, 30), walls, ping, top, survey_error_m=0.3)
    found = find_boundaries(site, samples, 48_000)
    assert ranges_m(found) == pytest.approx([320, 450], abs=0.6)
    assert all(0.05 < wall.range_std_m < 0.5 for wall in found)


def test_the_walls_of_reverberant_rooms_from_pyroomacoustics_and_no_others(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(6):
        site, samples, walls = rooms.record(tmp_path, rng, order=3, snr_db=30)
        misses_m = rooms.misses_m(site, find_boundaries(site, samples, rooms.RATE_HZ), walls)
        assert misses_m.shape == (4, 4)
        assert misses_m.min(axis=0).max() < 0.02


@pytest.mark.parametrize("timed", [True, False])
def test_bad_channels_are_left_out_and_named(tmp_path, caplog, timed):
    one = drawn(snr_db=25)
    samples = one.samples / 4
    samples[:, 1], samples[100, 3] = 0, np.nan
    samples[:, 5], samples[:, 6] = (40 * samples[:, 5]).clip(-1, 1), samples[:, 6].clip(-0.2, 0.2)
    samples[:, 8] = np.random.default_rng(0).normal(0, 0.01, len(samples))
    found = find_boundaries(one.site(tmp_path, timed), samples, RATE_HZ)
    assert ranges_m(found) == pytest.approx(sorted(one.ranges_m), abs=0.03)
    assert caplog.messages == [
        "h2 is left out: silent.",
        "h4 is left out: missing.",
        "h6 is left out: clipped.",
        "h7 is left out: clipped.",
        "h9 is left out: the ping is not in it.",
    ]


def another_sound(samples):
    sound = chirp(20_000, 40_000, 0.003, RATE_HZ)
    return np.array([np.convolve(channel, sound)[: len(channel)] for channel in samples.T]).T


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda samples: samples * (np.arange(10) < 3), "there are 3. h4: silent"),
        (lambda samples: samples[:1800], "ends too soon for echoes from 10 m"),
        (lambda samples: samples[:200], "ends too soon"),
        (lambda samples: samples[:0], "there are 0"),
        (
            lambda samples: np.random.default_rng(0).normal(size=samples.shape),
            "not in the recording",
        ),
        (another_sound, "[Cc]heck.* waveform"),
        (np.transpose, r"shaped \(frames, 10\)"),
    ],
)
def test_audio_that_cannot_show_walls_is_refused(tmp_path, timed, change, words):
    one = drawn(snr_db=30)
    with pytest.raises(UserError, match=words):
        find_boundaries(one.site(tmp_path, timed), change(one.samples), RATE_HZ)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("emit_time_s = 0", "emit_time_s = 0.002", "remove emit_time_s"),
        ("pulse.wav", "absent.wav", "absent.wav"),
        ('"pulse.wav"', '"chirp"\nband_hz = [80000, 120000]', "above 96000 Hz"),
        ("[ping]", '[ping]\nmodel = "site.toml"', "is damaged"),
    ],
)
def test_a_site_that_does_not_match_the_audio_is_refused(tmp_path, old, new, words):
    one = drawn()
    with pytest.raises(UserError, match=words):
        find_boundaries(edited(one.site(tmp_path), old, new), one.samples, RATE_HZ)


def test_a_line_of_nodes_is_refused_since_it_cannot_tell_left_from_right(tmp_path):
    site, samples = pinged(tmp_path, [(x, 2 * x) for x in range(5)], (0, 1), [(0, 7)])
    with pytest.raises(UserError, match="mirror image"):
        find_boundaries(site, samples, 48_000)
