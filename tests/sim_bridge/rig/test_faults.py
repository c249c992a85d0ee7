import numpy as np
import pytest

from hydrofix.sim_bridge.rig.faults import Fault, Kind, Timeline
from hydrofix.sim_bridge.scenario import SHIPPED, load_scenario
from support.audio import START_S, block


def timeline(**keys):
    return Timeline([Fault(**keys)], ["a", "b"], duration_s=30)


def test_repeated_spells_take_turns_and_none_outlasts_the_scenario():
    faults = timeline(kind="partition", start_s=4, every_s=10, for_s=2, staggered=True)
    struck = {n: [s for s in range(50) if faults.has(n, s + 0.5, Kind.PARTITION)] for n in "ab"}
    assert struck == {"a": [4, 5, 14, 15, 24, 25], "b": [9, 10, 19, 20, 29]}
    assert len(faults.all_spells(faults.faults[0])) == 6


@pytest.mark.parametrize(
    ("keys", "ahead_s", "sample"),
    [
        ({"kind": "gain", "gain_db": 20}, 0, 0.1),
        ({"kind": "clipping"}, 0, 1),
        ({"kind": "silence"}, 0, 0),
        ({"kind": "clock_step", "offset_s": -5}, -5, 0.01),
        ({"kind": "clock_drift", "ppm": 100}, 0.001, 0.01),
    ],
)
def test_a_fault_spoils_only_its_own_node_and_time(keys, ahead_s, sample):
    faults, clean = timeline(nodes=["a"], start_s=10, **keys), block(np.full(8, 0.01), 8000)
    spoiled = faults.spoiled("a", clean, 20)
    assert (spoiled.start_s - START_S, spoiled.samples[0, 0]) == pytest.approx(
        (ahead_s, sample), abs=1e-6
    )
    assert faults.spoiled("b", clean, 20) is faults.spoiled("a", clean, 9) is clean


def test_every_shipped_scenario_loads_and_expects_something():
    assert [bool(load_scenario(path).expectations) for path in SHIPPED.iterdir()] == [True] * 7
