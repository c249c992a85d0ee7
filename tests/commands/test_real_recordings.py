"""Sound that training never heard."""

import statistics

import numpy as np
import pytest
import soundfile

from hydrofix.fusion_center.tracking.scoring import summarise
from support.audio import audio_of, fixes_of, levels_of, simulation
from support.processes import results


@pytest.mark.parametrize("ship", ["Passengership_16", "Passengership_5", "Tanker_19"])
def test_a_real_ship_is_tracked_through_the_channel(harbour, shared_data, ship):
    vessel = {"source": str(shared_data / "ships" / f"{ship}.wav"), "level_db": 155}
    fixes, true_m = [], []
    for seed in range(5):
        simulated = simulation(harbour, seed, duration_s=10, vessel=[vessel])
        fixes += fixes_of(harbour, levels_of(harbour, audio_of(simulated)))
        true_m += [simulated.truth_m(time_s)[:2] for time_s in range(1, 11)]
    figures = summarise(fixes, np.array(true_m))
    assert figures["tracking_with_vessel"] >= 0.95
    assert figures["median_error_m"] < 30


def test_levels_reads_all_of_every_recorders_file(shared_data):
    folder = shared_data / "recorders"
    lines = results("levels", folder)
    paths = [path for path in folder.iterdir() if path.suffix.lower() in {".wav", ".flac"}]
    assert len(paths) >= 8
    for path in paths:
        info = soundfile.info(path)
        own = [line for line in lines if line["file"] == str(path)]
        assert len(own) / info.channels == pytest.approx(25 * info.duration, abs=2), path
        if heard := [line["level_db"] for line in own if "silent" not in line["flags"]]:
            assert -120 < statistics.median(heard) < 0
    soundtrap = next(line for line in lines if "67416073" in line["file"])
    assert soundtrap["time"] == "2021-06-10T03:36:54.000Z"
