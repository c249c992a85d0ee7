"""Times as text. Inside the program a time is Unix seconds.

A ValueError from here gives the cause and the mend. The caller adds the place and the last stop.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

DAY_S = 86_400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_UNIX_S = 1e11  # the year 5138, or 1973 if the number is in milliseconds

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.I)
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d{1,5})?E\+09")
_PACKED_DATE = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6}(?:[.,]\d+)?)?")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?", re.I)
_NAMED_ZONE = re.compile(r"\(?((?i:UTC|GMT) ?[+-][\d:]+|\b[A-Z][A-Za-z]+/[A-Z][\w/+-]+)\)?$")
_YEAR_FIRST = re.compile(r"\d{4}")
_DOTTED_DATE = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")
_SECONDS = re.compile(r"(?<=\d:\d\d:)[0-5]\d([.,]\d+)?(?!\d)")
# Nordic spreadsheets write 10.30.00 and file names 10-30-00, which ISO 8601 reads otherwise.
_CLOCK_WITHOUT_COLONS = re.compile(r"([\d./-]{8,10})[ T_](\d\d?)([.-])(\d\d)(?:\3(\d\d))?(?!\d)")
_EXAMPLE = "Write it like 2027-01-02T10:00:00Z"


class DateOrderError(ValueError):
    """A date such as 01/02/2024, which has more than one reading."""


def format_time(time_s: float) -> str:
    """Return ISO 8601 UTC, rounded to the millisecond: `2027-01-02T10:00:01.000Z`."""
    second, millisecond = divmod(round(time_s * 1000), 1000)
    return f"{_format_second(second)}.{millisecond:03}Z"


@lru_cache(maxsize=64)
def _format_second(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat().removesuffix("+00:00")


def parse_zone(text: str) -> tzinfo:
    """Read `UTC`, `Z`, `UTC-5` (five hours behind), `+0530`, `+05:30` or an IANA name."""
    name = text.strip().replace("−", "-")
    if name.upper() in {"UTC", "GMT", "Z"}:
        return UTC
    try:
        if match := _OFFSET.fullmatch(name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return timezone(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    except ValueError, KeyError, OSError:
        raise ValueError(
            f"{text!r} is not a time zone. Write UTC, an offset such as UTC-5 or +05:30, "
            "or a name such as Europe/Oslo"
        ) from None


def parse_time(text: str, zone: tzinfo = UTC, *, day_first: bool | None = None) -> float:
    """Return Unix seconds from ISO 8601, Unix seconds, or any date that has one reading.

    A time that names no zone is in `zone`. `day_first` settles dates such as 01/02/2024, which
    otherwise raise DateOrderError. Every other fault is a ValueError that says why.
    """
    text = text.strip()
    if packed := _PACKED_DATE.fullmatch(text):
        if not packed[2]:
            raise ValueError(f"{text!r} could be a date or Unix seconds. {_EXAMPLE}")
        text = f"{packed[1]}T{packed[2]}"
    elif clock := _CLOCK_WITHOUT_COLONS.match(text):
        date, hour, _, minute, second = clock.groups("00")
        text = f"{date} {hour}:{minute}:{second}{text[clock.end() :]}"
    elif _ROUNDED_BY_SPREADSHEET.fullmatch(text):
        raise ValueError(f"{text!r} has lost digits. Format the column as Number, and save again")
    elif _NUMBER.fullmatch(text):
        time_s = float(text.replace(",", "."))
        if abs(time_s) >= _MAX_UNIX_S:
            raise ValueError(f"{text!r} is too large for Unix seconds. Divide milliseconds by 1000")
        return time_s
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _parse_by_minute(text, day_first)
    return unix_time(moment, zone)


def unix_time(moment: datetime, zone: tzinfo) -> float:
    """Return Unix seconds, placing a bare time in `zone`. Refuses the hour of a clock change."""
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise ValueError(
            f"{moment:%Y-%m-%d %H:%M:%S} came twice or never in {moment.tzinfo}, where the clocks "
            "changed then. Give its offset from UTC"
        )
    return moment.timestamp()


def _parse_by_minute(text: str, day_first: bool | None) -> datetime:
    """Run the slow parser once a minute, since a table may have 1,500 rows in each."""
    if seconds := _SECONDS.search(text):
        with suppress(ValueError):  # raised again below, quoting the text as it was written
            minute = _parse_spelled(_SECONDS.sub("00", text, count=1), day_first)
            return minute + timedelta(seconds=float(seconds[0].replace(",", ".")))
    return _parse_spelled(text, day_first)


@lru_cache(maxsize=16)
def _parse_spelled(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser  # slow to import, and ISO 8601 never needs it

    # dateutil reads UTC-5 as five hours ahead, and knows no IANA names.
    named_zone = _NAMED_ZONE.search(text)
    body = text[: named_zone.start()] if named_zone else text

    def zone_of(name: str | None, offset_s: int | None) -> tzinfo | None:
        if offset_s is not None:
            return timezone(timedelta(seconds=offset_s))
        if name:
            raise ValueError(f"{text!r} has the zone {name}. Write an offset such as UTC-5")
        return parse_zone(named_zone[1]) if named_zone else None

    def read(default: datetime = _EPOCH, *, day: bool = False, year: bool = False) -> datetime:
        bare = default.replace(tzinfo=None)
        return parser.parse(body, default=bare, dayfirst=day, yearfirst=year, tzinfos=zone_of)

    if _YEAR_FIRST.match(body):
        day_first = False
    elif _DOTTED_DATE.match(body):
        day_first = True  # wherever dates are written with dots, the day leads
    try:
        moment = read(day=bool(day_first))
        # A part that is missing shows by following the default.
        complete = moment == read(datetime(1972, 3, 3, tzinfo=UTC), day=bool(day_first))
        others = [read(day=True), read(year=True)] if day_first is None else []
    except parser.ParserError, OverflowError:
        raise ValueError(f"{text!r} is not a time. {_EXAMPLE}, or as Unix seconds") from None
    if not complete:
        raise ValueError(f"{text!r} lacks a year, month or day. {_EXAMPLE}")
    for other in others:
        if other != moment:
            raise DateOrderError(
                f"{text!r} could be {moment:%d %B %Y} or {other:%d %B %Y}. {_EXAMPLE}"
            )
    return moment
