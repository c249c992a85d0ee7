import cmath
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.fusion_center.tracking.motion import Motion


@given(st.floats(0.1, 30), st.floats(1, 359), st.sampled_from([0.04, 1, 6, 300]))
def test_steady_motion_is_found_at_any_pace_of_steps(speed_mps, course_deg, step_s):
    velocity_mps, motion = cmath.rect(speed_mps, math.radians(90 - course_deg)), Motion()
    for step in range(max(round(60 / step_s), 5)):
        motion = motion.after(step_s, 6e6 + velocity_mps * step * step_s)
    found_mps, found_deg = motion.speed_and_course()
    assert found_mps == pytest.approx(speed_mps, rel=0.03)
    assert found_deg == pytest.approx(course_deg, abs=0.1)


def test_a_turn_is_followed():
    motion = Motion()
    for second in range(100):
        motion = motion.after(1, complex(min(second, 60), -max(second - 60, 0)))
    assert motion.speed_and_course()[1] == pytest.approx(180, abs=3)
