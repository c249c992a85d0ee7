"""The verdict of one check, by `doctor` or by a scenario."""

from enum import StrEnum
from typing import Any, NamedTuple


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class Check(NamedTuple):
    name: str
    verdict: Verdict
    detail: str
    """What was found, and what to do if that is wrong."""

    def as_json(self) -> dict[str, Any]:
        return {"type": "check", **self._asdict()}
