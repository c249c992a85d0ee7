"""The scenario file: what passes through the simulated sea, and when. See docs/simulation.md."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ
from hydrofix.core.settings import NotNegative, Positive, Settings, read_settings
from hydrofix.core.site import Sea

BUILT_IN_SOURCES = ("vessel", "tone")
MAX_SPEED_MPS = 50


class Spell(Settings):
    start_s: NotNegative = 0
    end_s: Annotated[float, Field(gt=0, allow_inf_nan=True)] = math.inf

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must come after start_s")
        return self


class Noise(Spell):
    """Noise that each node hears on its own: rain at all of them, or a chafing mooring at one."""

    level_db: float = Field(ge=-100, le=200)
    slope_db_per_octave: float = Field(default=0, ge=-20, le=20)
    nodes: list[str] | None = None


class Passage(Spell):
    """One vessel's spell in the water. What is left out is drawn from the site's [target]."""

    source: str | None = None
    tone_hz: Positive | None = None
    level_db: Annotated[float, Field(ge=0, le=260)] | None = None
    depth_m: Positive | None = None
    route_m: Annotated[list[tuple[float, float]], Field(min_length=1)] | None = None
    speed_mps: Annotated[float, Field(gt=0, le=MAX_SPEED_MPS)] | None = None
    aspect_db: float = Field(default=0, ge=0, le=30)

    def heard_from(self, source: str, folder: Path = Path()) -> Self:
        """With a built-in source, or with a recording whose path is relative to `folder`."""
        built_in = source.lower() in BUILT_IN_SOURCES
        return self.model_copy(
            update={"source": source.lower() if built_in else str((folder / source).absolute())}
        )


class Scenario(Settings):
    version: Literal[1] = 1
    duration_s: Positive | None = None
    seed: Annotated[int, Field(ge=0)] | None = None
    rate_hz: int = Field(default=48_000, ge=MIN_RATE_HZ, le=MAX_RATE_HZ)
    gain_error_db: float = Field(default=0, ge=0, le=30)
    gain_errors_db: dict[str, Annotated[float, Field(ge=-60, le=60)]] = Field(default_factory=dict)
    tide_m: float = Field(default=0, ge=0, le=20)
    noises: list[Noise] = Field(alias="noise", default_factory=list)
    sea: Sea = Field(default_factory=Sea)
    """Only the keys that are given replace the site's."""
    passages: list[Passage] = Field(alias="vessel", default_factory=lambda: [Passage()])


def load_scenario(path: Path) -> Scenario:
    scenario = read_settings(path, Scenario)
    passages = [
        passage.heard_from(passage.source, path.parent) if passage.source else passage
        for passage in scenario.passages
    ]
    return scenario.model_copy(update={"passages": passages})
