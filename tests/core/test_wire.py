from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core import wire
from support.audio import FIRST_FRAME, frames

RECORD = frames(0, 1).records.tobytes()
MESSAGES = [
    wire.Features(7, 12, FIRST_FRAME, RECORD * 3),
    wire.Ack(7, ((0, 5), (9, 12))),
    wire.Status(1.5, None, 0.01, "the card has stopped"),
    wire.Echo(1.5, 1.6),
    wire.Audio(1.5, 48_000, bytes(16)),
    wire.Tick(1.5, (1.0, 2.0, -2.0)),
    wire.Acknowledge(1.5, (1, 2)),
]


@pytest.mark.parametrize("message", MESSAGES)
def test_every_kind_survives_the_wire(message):
    decoded = wire.decode(wire.encode(message))
    assert (type(decoded), decoded) == (type(message), message)


def test_the_documented_bytes_are_a_feature_message():
    data = bytes.fromhex(
        "960101ce12345678cd03e8cf0000000a788bc9a0c40f011027280068260040707172737475"
    )
    message = wire.decode(data)
    assert message[:3] == (0x12345678, 1000, FIRST_FRAME)
    flags, level, peak_bin, peak_level, peak_phase, octaves = message.frames.records[0]
    assert (flags, level, peak_bin, peak_level, peak_phase) == (1, 10_000, 40, 9832, 16_384)
    assert octaves.tolist() == [112, 113, 114, 115, 116, 117]


def test_a_feature_message_never_exceeds_48_bytes():
    assert len(wire.encode(wire.Features(2**32 - 1, 2**42 - 1, 2**42 - 1, RECORD))) <= 48


def test_fields_that_a_later_release_appends_are_ignored():
    assert wire.decode(msgpack.packb([1, 4, 1.5, 1.6, "more"])) == wire.Echo(1.5, 1.6)


@pytest.mark.parametrize(
    "value",
    [
        7,
        {},
        [],
        [2, 4, 1.5, 1.6],
        [1, 99],
        [1, [1]],
        [1, 4, 1.5],
        [1, 4, float("nan"), 1.6],
        [1, 1, 7, -1, 0, RECORD],
        [1, 1, 7, 0, 2**63, RECORD],
        [1, 1, 7, 0, "0", RECORD],
        [1, 1, 7, 0, 0, b""],
        [1, 1, 7, 0, 0, RECORD[:-1]],
        [1, 1, 7, 0, 0, bytes(15)],
        [1, 1, 7, 0, 0, RECORD * 251],
        [1, 5, 1.5, 48_000, b"\x00\x00\xc0\x7f"],
    ],
)
def test_malformed_messages_are_refused(value):
    with pytest.raises(wire.MalformedError):
        wire.decode(msgpack.packb(value))


@given(st.sampled_from(MESSAGES), st.integers(0, 30), st.integers(0, 3), st.binary(max_size=9))
def test_damage_is_refused_or_leaves_a_valid_message(message, at, cut, inserted):
    data = wire.encode(message)
    with suppress(wire.MalformedError):
        decoded = wire.decode(data[:at] + inserted + data[at + cut :])
        assert wire.decode(wire.encode(decoded)) == decoded
