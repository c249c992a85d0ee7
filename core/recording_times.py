"""When a recording began, from its name and its metadata."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

from hydrofix.core.errors import UserError
from hydrofix.core.times import format_time, parse_zone, unix_time
from hydrofix.core.wav_chunks import read_chunk

_AGREEMENT_S = 2.0  # each source is cut to whole seconds

_STAMP = re.compile(
    r"""(?<!\d)
    (?P<year>(?:19|20)\d\d) (?P<dash>[-_.]?) (?P<month>[01 ]\d) (?P=dash) (?P<day>[0-3 ]\d)
    [-T_.$ ]?
    (?P<hour>[0-2]\d) (?P<colon>[-_.:]?) (?P<minute>[0-5]\d) (?P=colon) (?P<second>[0-5]\d)
    (?P<fraction> \.\d{3,} | \.\d+(?=[Z+-]) )?  # a bare .1 is more likely a channel
    (?P<zone>
        Z (?![a-z])
        | [_ ]? (?:UTC|GMT) (?:[+-](?:1[0-4]|0?\d)(?:[:_]?(?:00|30|45))?)? (?![a-z])
        | [+-](?:0\d|1[0-4])[:_]?(?:00|30|45)  # -0001 is a counter
        | \+(?:0\d|1[0-4])  # and so is -01
    )?
    (?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_SOUNDTRAP_STAMP = re.compile(r"(?<=\.)\d{12}(?!\d)")
_SOUNDTRAP_START = re.compile(rb'SamplingStartTimeUTC="(\d{4}-[\d:.T-]+)Z?"')
_AUDIOMOTH_START = re.compile(r"Recorded at ([\d:]{8})(\.\d+)? ([\d/]{10}) \((UTC[^)]*)\)")
_BROADCAST_START = slice(320, 338)  # OriginationDate and OriginationTime in EBU Tech 3285


@dataclass(frozen=True, slots=True)
class Start:
    time_s: float | None
    dispute: str | None = None
    """What to tell the user, if the sources disagree."""


def find_start(path: Path, comment: str, zone: tzinfo) -> Start:
    """Choose the start of a recording whose comment tag is `comment`.

    A time that states its zone beats a bare one, which is in `zone`. Among equals the name
    wins, so renaming a file always settles the matter.
    """
    sources = {
        "its name": split_name(path.stem)[0],
        "its SoundTrap log": _soundtrap_start(path),
        "its AudioMoth comment": _audiomoth_start(comment),
        "its Broadcast WAV header": _broadcast_start(path),
    }
    claims = [(source, moment) for source, moment in sources.items() if moment]
    if not claims:
        return Start(None)
    chosen, moment = min(claims, key=lambda claim: claim[1].tzinfo is None)
    try:
        time_s = unix_time(moment, zone)
    except ValueError as error:
        raise UserError(f"{path}: {error} in the name, like 20270102T100000+0100.") from None
    for source, other in claims:
        other_s = other.replace(tzinfo=other.tzinfo or zone).timestamp()
        if abs(other_s - time_s) > _AGREEMENT_S:
            return Start(
                time_s,
                f"{path} starts at {format_time(time_s)} by {chosen}, which is used, but at "
                f"{format_time(other_s)} by {source}.",
            )
    return Start(time_s)


def split_name(stem: str) -> tuple[datetime | None, str]:
    """Return the time in a file's name, bare unless it states a zone, and the rest of the name."""
    # An id can look like a time, but it has no zone.
    for stamp in sorted(_STAMP.finditer(stem), key=lambda stamp: not stamp["zone"]):
        with suppress(ValueError):
            year, month, day, hour, minute, second = map(
                int, stamp.group("year", "month", "day", "hour", "minute", "second")
            )
            zone = parse_zone(stamp["zone"].replace("_", "")) if stamp["zone"] else None
            moment = datetime(year, month, day, hour, minute, second, tzinfo=zone)
            return moment + timedelta(seconds=float(stamp["fraction"] or 0)), _without(stamp)
    for stamp in _SOUNDTRAP_STAMP.finditer(stem):
        with suppress(ValueError):
            return datetime.fromisoformat(f"20{stamp[0][:6]}T{stamp[0][6:]}"), _without(stamp)
    return None, stem


def _without(match: re.Match[str]) -> str:
    return f"{match.string[: match.start()]} {match.string[match.end() :]}"


def _soundtrap_start(path: Path) -> datetime | None:
    # A search, unlike an XML parser, also reads the log of a recorder that stopped mid-file.
    with suppress(OSError, ValueError):
        if match := _SOUNDTRAP_START.search(path.with_suffix(".log.xml").read_bytes()):
            return datetime.fromisoformat(f"{match[1].decode()}Z")
    return None


def _audiomoth_start(comment: str) -> datetime | None:
    with suppress(ValueError):
        if match := _AUDIOMOTH_START.search(comment):
            clock, fraction, date, zone = match.groups("")
            day, month, year = date.split("/")
            moment = datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{fraction}")
            return moment.replace(tzinfo=parse_zone(zone))
    return None


def _broadcast_start(path: Path) -> datetime | None:
    with suppress(ValueError):
        text = read_chunk(path, b"bext")[_BROADCAST_START].decode("ascii")
        # The standard allows any separators.
        date, clock = re.sub(r"\D", "-", text[:10]), re.sub(r"\D", ":", text[10:])
        moment = datetime.fromisoformat(f"{date}T{clock}")
        if moment.year > 1970:  # earlier dates are placeholders
            return moment
    return None
