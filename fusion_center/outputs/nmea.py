"""NMEA 0183 for chart plotters. TLL is absolute, where TTM depends on the plotter's ship."""

import re
import unicodedata
from typing import Any

from pynmea2 import TLL

MAX_NAME = 20
"""It keeps a sentence within the standard's 82 characters."""


def target_sentence(fix: dict[str, Any], name: str, lost: bool) -> bytes:
    clock = fix["time"][11:22].replace(":", "")
    place = *_degrees_and_minutes(fix["lat"], 2, "NS"), *_degrees_and_minutes(fix["lon"], 3, "EW")
    fields = "01", *place, _plain(name), clock, "L" if lost else "T", ""
    return str(TLL("RA", "TLL", fields).render(newline=True)).encode("ascii")


def _degrees_and_minutes(angle: float, digits: int, sides: str) -> tuple[str, str]:
    # Rounded before it is split, or 59.999996 minutes would be written as 60.
    degrees, minutes = divmod(round(abs(angle) * 60e5), 60 * 10**5)
    return f"{degrees:0{digits}}{minutes / 1e5:08.5f}", sides[angle < 0]


def _plain(name: str) -> str:
    """Plotters read only ASCII, and few read the standard's escapes for its delimiters."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return " ".join(re.sub(r"[^ -}]|[$*,!\\^]", " ", letters).split())[:MAX_NAME] or "hydrofix"
