"""The outbox, the spool and the backfill together: no frame is lost, whatever the link does."""

import resource
import signal
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix import UserError
from hydrofix.core import wire
from hydrofix.node import spool as spool_module
from hydrofix.node.backfill import MOST_MESSAGES, Backfill
from hydrofix.node.outbox import DOWN_AFTER_S, OVERDUE_S, Outbox
from hydrofix.node.spool import ROW, Spool
from support.audio import frames


def ack_of(message):
    return wire.Ack(message.run, (message.span,))


def numbers(messages):
    return [n for message in messages for n in range(message.first_frame, message.frames.end)]


def drained(spool):
    messages = []
    while spool:
        messages += spool.oldest()
        spool.forget()
    return messages


def test_nothing_is_spooled_while_acks_come_however_late():
    outbox, sent = Outbox(), []
    for tick in range(100):
        sent.append(outbox.add(frames(5 * tick, 5), 0.2 * tick))
        for message in sent[tick - 8] if tick >= 8 else ():
            outbox.acknowledge(ack_of(message))
        overdue = outbox.overdue(0.2 * tick)
        assert tick < 8 or overdue == []  # until the first ack, the link is not known to work


def test_everything_is_given_up_once_acks_stop_and_a_lone_lost_frame_later():
    outbox = Outbox()
    first, second = outbox.add(frames(100, 2), now_s=0)
    outbox.acknowledge(ack_of(second))
    outbox.acknowledge(wire.Ack(first.run + 1, (first.span,)))
    assert outbox.overdue(OVERDUE_S - 0.1) == []
    assert outbox.overdue(OVERDUE_S + 0.1) == [first]
    outbox.add(frames(102, 3), now_s=10)
    assert outbox.overdue(10 + DOWN_AFTER_S - 0.1) == []
    assert numbers(outbox.overdue(10 + DOWN_AFTER_S + 0.1)) == [102, 103, 104]


def test_a_clock_that_steps_back_begins_a_new_run():
    outbox = Outbox(25)
    (before,), (after,) = outbox.add(frames(100, 25), 0), outbox.add(frames(50, 25), 0)
    assert (after.run, after.span) == (before.run + 1, (25, 50))


@given(st.integers(0, 1000), st.floats(0, 0.6))
def test_every_frame_arrives_as_it_was_over_a_lossy_link_and_restarts(tmp_path_factory, seed, loss):
    rng, folder, sent, arrived, first = (
        np.random.default_rng(seed),
        tmp_path_factory.mktemp("s"),
        {},
        {},
        0,
    )
    outbox, spool = Outbox(5), Spool(folder, 1e6)
    backfill = Backfill(spool)
    for now_s in range(20_000):
        messages = [*backfill.due(now_s)]
        if now_s < 30:
            first += int(rng.choice([0, 0, 0, 17]))  # a gap
            new = frames(first, 25, level_db=rng.integers(300, size=25))
            sent |= enumerate(new.records["level"].tolist(), first)
            messages, first = messages + outbox.add(new, now_s), new.end
        elif not (outbox or spool):
            break
        for message in messages:
            if rng.random() > loss:
                arrived |= enumerate(message.frames.records["level"].tolist(), message.first_frame)
                if rng.random() > loss:
                    outbox.acknowledge(ack_of(message))
                    backfill.acknowledge(ack_of(message), now_s)
        spool.keep(outbox.overdue(now_s))
        if now_s < 40 and rng.random() < 0.1:
            spool.keep(outbox.release())
            spool.close()
            outbox, spool = Outbox(5), Spool(folder, 1e6)
            backfill = Backfill(spool)
    assert (arrived, list(folder.iterdir())) == (sent, [])


def test_a_day_fits_the_default_spool(harbour):
    assert 2 * 86_400 * 25 * ROW.itemsize < 1e6 * harbour.storage.spool_mb


def test_a_full_spool_drops_its_oldest_and_says_so(tmp_path, caplog):
    outbox, spool = Outbox(25), Spool(tmp_path, 100_000)
    for second in range(300):
        spool.keep(outbox.add(frames(25 * second, 25), second))
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    assert numbers(drained(spool)) == list(range(spool.dropped, 7500))
    assert (4900 < spool.dropped < 5400, "is full" in caplog.text) == (True, True)


def test_the_documented_row_is_read_and_damage_costs_only_its_own_rows(tmp_path, caplog):
    def row(sequence):
        fields = (7).to_bytes(4, "little") + sequence.to_bytes(8, "little")
        fields += (100 + sequence).to_bytes(8, "little") + frames(0, 1).records.tobytes()
        return fields + zlib.crc32(fields).to_bytes(4, "little")

    data = row(0) + row(1) + row(2)[::-1] + bytes(39) + row(4) + row(5)[:20]
    (tmp_path / "000000000001.spool1").write_bytes(data)
    messages = drained(Spool(tmp_path, 1e6))
    assert [(one.run, one.span) for one in messages] == [(7, (0, 2)), (7, (4, 5))]
    assert (numbers(messages), "has damage" in caplog.text) == ([100, 101, 104], True)

    (tmp_path / "000000000002.spool2").touch()
    with pytest.raises(UserError, match="newer"):
        Spool(tmp_path, 1e6)


def test_a_second_process_leaves_the_open_segment_alone(tmp_path):
    (first := Spool(tmp_path, 1e6)).keep(Outbox().add(frames(0, 5), 0))
    assert not Spool(tmp_path, 1e6)
    first.close()
    assert len(Spool(tmp_path, 1e6)) == 5


def test_frames_wait_in_memory_while_the_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(spool_module, "RETRY_S", 0)
    outbox, spool = Outbox(25), Spool(tmp_path, 1e6)
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    monkeypatch.setattr(spool_module.log, "disabled", True)  # the log is a file too
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        for second in range(4):
            spool.keep(outbox.add(frames(25 * second, 25), second))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "cannot write its spool" in spool.fault
    spool.keep(outbox.add(frames(100, 25), 5))
    assert (spool.fault, sorted(set(numbers(drained(spool))))) == (None, list(range(125)))


@pytest.mark.parametrize(("message_s", "most"), [(0.0, [MOST_MESSAGES]), (0.1, range(2, 9))])
def test_a_backlog_goes_as_fast_as_leaves_the_link_free(tmp_path, message_s, most):
    (spool := Spool(tmp_path, 1e6)).keep(Outbox(25).add(frames(0, 15_000), 0))
    backfill, now_s, sizes = Backfill(spool), 0, []
    while flight := backfill.due(now_s):
        assert backfill.due(now_s) == []
        sizes.append(len(flight))
        now_s += 0.5 + message_s * len(flight)
        for message in flight:
            backfill.acknowledge(ack_of(message), now_s)
    assert (sum(sizes), max(sizes) in most) == (600, True)
