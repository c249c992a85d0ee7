"""The paper's data set, against its authors' own output, and the trackers committed for it."""

import json

import numpy as np
import pytest
import torch

import dataset
import filters
import recipe
import spirals
from hydrofix.sim_bridge.routes import SPIRAL_STEP_S
from lstm import site_folder
from support.processes import run

TARGETS_M = {0.0: 5, 0.2: 9, 0.4: 35, 1.0: 210}


@pytest.fixture(scope="module")
def reference(shared_data):
    return json.loads((shared_data / "channel_reference.json").read_text())["authors_energy"]


def energy_db(theta, horizontal_m):
    range_m = np.hypot(horizontal_m, 1)
    phasor = dataset.tone(np.random.default_rng(0), theta, range_m, 0 * range_m)
    return 10 * np.log10(dataset.energy(phasor))


def test_energy_in_a_calm_sea(reference):
    calm = reference["theta0"]
    assert energy_db(0, calm["horizontal_range_m"]) == pytest.approx(calm["energy_dB"], abs=1e-4)


def test_energy_in_rough_seas(reference):
    for case in reference["monte_carlo"]:
        found_db = energy_db(case["theta"], np.full(2000, case["horizontal_range_m"]))
        error_db = case["std_dB"] * np.sqrt(1 / case["n"] + 1 / len(found_db))
        assert found_db.mean() == pytest.approx(case["mean_dB"], abs=4 * error_db)
        assert found_db.std() == pytest.approx(case["std_dB"], rel=0.25)


@pytest.mark.parametrize("theta", TARGETS_M)
def test_the_authors_tables_are_as_like_our_draws_as_those_are_like_each_other(shared_data, theta):
    table = np.loadtxt(shared_data / "paper" / f"theta-{theta}.csv", delimiter=",", skiprows=1)
    position_m, rng = table[:, 2:4].reshape(-1, 50, 1, 2), np.random.default_rng(0)
    offsets_m = dataset.SENSORS_M - position_m
    range_m = np.sqrt((offsets_m**2).sum(axis=-1) + 1)
    closing_mps = (np.gradient(position_m, SPIRAL_STEP_S, axis=1) * offsets_m).sum(
        axis=-1
    ) / range_m
    one, other = (
        dataset.with_noise(rng, dataset.tone(rng, theta, range_m, closing_mps), 10).level_db.ravel()
        for _ in range(2)
    )
    theirs, ours = table[:, 4:].ravel() - one, other - one
    assert abs(theirs.mean()) < 4 * ours.std() / np.sqrt(len(ours))
    assert theirs.std() == pytest.approx(ours.std(), rel=0.06)


@pytest.mark.parametrize("theta", TARGETS_M)
def test_the_committed_sites_place_every_row_of_the_authors_tables(shared_data, theta):
    table = shared_data / "paper" / f"theta-{theta}.csv"
    fixes = run("track", site_folder(theta), table).stdout
    found_m = np.array([json.loads(line)["position_m"] for line in fixes.splitlines()], float)
    true_m = np.loadtxt(table, delimiter=",", skiprows=1)[:, 2:4]
    # The tables hold as few as eight spirals, so they scatter about the targets.
    assert abs(found_m[:, :2] - true_m).mean() < 1.3 * TARGETS_M[theta]


@pytest.mark.parametrize("theta", TARGETS_M)
def test_the_committed_sites_track_unseen_spirals(theta):
    assert spirals.ours(theta, *spirals.unseen(theta, 60, seed=2)) < 1.3 * TARGETS_M[theta]


def test_the_papers_recipe_learns(request):
    request.addfinalizer(lambda: torch.set_flush_denormal(False))
    features, position_m = dataset.paper_set(0, 10, "covariance", repeats=5)
    trained = recipe.train(features, position_m, 32, recipe.Budget(steps=300, batch=32))
    assert features.shape == (100, 5, 50, 110)
    assert trained.validation_mae_m < 0.6 * abs(position_m[90:]).mean() * 2 / 3


@pytest.mark.parametrize("kind", filters.FILTERS)
def test_the_filters_follow_a_spiral(kind):
    level_db, true_m = spirals.unseen(0, 2, seed=2)
    law = spirals.TabulatedLaw(0)
    found_m = [filters.FILTERS[kind](law, filters.Tuning(1, 4), one) for one in level_db]
    assert np.median(abs(found_m - true_m)) < 20
