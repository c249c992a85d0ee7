"""Every message between nodes, the fusion center and the bridge. See docs/wire.md."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NamedTuple, get_args

import msgpack
import numpy as np
from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter

from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ, Block
from hydrofix.core.frames import RECORD, RECORD_BYTES, Flag, Frames

VERSION = 1
MAX_BATCH = 250
MAX_MESSAGE_BYTES = 65_536
MAX_FAULT_LENGTH = 300
PIECE_SAMPLES = 4096
MAX_PIECES = 2048
TICK_TOPIC = b"tick"
KEY_REFUSED = "it refuses this node, whose key is unknown or revoked. Enroll the node again"
NO_AUDIO = "no audio is arriving. Check its sound card, or whatever else feeds it"

_VALID_FLAGS = bytes(flags for flags in range(sum(Flag) + 1) if flags & Flag.PRESENT)


def _whole_records(records: bytes) -> bytes:
    if len(records) % RECORD_BYTES or records[::RECORD_BYTES].translate(None, _VALID_FLAGS):
        raise ValueError("not a run of records")
    return records


def _whole_samples(samples: bytes) -> bytes:
    if len(samples) % 2:
        raise ValueError("not audio")
    return samples


def _finite_samples(samples: bytes) -> bytes:
    if not np.isfinite(np.frombuffer(samples, "<f4")).all():
        raise ValueError("not audio")
    return samples


Words = Annotated[str, Field(max_length=MAX_FAULT_LENGTH)]
Run = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=0, lt=2**42)]
PackedRecords = Annotated[
    bytes,
    Field(min_length=1, max_length=MAX_BATCH * RECORD_BYTES),
    AfterValidator(_whole_records),
]


class Features(NamedTuple):
    """Node to fusion center: consecutive frames, with consecutive sequence numbers."""

    run: Run
    sequence: Count
    first_frame: Count
    records: PackedRecords

    @property
    def frames(self) -> Frames:
        return Frames(self.first_frame, np.frombuffer(self.records, RECORD))

    @property
    def span(self) -> tuple[int, int]:
        return self.sequence, self.sequence + len(self.records) // RECORD_BYTES


class Ack(NamedTuple):
    """Fusion center to node: the sequence numbers in these half-open spans are on disk."""

    run: Run
    spans: tuple[tuple[Count, Count], ...]

    def covers(self, message: Features) -> bool:
        first, end = message.span
        return message.run == self.run and any(a <= first and end <= b for a, b in self.spans)


class Status(NamedTuple):
    """Node to fusion center, once a second."""

    sent_s: FiniteFloat
    clock_offset_s: FiniteFloat | None
    """How far the node's clock is ahead, by the last echo, give or take half the round trip."""
    round_trip_s: FiniteFloat | None
    fault: Words | None
    """Why there is no audio."""
    warning: Words | None = None
    """What else is wrong."""
    spooled: Count = 0
    """Frames that wait at the node."""


class Echo(NamedTuple):
    """Fusion center to node: the answer to a status or a probe."""

    sent_s: FiniteFloat
    received_s: FiniteFloat

    def reading(self, now_s: float) -> tuple[float, float]:
        """How far the asker's clock is ahead, and the round trip."""
        return (self.sent_s + now_s) / 2 - self.received_s, now_s - self.sent_s


class Audio(NamedTuple):
    """Bridge to node: one channel of little-endian float32."""

    start_s: FiniteFloat
    rate_hz: Annotated[int, Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]
    samples: Annotated[bytes, AfterValidator(_finite_samples)]

    @classmethod
    def of(cls, block: Block) -> Audio:
        return cls(block.start_s, block.rate_hz, block.samples.astype("<f4").tobytes())

    @property
    def block(self) -> Block:
        return Block(self.start_s, self.rate_hz, np.frombuffer(self.samples, "<f4")[:, None])


class Tick(NamedTuple):
    """Bridge to whoever follows it: its clock, and where the vessel truly is."""

    time_s: FiniteFloat
    vessel_m: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None


class Fetch(NamedTuple):
    """Fusion center to node: ping at `emit_s`, if you can, and send a piece of the window."""

    emit_s: FiniteFloat
    start_s: FiniteFloat
    end_s: FiniteFloat
    number: Count


class Piece(NamedTuple):
    """Node to fusion center: little-endian int16. With no `pieces`, the node lacks the window."""

    emit_s: FiniteFloat
    number: Count
    pieces: Annotated[int, Field(ge=0, le=MAX_PIECES)]
    rate_hz: Annotated[int, Field(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)]
    step: Annotated[float, Field(ge=0, le=1e6)]
    """What one unit of a sample is worth, with full scale at 1."""
    samples: Annotated[bytes, Field(max_length=2 * PIECE_SAMPLES), AfterValidator(_whole_samples)]


class PingNow(NamedTuple):
    """Operator to fusion center, which answers with an echo at once, and later with the outcome."""

    sent_s: FiniteFloat
    emitter_m: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    """Where the projector is now, if not where the site says."""


class Outcome(NamedTuple):
    """Fusion center to operator: the feed's message about a ping, without its images."""

    json: str


class Acknowledge(NamedTuple):
    """Operator to fusion center, which answers with an echo: these alerts have been seen."""

    sent_s: FiniteFloat
    alert_ids: tuple[Count, ...]


class Probe(NamedTuple):
    """Node to fusion center: asks for an echo, and leaves the running node's link and health be."""

    sent_s: FiniteFloat


class Refused(NamedTuple):
    """Fusion center to node: its key has been revoked."""

    reason: Words


Message = (
    Features
    | Ack
    | Status
    | Echo
    | Audio
    | Tick
    | Fetch
    | Piece
    | PingNow
    | Outcome
    | Acknowledge
    | Probe
    | Refused
)
KINDS: dict[int, type[Message]] = dict(enumerate(get_args(Message), start=1))
_NUMBERS = {kind: number for number, kind in KINDS.items()}


class MalformedError(ValueError):
    """Bytes that are no message of this version."""


def encode(message: Message) -> bytes:
    packed: bytes = msgpack.packb((VERSION, _NUMBERS[type(message)], *message))
    return packed


def decode(data: bytes) -> Message:
    try:
        version, number, *fields = msgpack.unpackb(data, use_list=False)
        if version == VERSION:
            # Fields that a later release appends are ignored.
            message: Message = _checker(number).validate_python(
                tuple(fields[: len(KINDS[number]._fields)]), strict=True
            )
            return message
    except ValueError, TypeError, KeyError:
        raise MalformedError("it is not a valid message") from None
    raise MalformedError(f"it is not of wire version {VERSION}")


def published(messages: Iterable[list[bytes]]) -> Iterator[tuple[bytes, Message]]:
    """The bridge's messages with their topics, leaving out any that are malformed."""
    for parts in messages:
        with suppress(MalformedError):
            yield parts[0], decode(parts[-1])


def audio_topic(node_id: str) -> bytes:
    """Ends in a slash because topics match by prefix, and h1 must not hear h10."""
    return f"audio/{node_id}/".encode()


@cache
def _checker(number: int) -> TypeAdapter[Any]:
    return TypeAdapter(KINDS[number])
