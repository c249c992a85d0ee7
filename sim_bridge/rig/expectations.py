"""A scenario's `[[expect]]` tables: what must hold between `start_s` and `end_s`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hydrofix.core.settings import NotNegative, Positive
from hydrofix.core.site import Wall
from hydrofix.fusion_center.alert import Kind
from hydrofix.fusion_center.health import State
from hydrofix.fusion_center.tracking.fix import Status
from hydrofix.sim_bridge.spell import Spell

Share = Annotated[float, Field(gt=0, le=1)]
Nodes = Annotated[list[str], Field(min_length=1)] | None


class Named(Spell):
    name: str | None = None


class ExpectStatus(Named):
    kind: Literal["status"]
    status: Status = Status.TRACKING
    share: Share = 1
    least_nodes: int = Field(default=0, ge=0)


class ExpectRecovery(Named):
    kind: Literal["recovery"]
    within_s: Positive
    least_nodes: int = Field(default=0, ge=0)


class ExpectError(Named):
    kind: Literal["error"]
    median_m: Positive


class ExpectHealth(Named):
    kind: Literal["health"]
    nodes: Nodes = None
    state: State | None = None
    fault: Annotated[str, Field(min_length=1)] | None = None
    within_s: Positive | None = None
    """Without it, every report must agree."""

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        if not (self.state or self.fault):
            raise ValueError("give state, fault or both")
        return self


class ExpectStored(Named):
    kind: Literal["stored"]
    nodes: Nodes = None
    most_lost_s: NotNegative = 0


class ExpectWalls(Named):
    kind: Literal["walls"]
    walls: list[Wall] | None = None
    within_m: Positive
    within_deg: Positive = 3


class ExpectAlerts(Named):
    kind: Literal["alerts"]
    alert: Kind
    count: int = Field(default=1, ge=0)


Expectation = Annotated[
    ExpectStatus
    | ExpectRecovery
    | ExpectError
    | ExpectHealth
    | ExpectStored
    | ExpectWalls
    | ExpectAlerts,
    Field(discriminator="kind"),
]
