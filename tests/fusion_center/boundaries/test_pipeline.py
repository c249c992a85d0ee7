"""The paper's stages, one at a time."""

import itertools

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter1d

import paper
import scene
from hydrofix.core.waveform import chirp, original
from hydrofix.fusion_center.boundaries.cotans import peaks, pulses
from hydrofix.fusion_center.boundaries.echoes import BATCH_SAMPLES, MatchedFilter, median
from hydrofix.fusion_center.boundaries.likelihood import Likelihood, running_maximum
from hydrofix.fusion_center.boundaries.listening import listen
from hydrofix.fusion_center.boundaries.sage import sage
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.boundaries.unet import SHIPPED, UNet, evidence, sage_paths_m
from hydrofix.sim_bridge.walls import arrivals

METRES_PER_SAMPLE = scene.SPEED_MPS / scene.RATE_HZ


def drawn(seed, snr_db=21, walls=2):
    return scene.draw(np.random.default_rng(seed), snr_db, walls)


@pytest.mark.parametrize("waveform", [scene.WAVEFORM, chirp(15_000, 45_000, 0.002, scene.RATE_HZ)])
def test_sage_parts_overlapping_echoes_of_unknown_phase_to_a_fraction_of_a_sample(waveform):
    layout, rng = drawn(0).layout, np.random.default_rng(0)
    paths_m = layout.direct_m + np.c_[[0, 5, 5.08]]  # the last two are ten samples apart
    gains = np.c_[[2, 1, 0.6]] * np.exp(2j * np.pi * rng.random(paths_m.shape))
    samples = arrivals(waveform, paths_m / METRES_PER_SAMPLE, gains, scene.SAMPLES)
    heard = listen(
        layout, scene.NODE_IDS, list(samples.T), waveform, METRES_PER_SAMPLE, np.zeros(10)
    )

    def worst_miss(cycles):
        found_m = [one.paths_m for one in sage(heard.echoes, heard.direct, 2, cycles)]
        return abs(found_m - paths_m[1:]).max() / METRES_PER_SAMPLE

    assert worst_miss(cycles=30) < 0.2 < worst_miss(cycles=0)


@given(st.integers(0, 1000))
def test_every_receivers_curve_passes_through_the_walls_pixel(seed):
    one = drawn(seed, walls=1)
    grid = paper.grid_of(paper.hear(one))
    image = grid.curves(one.layout.paths_m(one.images_m))
    row, column = grid.pixel(one.images_m[0])
    assert image.shape == (101, 360)
    assert (row / 10, np.radians(column)) == pytest.approx((*one.ranges_m, *one.azimuths_rad))
    assert image[round(row) - 2 : round(row) + 3, round(column) % 360].sum() == pytest.approx(1)


@given(st.floats(6, 94), st.floats(0, 359.99))
def test_peaks_are_found_between_pixels_and_across_the_wrap(row, column):
    other = (50, (column + 40) % 360)
    first, second, third = itertools.islice(peaks(pulses([(row, column)]) + pulses([other]) / 2), 3)
    for peak, place in [(first, (row, column)), (second, other)]:
        assert peak.row == pytest.approx(place[0], abs=0.1)
        assert (peak.column - place[1] + 180) % 360 == pytest.approx(180, abs=0.1)
    assert third.height == 0


@given(st.integers(0, 70))
def test_the_running_maximum_is_scipys(half):
    values = np.random.default_rng(half).random((3, 50))
    assert (running_maximum(values, half) == maximum_filter1d(values, 2 * half + 1)).all()


@pytest.mark.parametrize("walls", [0, 1, 2])
def test_the_shipped_unet_alone_counts_and_places_walls(walls):
    unet, right = UNet(SHIPPED), []
    for seed in range(20):
        one = drawn(seed, 12, walls)
        search = Search(heard := paper.hear(one))
        found = np.reshape(
            unet.proposals(unet.estimate(evidence(sage_paths_m(heard), search))), (-1, 3)
        )
        true = np.reshape([search.grid.pixel(image_m) for image_m in one.images_m], (-1, 1, 2))
        apart = abs((found[:, :2] - true + 180) % 360 - 180)
        right.append(len(found) == walls and (apart < (3, 7)).all(axis=2).any(axis=1).all())
    assert np.mean(right) >= 0.6


def test_the_papers_pipeline_alone_finds_walls_at_its_own_snr():
    unet, errors_m = UNet(paper.WEIGHTS, channels=1), []
    for seed in range(20):
        heard = paper.hear(one := drawn(seed, 17))
        found = paper.u_cotans(unet, heard, paper.sage_paths_m(heard))
        errors_m += list(np.sort([peak[0] for peak in found]) - np.sort(one.ranges_m))
    assert np.median(np.abs(errors_m)) < 0.05


@given(st.integers(1, 12))
def test_the_median_is_numpys(count):
    values = np.random.default_rng(count).random((3, count))
    assert median(values) == pytest.approx(np.median(values, axis=-1))


def test_channels_are_filtered_alike_alone_and_in_batches():
    longest = BATCH_SAMPLES // 3
    rng, matched = np.random.default_rng(0), MatchedFilter(scene.WAVEFORM, longest, 1)
    channels = [number + rng.standard_normal(longest - 100 * number) for number in range(5)]
    alone = [next(matched([samples])) for samples in channels]
    np.testing.assert_allclose(list(matched(channels)), alone, atol=1e-3)


def test_the_bound_on_the_zoom_loses_no_faint_wall(monkeypatch):
    pings = [paper.hear(drawn(seed, snr_db=7)) for seed in range(20)]
    bounded = [len(Search(heard).run([])) for heard in pings]
    zoom = Likelihood.zoom
    monkeypatch.setattr(Likelihood, "zoom", lambda *given: zoom(*given[:-1], least=0))
    assert bounded == [len(Search(heard).run([])) for heard in pings]


def test_a_waveform_file_is_read_again_when_it_changes(tmp_path):
    site = drawn(0).site(tmp_path)
    before = original(site)[0]
    soundfile.write(tmp_path / "pulse.wav", -before, scene.RATE_HZ, "FLOAT")
    assert (original(site)[0] == -before).all()
