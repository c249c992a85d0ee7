"""Reading the TOML files that users write, with errors in their terms."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from hydrofix.core.errors import UserError


class Settings(BaseModel):
    """A table of a settings file. A misspelt key is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        lowered = {str(key).lower(): value for key, value in values.items()}
        if len(lowered) < len(values):
            raise ValueError("a key is given twice, in different letter case")
        return lowered


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] > span[1]:
        raise ValueError("give the lower value first")
    return span


Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Span = Annotated[tuple[NotNegative, NotNegative], AfterValidator(_ascending)]


def read_settings[Kind: Settings](path: Path, kind: type[Kind]) -> Kind:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip()[:80] if place else ""
        hint = " Write decimals with a point." if re.search(r"= *-?\d+,\d", line) else ""
        raise UserError(f"{path} is not valid TOML: {error}, in {line!r}.{hint}") from None
    return check_settings(values, kind, path)


def check_settings[Kind: Settings](values: dict[str, Any], kind: type[Kind], source: Path) -> Kind:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UserError(f"{source}: {_explain(first, values)}.") from None


def _explain(problem: ErrorDetails, values: Any) -> str:
    """With an entry of a list named by its id or its name, or else by its number from 1."""
    place = []
    for part in problem["loc"]:
        try:
            if isinstance(values, dict):
                values = {key.lower(): value for key, value in values.items()}
            values = values[part]
        except LookupError, TypeError:
            values = None
        if isinstance(part, str):
            place.append(part)
        elif isinstance(values, dict):
            place[-1] += f" {values.get('id') or values.get('name') or part + 1}"
    if problem["type"] == "extra_forbidden":
        reason = "there is no such key. Check its spelling, and the table it stands in"
    elif problem["type"] == "missing":
        reason = "a value is missing"
    elif problem["type"] == "value_error":
        reason = problem["msg"].removeprefix("Value error, ")
    else:
        reason = problem["msg"].replace("Input should", "should")
        if not isinstance(problem["input"], dict | list):
            reason += f", not {problem['input']!r}"
    return f"{', '.join(place)}: {reason}" if place else reason
