import numpy as np
import pytest
import torch

from hydrofix import Tracker, TrainingSet, UserError
from hydrofix.core import wire
from hydrofix.core.new_site import create_site
from hydrofix.fusion_center.center import Center
from hydrofix.fusion_center.tracking.model import Model, load_model
from hydrofix.models.fitting import Checkpoint, fit
from hydrofix.models.muon import Muon
from hydrofix.models.tracker.export import export, load_weights
from hydrofix.models.tracker.learning import loss_of
from hydrofix.models.tracker.network import Setting, TrackerNetwork
from hydrofix.models.tracker.training import Run
from hydrofix.sim_bridge.routes import coverage_m
from support.audio import FIRST_FRAME, START_S, audio_of, fixes_of, frames, levels_of, simulation
from support.processes import run
from support.sites import edited


@pytest.fixture
def square(tmp_path):
    """Four nodes, 100 m apart, far from the origin."""
    rows = [f"{x}{y},{5000 + 100 * x},{100 * y},-10" for x in (0, 1) for y in (0, 1)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,x,y,z", *rows]))
    return create_site(tmp_path / "square", nodes_file=tmp_path / "nodes.csv")


def untrained(site):
    reference_db = np.full((len(site.nodes), 7), 90.0)
    return TrackerNetwork(site, Setting(site.positions_m[:, :2], coverage_m(site), reference_db, 1))


def test_a_new_site_learns_to_track_simulated_audio(square):
    done = run("train", square.folder, "--updates", 200)
    assert done.returncode == 0, done.stderr
    assert "Training: 100%" in done.stderr
    files = {"site.toml", "tracker.onnx", "tracker.errors.png"}
    assert {path.name for path in square.folder.iterdir()} == files
    assert str(square.folder).encode() not in (square.folder / "tracker.onnx").read_bytes()
    model = Model(square.folder / "tracker.onnx")
    # So short a training is not yet sure that a vessel is inside, so ask the network itself.
    for place_m in ([5020, 25], [5080, 75]):  # 39 m from the middle
        vessel = {"route_m": [place_m], "level_db": 160}
        levels_db = levels_of(square, audio_of(simulation(square, duration_s=2, vessel=[vessel])))[
            1
        ]
        inputs = {
            "levels_db": levels_db,
            "noise_db": np.nan * levels_db,
            "state": model.blank_state,
        }
        estimate = model.run(inputs | {"elapsed_s": np.ones(1, np.float32)})
        assert estimate.position_m == pytest.approx(place_m, abs=20)
    assert fixes_of(square, [levels_db])[0].status != "no_target"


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
        Run(square, path, 4, 0, report).from_simulation()
    assert path.read_bytes() == b"old"
    Run(square, path, 4, 0, report).from_simulation()
    assert updates == [1, 2, 3, 4]
    assert load_model(square).path == path
    assert (square.folder / "tracker.previous.onnx").read_bytes() == b"old"


@pytest.mark.parametrize(("change", "updates"), [(-1, 1200), (1, 750)])
def test_training_stops_early_only_when_the_unseen_loss_stalls(tmp_path, change, updates):
    network, losses = torch.nn.Linear(1, 1), iter(range(0, 99 * change, change))
    checkpoint = Checkpoint(tmp_path / "checkpoint", "")
    arguments = lambda _: iter(list, None), lambda: network.bias.sum(), 1200, checkpoint
    assert fit(network, *arguments, lambda *_: None, lambda: next(losses)) == updates


@pytest.mark.parametrize("shape", [(32, 80), (80, 32)])
def test_muon_moves_a_matrix_as_torchs_own_does(shape):
    def moved(kind):
        torch.manual_seed(0)
        matrix = torch.zeros(shape, requires_grad=True)
        optimiser = kind([matrix], lr=0.1, weight_decay=1, adjust_lr_fn="match_rms_adamw")
        for _ in range(4):
            matrix.grad = torch.randn(shape)
            optimiser.step()
        return matrix.detach()

    expected = moved(torch.optim.Muon)
    assert (moved(Muon) - expected).norm() < 0.03 * expected.norm()


def test_onnx_steps_give_what_torch_gives_for_the_whole_sequence(harbour, tmp_path):
    torch.manual_seed(0)
    network, training_set = untrained(harbour), TrainingSet(harbour, seas=2)
    export(network, 1.0, False, training_set.contract, tmp_path / "model.onnx")
    episodes, again = training_set.draw(4, 20), untrained(harbour)
    load_weights(again, tmp_path / "model.onnx")
    with torch.no_grad():
        belief, _ = again(*map(torch.tensor, episodes[:4]), network.blank_state(4))

    model = Model(tmp_path / "model.onnx")
    for episode, expected in enumerate(belief.position):
        state = model.blank_state
        for step in range(20):
            inputs = {
                name: np.atleast_1d(part[episode, step])
                for name, part in episodes._asdict().items()
            }
            position_m, _, _, state, _ = model.run(inputs | {"state": state})
            found = network.to_radii(torch.tensor(position_m))
            assert found.tolist() == pytest.approx(expected[step].tolist(), abs=1e-3)
    assert model.contract == training_set.contract


def test_no_tensor_is_left_behind_when_the_network_moves_to_another_device(harbour):
    network, episodes = untrained(harbour).to("meta"), TrainingSet(harbour, seas=2).draw(2, 3)
    *inputs, position_m, bias_db, scene = (torch.tensor(part).to("meta") for part in episodes)
    belief, _ = network(*inputs, network.blank_state(2))
    assert loss_of(network, belief, position_m, bias_db, scene).is_meta


def test_a_submerged_target_gets_a_third_coordinate(square):
    square = edited(square, "depth_m = 2 ", "depth_range_m = [4, 12]\ndepth_m = 8 ")
    assert np.ptp(TrainingSet(square, seas=9).draw(30, 2).position_m[..., 2]) > 4
    Run(square, square.folder / "tracker.onnx", 2, 0, lambda *_: None).from_simulation()
    model, levels_db = load_model(square), np.full((4, 7), 100, np.float32)
    inputs = {"levels_db": levels_db, "noise_db": levels_db, "elapsed_s": levels_db[0, :1] / 100}
    assert -12 < model.run(inputs | {"state": model.blank_state}).position_m[2] < -4


def test_live_covariance_leaves_out_the_phase_of_a_node_whose_clock_is_off(square):
    square = edited(square, "time_zone", "tone_hz = 600\ntime_zone")
    square = edited(square, "[tracker]", '[tracker]\nfeatures = "covariance"')
    Run(square, square.folder / "tracker.onnx", 2, 0, lambda *_: None).from_simulation()

    def after_a_step(late_s, phase):
        tracker = Tracker(square)
        center = Center(square, tracker, START_S)
        for node_id in square.node_ids:
            records, odd = frames(0, 25).records, node_id == "00"
            records["peak_level"], records["peak_phase"] = 9000, phase * odd
            status = wire.Status(0.0, late_s * odd, 0.0002, None)
            for message in (status, wire.Features(7, 0, FIRST_FRAME, records.tobytes())):
                center.receive(node_id, wire.encode(message), START_S + 1)
        list(center.fixes(START_S + 1))
        return tracker.memory.state.tolist(), center.report(START_S + 1, None)["nodes"]["00"][
            "fault"
        ]

    assert after_a_step(0, 0)[1] is None
    assert after_a_step(0, 0) != after_a_step(0, 20_000)
    assert after_a_step(0.001, 0) == after_a_step(0.001, 20_000)
    assert "common phase" in after_a_step(0.001, 0)[1]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["a,0,0,-5", "b,9,0,-5"], "3 to 64 nodes"),
        (["a,0,0,-5", "b,9,0,-5", "c,20,0,-5"], "coverage_m"),
    ],
)
def test_a_layout_that_cannot_be_tracked_in_is_refused(tmp_path, rows, words):
    (tmp_path / "nodes.csv").write_text("\n".join(["id,x,y,z", *rows]))
    with pytest.raises(UserError, match=words):
        TrainingSet(create_site(tmp_path, nodes_file=tmp_path / "nodes.csv"))
