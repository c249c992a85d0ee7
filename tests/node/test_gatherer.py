import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.framer import Framer
from hydrofix.core.site import Tracking
from hydrofix.node.gatherer import Gatherer
from support.audio import START_S, block


@given(st.integers(1, 25), st.integers(0, 39), st.integers(0, 80))
def test_gathering_loses_no_frame_and_holds_back_no_steps_last(
    harbour, step_frames, start_ms, lost
):
    site = harbour.model_copy(update={"tracker": Tracking(step_s=0.04 * step_frames)})
    gatherer, plain, gathered = Gatherer(site.batch_frames), Framer(150), Framer(150)
    expected, found = {}, {}

    def note(levels, frames):
        levels |= enumerate(frames.records["level"].tolist(), frames.first)

    for number, samples in enumerate(np.random.default_rng(0).normal(0, 0.1, (80, 320))):
        if number != lost:
            part = block(samples, 8000, START_S + start_ms / 1000 + 0.04 * number)
            note(expected, plain.push(part))
            for joined in gatherer.push(part):
                note(found, gathered.push(joined))
        assert all(frame in found for frame in expected if (frame + 1) % step_frames == 0)
    for joined in gatherer.release():
        note(found, gathered.push(joined))
    assert found.keys() == expected.keys()
    assert max(abs(found[frame] - expected[frame]) for frame in found) <= 1
