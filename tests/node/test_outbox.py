import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.node.outbox import RESEND_AFTER_S, Outbox
from support.audio import frames


def test_only_what_is_unacknowledged_and_overdue_is_sent_again():
    outbox = Outbox()
    outbox.add(frames(100, 10), now_s=0)
    outbox.acknowledge(0, 4)
    assert outbox.overdue(RESEND_AFTER_S - 0.1) is None
    batch = outbox.overdue(RESEND_AFTER_S)
    assert (batch.span, batch.first_frame) == ((4, 10), 104)
    assert outbox.overdue(RESEND_AFTER_S + 1) is None  # that batch is still in flight
    outbox.acknowledge(4, 10)
    assert len(outbox) == 0


def test_an_acknowledgement_of_frames_not_yet_sent_forgets_none():
    outbox = Outbox()
    outbox.acknowledge(0, 2**40)
    outbox.add(frames(100, 10), now_s=0)
    assert len(outbox) == 10


def test_a_clock_that_steps_back_begins_a_new_run_and_the_old_one_is_still_resent():
    outbox = Outbox()
    (before,), (after,) = outbox.add(frames(100, 1), 0), outbox.add(frames(50, 1), 0)
    assert before.run != after.run
    for message in (before, after):
        assert outbox.owns(message.run)
        assert outbox.overdue(10) == message
        outbox.acknowledge(*message.span)


def test_a_full_ring_drops_the_oldest_and_counts_them():
    outbox = Outbox(capacity=50)
    outbox.add(frames(100, 80), now_s=0)
    assert (outbox.dropped, outbox.overdue(10).first_frame) == (30, 130)


@given(st.integers(0, 1000), st.floats(0, 0.7))
def test_every_frame_arrives_under_its_own_number_over_a_lossy_link(seed, loss):
    rng, outbox, sent, arrived, first = np.random.default_rng(seed), Outbox(2000), {}, {}, 0
    for now_s in range(5000):
        messages = [outbox.overdue(now_s)]
        if now_s < 40:
            first += int(rng.choice([0, 0, 0, 17]))  # a gap
            new = frames(first, 25, level_db=rng.integers(300, size=25))
            sent |= enumerate(new.records["level"].tolist(), first)
            messages, first = messages + outbox.add(new, now_s), new.end
        elif not outbox:
            break
        for message in filter(None, messages):
            if rng.random() > loss:
                arrived |= enumerate(message.frames.records["level"].tolist(), message.first_frame)
                if rng.random() > loss:
                    outbox.acknowledge(*message.span)
    assert arrived == sent
    assert not outbox
