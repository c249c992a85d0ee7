"""A stretch of a scenario's time."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from hydrofix.core.settings import NotNegative, Settings


class Spell(Settings):
    start_s: NotNegative = 0
    end_s: Annotated[float, Field(gt=0, allow_inf_nan=True)] = math.inf

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must come after start_s")
        return self
