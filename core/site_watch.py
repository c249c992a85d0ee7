"""The tables of the site file that concern those who keep watch: zones, console and outputs."""

from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from hydrofix.core.settings import Latitude, Longitude, Settings

Metres = Annotated[float, Field(ge=-1e8, le=1e8)]
CORNERS = Field(min_length=3, max_length=1000)
USUAL_EVERY_S = {"nmea": 3.0, "cot": 1.0}
"""OpenCPN draws a trail only from reports that are at least 3 s apart."""


class Zone(Settings):
    """A polygon, convex or not, that raises an alert when a vessel enters it."""

    name: str
    corners_m: Annotated[list[tuple[Metres, Metres]], CORNERS] | None = None
    corners_lat_lon: Annotated[list[tuple[Latitude, Longitude]], CORNERS] | None = None

    @field_validator("name", mode="before")
    @classmethod
    def _one_short_line(cls, value: object) -> str:
        name = " ".join(str(value).split())
        if not 0 < len(name) <= 80:
            raise ValueError("use 1 to 80 characters")
        return name

    @model_validator(mode="after")
    def _drawn_once(self) -> Self:
        if (self.corners_m is None) == (self.corners_lat_lon is None):
            raise ValueError("give either corners_m or corners_lat_lon")
        return self


class Console(Settings):
    coastline: Path | None = None
    token: bool = False
    """Ask for the token on loopback too. Any other address always does."""
    ping_gap_s: float = Field(default=5, ge=1, le=86_400)


class Output(Settings):
    """Where to report the vessel, for a chart plotter or for TAK."""

    format: Literal["nmea", "cot"]
    to: str
    every_s: float | None = Field(default=None, ge=0, le=3600)

    @field_validator("format", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> str:
        return str(value).lower()

    @field_validator("to")
    @classmethod
    def _is_an_address(cls, text: str) -> str:
        url = urlsplit(text.strip())
        if not (url.scheme in {"udp", "tcp", "listen"} and url.hostname and url.port):
            raise ValueError("write udp://HOST:PORT, tcp://HOST:PORT or listen://ADDRESS:PORT")
        url.hostname.encode("idna")  # raises a ValueError for what can be no host's name
        return url.geturl()

    @property
    def scheme(self) -> str:
        return urlsplit(self.to).scheme

    @property
    def address(self) -> tuple[str, int]:
        url = urlsplit(self.to)
        return url.hostname or "", url.port or 0

    @property
    def interval_s(self) -> float:
        return USUAL_EVERY_S[self.format] if self.every_s is None else self.every_s
