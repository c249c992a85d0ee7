import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.frames import RECORD, RECORD_BYTES, fill_holes, spans


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 30)), max_size=6), st.integers(1, 25))
def test_each_frame_keeps_the_first_record_that_came_for_it(runs, size):
    rows, expected = [bytearray(size * RECORD_BYTES) for _ in range(70)], np.zeros(70 * size, int)
    for level, (first, count) in enumerate(runs, start=1):
        records = np.zeros(count, RECORD)
        records["flags"], records["level"] = 1, level
        for span, place, part in spans(first, records.tobytes(), size):
            fill_holes(rows[span], place, part)
        slots = expected[first : first + count]
        slots[slots == 0] = level
    assert np.frombuffer(b"".join(rows), RECORD)["level"].tolist() == expected.tolist()
