from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.times import DateOrderError, format_time, parse_time, parse_zone

OSLO = ZoneInfo("Europe/Oslo")
HALF_PAST_TEN_S = datetime(2027, 1, 2, 10, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Z", 0),
        (" utc ", 0),
        ("UTC-5", -5),
        ("UTC−5", -5),
        ("GMT+2", 2),
        ("+0530", 5.5),
        ("-03:30", -3.5),
        ("Europe/Oslo", 1),
    ],
)
def test_zone_spellings(text, hours):
    assert datetime(2027, 1, 2, tzinfo=parse_zone(text)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "Oslo", "Europe", "UTC+24", "+5.5"])
def test_an_unknown_zone_is_refused(text):
    with pytest.raises(ValueError, match="is not a time zone"):
        parse_zone(text)


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02T10:30:00Z",
        "2027-01-02T16:00:00+0530",
        "2027-01-02 05:30:00 UTC-5",
        "2027-01-02 05:30:00 utc-5",
        "2027-01-02 10:30:00 UTC",
        "2027-01-02 19:30:00 Asia/Tokyo",
        "1798885800",
        "1798885800,0",
        "1.798885800000000000e+09",
    ],
)
def test_a_time_with_its_own_zone_ignores_the_sites(text):
    assert parse_time(text, OSLO) == HALF_PAST_TEN_S


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02T10:30:00",
        "2027/01/02 10:30",
        "20270102103000",
        "2 Jan 2027 10:30:00 AM",
        "02.01.2027 10:30:00",
        "02.01.2027 10.30.00",
        "2027-01-02 10.30",
        "2027-01-02 10-30-00",
    ],
)
def test_a_bare_time_is_in_utc_or_the_given_zone(text):
    assert parse_time(text) == HALF_PAST_TEN_S
    assert parse_time(text, OSLO) == HALF_PAST_TEN_S - 3600


@pytest.mark.parametrize(("half", "hour"), [("PM", "12"), ("AM", "00")])
def test_noon_is_not_midnight(half, hour):
    time_s = parse_time(f"1/13/2027 12:05:07.25 {half}")
    assert format_time(time_s) == f"2027-01-13T{hour}:05:07.250Z"


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(DateOrderError, match="01 February 2027 or 02 January 2027"):
        parse_time("02/01/2027 10:30")
    assert parse_time("02/01/2027 10:30", day_first=True) == HALF_PAST_TEN_S
    assert parse_time("01/02/2027 10:30", day_first=False) == HALF_PAST_TEN_S


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("soon", "is not a time"),
        ("2027-13-01 10:00:00", "is not a time"),
        ("10:30:00", "lacks a year, month or day"),
        ("20270102", "could be a date or Unix seconds"),
        ("1798885800000", "milliseconds"),
        ("1.79889E+09", "has lost digits"),
        ("2027-01-02 10:30:00 CST", "has the zone CST"),
        ("2027-03-28 02:30:00", "clocks changed"),
        ("2027-10-31 02:30:00", "clocks changed"),
        ("2027-10-31 02:30:00 Europe/Oslo", "clocks changed"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text, OSLO)


def test_rounding_carries_into_the_next_day():
    assert format_time(86_399.9996) == "1970-01-02T00:00:00.000Z"


@given(st.integers(0, 4 * 10**12))
def test_a_written_time_reads_back(time_ms):
    assert parse_time(format_time(time_ms / 1000)) == pytest.approx(time_ms / 1000, abs=1e-6)
