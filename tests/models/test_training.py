import numpy as np
import pytest
import torch

from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.tracking.model import Model, load_model
from hydrofix.models.tracker.export import export
from hydrofix.models.tracker.network import TrackerNetwork
from hydrofix.models.tracker.training import train
from hydrofix.sim_bridge.routes import coverage_m
from support.audio import audio_of, fixes_of, levels_of, simulation
from support.processes import run


@pytest.fixture(autouse=True)
def _keep_denormals_for_other_tests():
    yield
    torch.set_flush_denormal(False)


@pytest.fixture
def square(tmp_path):
    """Four nodes, 100 m apart, far from the origin."""
    rows = [f"{x}{y},{5000 + 100 * x},{100 * y},-10" for x in (0, 1) for y in (0, 1)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,x,y,z", *rows]))
    return create_site(tmp_path / "square", nodes_file=tmp_path / "nodes.csv")


def test_a_new_site_learns_to_track_simulated_audio(square):
    done = run("train", square.folder, "--updates", 250)
    assert done.returncode == 0, done.stderr
    assert "Training: 100%" in done.stderr
    assert {path.name for path in square.folder.iterdir()} == {"site.toml", "tracker.onnx"}
    assert str(square.folder).encode() not in (square.folder / "tracker.onnx").read_bytes()
    for place_m in ([5020, 25], [5080, 75]):  # 39 m from the middle
        vessel = {"route_m": [place_m], "level_db": 160}
        audio = audio_of(simulation(square, duration_s=5, vessel=[vessel]))
        fix = fixes_of(square, levels_of(square, audio))[-1]
        assert fix.position_m[:2] == pytest.approx(place_m, abs=20)


def test_an_interrupted_run_resumes_and_the_old_model_is_kept(square, monkeypatch):
    monkeypatch.setattr("hydrofix.models.fitting.CHECKPOINT_EVERY_S", 0)
    path, updates = square.folder / "tracker.onnx", []
    path.write_bytes(b"old")

    def report(stage, done, _total):
        if stage == "Training":
            updates.append(done)
            if len(updates) == 2:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(square, path, 4, 0, report)
    assert path.read_bytes() == b"old"
    train(square, path, 4, 0, report)
    assert updates == [1, 2, 3, 4]
    assert load_model(square).path == path
    assert (square.folder / "tracker.previous.onnx").read_bytes() == b"old"


def test_onnx_steps_give_what_torch_gives_for_the_whole_sequence(harbour, tmp_path):
    torch.manual_seed(0)
    network = TrackerNetwork(harbour, coverage_m(harbour.positions_m), np.full(7, 90.0))
    contract = load_model(harbour).contract
    export(network, 1.0, contract, tmp_path / "model.onnx")
    levels_db = np.random.default_rng(0).normal(100, 5, (20, 10, 7)).astype(np.float32)
    levels_db[5:, 2] = levels_db[10:, 4, 1:] = np.nan
    with torch.no_grad():
        belief, _ = network(
            torch.tensor(levels_db[None]), torch.ones(1, 20), network.blank_state(1)
        )

    model = Model(tmp_path / "model.onnx")
    state = model.blank_state
    for step_db, expected in zip(levels_db, belief.position[0], strict=True):
        position_m, _, _, state = model.run(step_db, 1.0, state)
        found = network.to_radii(torch.tensor(position_m))
        assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert model.contract == contract
