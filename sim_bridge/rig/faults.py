"""A scenario's `[[fault]]` tables, and what those of audio and clocks do to a beat."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum, auto
from typing import Annotated, Self

from pydantic import Field, model_validator

from hydrofix.core.blocks import Block
from hydrofix.core.settings import Positive, Span
from hydrofix.sim_bridge.spell import Spell


class Kind(StrEnum):
    DEATH = auto()
    FUSION_DEATH = auto()
    UNPLUG = auto()
    SILENCE = auto()
    CLIPPING = auto()
    GAIN = auto()
    CLOCK_OFFSET = auto()
    CLOCK_STEP = auto()
    CLOCK_DRIFT = auto()
    DELAY = auto()
    LOSS = auto()
    PARTITION = auto()
    BLACK_HOLE = auto()
    RECONNECT = auto()


OF_AUDIO = {Kind.UNPLUG, Kind.SILENCE, Kind.CLIPPING, Kind.GAIN}
OF_CLOCKS = {Kind.CLOCK_OFFSET, Kind.CLOCK_STEP, Kind.CLOCK_DRIFT}
OF_LINKS = {Kind.DELAY, Kind.LOSS, Kind.PARTITION, Kind.BLACK_HOLE, Kind.RECONNECT}
SIZES = {
    Kind.GAIN: "gain_db",
    Kind.CLOCK_OFFSET: "offset_s",
    Kind.CLOCK_STEP: "offset_s",
    Kind.CLOCK_DRIFT: "ppm",
    Kind.DELAY: "delay_s",
    Kind.LOSS: "share",
}
"""The key that says how bad each kind is."""
OVERDRIVE = 1e6


class Fault(Spell):
    kind: Kind
    nodes: Annotated[list[str], Field(min_length=1)] | None = None
    every_s: float | None = Field(default=None, ge=0.1)
    for_s: Positive | None = None
    staggered: bool = False
    """Whether its nodes take turns within `every_s`."""
    gain_db: float = Field(default=0, ge=-120, le=120)
    offset_s: float = Field(default=0, ge=-1e9, le=1e9)
    ppm: float = Field(default=0, ge=-10_000, le=10_000)
    delay_s: Span = (0, 0)
    share: float = Field(default=0, ge=0, le=0.9)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        given, wanted = self.model_fields_set & {*SIZES.values()}, SIZES.get(self.kind)
        if given != {wanted} - {None}:
            raise ValueError(f"a {self.kind} fault takes {wanted or 'no size'}")
        if self.every_s and not (self.for_s or 0) < self.every_s:
            raise ValueError("for_s must be shorter than every_s")
        if self.every_s and not (self.for_s or self.kind is Kind.RECONNECT):
            raise ValueError("a fault with every_s needs for_s")
        if self.staggered and not self.every_s:
            raise ValueError("a staggered fault needs every_s")
        return self


class Timeline:
    """Times are from the scenario's start. No fault outlasts it."""

    def __init__(self, faults: Sequence[Fault], node_ids: Sequence[str], duration_s: float) -> None:
        self.faults, self._node_ids, self._duration_s = faults, node_ids, duration_s

    def victims(self, fault: Fault) -> Sequence[str]:
        return fault.nodes or self._node_ids

    def last_spells(self, node_id: str, time_s: float) -> Iterator[tuple[Fault, float, float]]:
        """Each fault that has struck the node by now, and its latest spell's start and end."""
        for fault in self.faults:
            if node_id in (victims := self.victims(fault)):
                first_s, end_s = fault.start_s, min(fault.end_s, self._duration_s)
                if fault.every_s and fault.staggered:
                    first_s += fault.every_s * victims.index(node_id) / len(victims)
                if first_s <= time_s and first_s < end_s:
                    since_s = min(time_s, end_s - 1e-6) - first_s
                    began_s = first_s + (since_s - since_s % fault.every_s if fault.every_s else 0)
                    yield fault, began_s, min(began_s + (fault.for_s or math.inf), end_s)

    def all_spells(self, fault: Fault) -> set[tuple[float, float]]:
        """The start and end of each, on any of its nodes. A reconnection takes no time."""
        stride_s = fault.every_s or self._duration_s
        return {
            (began_s, began_s if fault.kind is Kind.RECONNECT else end_s)
            for node_id in self.victims(fault)
            for number in range(math.ceil(self._duration_s / stride_s) + 1)
            for one, began_s, end_s in self.last_spells(node_id, number * stride_s)
            if one is fault
        }

    def active(self, node_id: str, time_s: float) -> list[Fault]:
        return [fault for fault, _, end_s in self.last_spells(node_id, time_s) if time_s < end_s]

    def has(self, node_id: str, time_s: float, *kinds: Kind) -> bool:
        return any(fault.kind in kinds for fault in self.active(node_id, time_s))

    def spoiled(self, node_id: str, block: Block, time_s: float) -> Block | None:
        """What the node's card would deliver. A node takes its clock from the bridge's stamps."""
        for fault, began_s, end_s in self.last_spells(node_id, time_s):
            if time_s >= end_s:
                continue
            if fault.kind in {Kind.UNPLUG, Kind.DEATH}:
                return None
            if fault.kind in OF_CLOCKS:
                ahead_s = fault.offset_s + 1e-6 * fault.ppm * (time_s - began_s)
                block = replace(block, start_s=block.start_s + ahead_s)
            elif fault.kind in OF_AUDIO:
                gains = {Kind.SILENCE: 0, Kind.CLIPPING: OVERDRIVE}
                gain = gains.get(fault.kind, 10 ** (fault.gain_db / 20))
                block = replace(block, samples=(gain * block.samples).clip(-1, 1))
        return block
