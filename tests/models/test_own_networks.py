"""Networks from elsewhere. The GRU is the one in docs/models.md, run as it is printed there."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import hydrofix
from hydrofix import UserError
from hydrofix.core.contract import OUTPUTS
from hydrofix.fusion_center.networks import PRETRAINED
from support.audio import direct_levels, simulation
from support.processes import refusal, results
from support.surveys import route_m, write_table

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def export(path, function, outputs, **inputs):
    module = type("Wrapped", (torch.nn.Module,), {"forward": lambda _, *values: function(*values)})
    options = {"input_names": list(inputs), "output_names": outputs, "dynamo": False}
    torch.onnx.export(module(), tuple(inputs.values()), path, **options)
    return path


def counter(path, nodes=10, position="position_m", size=2):
    """A tracker whose east is the first node's level, and whose north counts the steps."""

    def step(levels_db, state):
        place = torch.cat([levels_db[0, :1], state, state])[:size] if size < 4 else levels_db[0]
        return place, torch.eye(2), torch.eye(3)[1], state + 1

    outputs = [position, "covariance_m2", "scene", "next_state"]
    return export(path, step, outputs, levels_db=torch.zeros(nodes, 7), state=torch.zeros(1))


@pytest.mark.slow
def test_the_gru_of_the_docs_tracks(site, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text()
    (program,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "GRU" in code)
    monkeypatch.chdir(tmp_path)
    site.folder.rename("harbour")
    torch.set_num_threads(1)
    exec(program, {})

    simulated = simulation(site, 5, vessel=[{"level_db": 160}])
    table = write_table(tmp_path / "levels.csv", site, direct_levels(simulated, 200))
    fixes = results("track", "harbour", table, "--model", "gru.onnx")
    found_m = [(fix["position_m"] or (np.inf, 0))[:2] for fix in fixes]
    assert np.median(np.linalg.norm(found_m - route_m(simulated, 200), axis=1)) < 60


def test_a_model_of_format_version_1_still_loads(site):
    model = onnx.load(counter(site.folder / "tracker.onnx"))
    contract = {
        "version": 1,
        "kind": "tracker",
        "nodes_m": dict(zip(site.node_ids, site.positions_m.tolist(), strict=True)),
        "node_tolerance_m": 1.5,
        "step_s": 1.0,
        "band_hz": [125, 8000],
        "coverage_m": [[0, 0], [9, 0], [0, 9]],
        "conditions": {"sea.depth_m": [11.25, 18.75]},
        "quietest_db": 71.0,
        "presence_threshold": 0.95,
        "widest_ellipse_m": 225.0,
        "training": {"updates": 5000},
        "scores": {},
    }
    onnx.helper.set_model_props(model, {"hydrofix": json.dumps(contract)})
    onnx.save(model, site.folder / "tracker.onnx")
    tracker = hydrofix.Tracker(site)
    assert [tracker.step(n, [99] * 10).position_m for n in (1, 2)] == [(99, 0, -2), (99, 1, -2)]


def test_a_third_coordinate_and_a_changed_field_are_taken(site, tmp_path):
    path = counter(tmp_path / "own.onnx", size=3)
    with pytest.raises(UserError, match="no metadata"):
        hydrofix.Tracker(site, path)
    hydrofix.stamp_tracker(path, site, min_nodes=1)
    assert hydrofix.Tracker(site, path).step(1, {"h1": 99}).position_m == (99, 0, 0)


@pytest.mark.parametrize(
    ("changes", "fields", "words"),
    [
        ({"position": "place"}, {}, "no tensor named position_m"),
        ({"size": 7}, {}, r"position_m has the shape \(7,\)"),
        ({"nodes": 4}, {}, "levels_db.*Got: 10 Expected: 4"),
        ({}, {"min_node": 1}, "min_node"),
    ],
)
def test_a_breach_of_the_contract_is_named_and_the_file_is_kept(
    site, tmp_path, changes, fields, words
):
    path = counter(tmp_path / "own.onnx", **changes)
    before = path.read_bytes()
    with pytest.raises(UserError, match=words):
        hydrofix.stamp_tracker(path, site, **fields)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("covariance", "scene"),
    [([[1, 2], [2, 1]], 1), ([[-1, 0], [0, -1]], 1), ([[1, 0], [0, 1]], np.nan)],
)
def test_outputs_that_make_no_sense_give_no_position(site, tmp_path, covariance, scene):
    def step(levels_db, state):
        return (
            levels_db[0, :2],
            torch.tensor(covariance).float(),
            torch.eye(3)[1] * scene,
            state + 1,
        )

    inputs = {"levels_db": torch.zeros(10, 7), "state": torch.zeros(1)}
    hydrofix.stamp_tracker(export(tmp_path / "own.onnx", step, list(OUTPUTS), **inputs), site)
    fix = hydrofix.Tracker(site, tmp_path / "own.onnx").step(1, np.full((10, 7), 99))
    assert fix.status == "unreliable"


def test_a_boundary_network_of_ones_own(tank, tmp_path):
    images, wanted = hydrofix.boundary_examples(2)
    assert (images.shape, wanted.shape) == ((2, 2, 101, 360), (2, 101, 360))
    path = export(
        tmp_path / "own.onnx", lambda x: x[:, 1], ["estimate"], images=torch.tensor(images[:1])
    )
    hydrofix.stamp_boundaries(path, peak_threshold=0.5)
    results("sim", tank.folder, "--render", tmp_path / "ping", "--duration", 1, "--seed", 1)
    (found,) = results("boundaries", tank.folder, tmp_path / "ping", "--model", path)
    assert len(found["boundaries"]) == 4
    tracker = PRETRAINED / "harbour.onnx"
    assert "contract" in refusal("boundaries", tank.folder, tmp_path / "ping", "--model", tracker)
