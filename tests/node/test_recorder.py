from contextlib import closing

import numpy as np
import soundfile

import hydrofix
from hydrofix.node import recorder as module
from hydrofix.node.recorder import Recorder
from support.audio import START_S, block, simulation
from support.processes import wait_until


def test_rotated_recordings_give_the_fixes_of_the_audio_itself(harbour, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "FILE_S", 2)
    whole = list(simulation(harbour, seed=2, duration_s=6).blocks(START_S + 0.0125, frames=5))
    with closing(Recorder(tmp_path / "flac", harbour.node_ids, 1e9)) as recorder:
        for part in whole:
            for node_id, channel in zip(harbour.node_ids, part.by_channel(), strict=True):
                recorder.push(node_id, channel)
    samples = np.concatenate([part.samples for part in whole])
    soundfile.write(wav := tmp_path / "20270102T100000.0125Z.wav", samples, 16_000, "FLOAT")
    assert len(list(tmp_path.glob("flac/h1_*.flac"))) == 3
    recorded, direct = (
        [fix.position_m for fix in hydrofix.track(harbour, one) if fix.position_m]
        for one in (tmp_path / "flac", wav)
    )
    assert len(direct) == 6
    np.testing.assert_allclose(recorded, direct, atol=0.5)


def test_the_cap_deletes_only_its_own_oldest_files_and_a_gap_starts_a_file(tmp_path):
    others = [tmp_path / "h1_20200101T000000Z.flac", tmp_path / "h2_20200101T000000.000000Z.flac"]
    for path in others:
        path.write_bytes(bytes(5_000_000))
    noise = np.random.default_rng(0).uniform(-1, 1, 50 * 4000)
    for minutes in (range(4), range(4, 8)):
        with closing(Recorder(tmp_path, ["h1"], 2.2e6)) as recorder:
            for minute in minutes:
                recorder.push("h1", block(noise, 4000, START_S + 60 * minute))
    own = sorted(set(tmp_path.iterdir()) - set(others))
    assert [path.name[12:18] for path in own] == ["100500", "100600", "100700"]
    assert sum(path.stat().st_size for path in own) <= 2.2e6
    assert all(path.exists() for path in others)


def test_a_recorder_that_cannot_write_says_so_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "RETRY_S", 0)
    with closing(Recorder(folder := tmp_path / "card", ["h1"], 1e9)) as recorder:
        folder.rmdir()
        recorder.push("h1", block(np.zeros(800), 4000))
        assert "cannot record" in wait_until(lambda: recorder.fault)
        folder.mkdir()
        recorder.push("h1", block(np.zeros(800), 4000, START_S + 1))
    assert (recorder.fault, len(list(folder.iterdir()))) == (None, 1)


def test_a_disk_that_fills_before_the_cap_loses_the_oldest_recordings(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SPARE_BYTES", 1e18)
    with closing(Recorder(tmp_path, ["h1"], 1e9)) as recorder:
        for minute in range(3):
            recorder.push("h1", block(np.zeros(800), 4000, START_S + 60 * minute))
    assert [path.name[12:18] for path in tmp_path.iterdir()] == ["100200"]
