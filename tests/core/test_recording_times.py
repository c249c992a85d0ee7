import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.errors import UserError
from hydrofix.core.recording_times import find_start, split_name
from hydrofix.core.times import format_time, parse_zone

MOTH = "Recorded at 07:05:00 01/06/2024 (UTC-3) by AudioMoth"


@pytest.fixture
def start_of(tmp_path):
    def find(name, *, log=None, comment="", broadcast=None, zone="UTC"):
        path = tmp_path / f"{name}.wav"
        body = bytes(320) + (broadcast or "").encode()
        path.write_bytes(b"RIFF\0\0\0\0WAVEbext" + len(body).to_bytes(4, "little") + body)
        if log:
            (tmp_path / f"{name}.log.xml").write_text(f'<ST><W SamplingStartTimeUTC="{log}"/>')
        start = find_start(path, comment, parse_zone(zone))
        return start.time_s and format_time(start.time_s), start.dispute

    return find


@pytest.mark.parametrize(
    ("stem", "ending"),
    [
        ("7255.240601120500", ""),  # noon, not midnight
        ("channelA_2024-06-01_12-05-00", ""),
        ("SM1_0+1_20240601_120500", ""),
        ("202406 1T120500", ""),
        ("h1_20240601_120500.1", ""),
        ("h1_20240601_120500-0001", ""),
        ("h1_20240601_120500-01", ""),
        ("20240601_120500Zone3", ""),
        ("AMAR173.4.20240601T120500Z", "+00:00"),
        ("20110203040506_20240601T120500Z", "+00:00"),
        ("h1_20240601T120500.250Z", ".250000+00:00"),
        ("20240601T120500+1000_REC [-27.1 152.8]", "+10:00"),
        ("20240601T120500-0330", "-03:30"),
        ("20240601T120500+02", "+02:00"),
        ("2024-06-01T12_05_00+05_30", "+05:30"),
        ("20240601_120500_UTC-5", "-05:00"),
        ("20240601_120500 GMT+2", "+02:00"),
    ],
)
def test_times_in_names(stem, ending):
    assert split_name(stem)[0].isoformat() == f"2024-06-01T12:05:00{ending}"


@pytest.mark.parametrize("stem", ["take", "240601_1205", "20241301_120500", "7255.249901120500"])
def test_names_without_a_time(stem):
    assert split_name(stem) == (None, stem)


@given(
    st.integers(946_684_800, 4_000_000_000),
    st.integers(0, 10**9),
    st.sampled_from(["{}.{:%y%m%d%H%M%S}", "{}_{:%Y%m%d_%H%M%S}", "{}_{:%Y%m%dT%H%M%SZ}"]),
)
def test_a_serial_number_is_not_mixed_into_the_time(time_s, serial, pattern):
    written = datetime.fromtimestamp(time_s, UTC)
    moment, rest = split_name(pattern.format(serial, written))
    assert moment.replace(tzinfo=UTC) == written
    assert rest.strip("._ ") == str(serial)


@pytest.mark.parametrize(
    ("name", "sources"),
    [
        ("20240601_120500", {"zone": "Europe/Oslo"}),
        ("20240601T100500Z", {"zone": "Europe/Oslo"}),
        ("7255.240601120501", {"log": "2024-06-01T10:05:00", "zone": "UTC+2"}),
        ("take", {"comment": MOTH}),
        ("take", {"broadcast": "2024:06:0112.05.00", "zone": "UTC+2"}),
        ("20240601_100500", {"broadcast": "1970-01-0100:00:00"}),
    ],
)
def test_sources_that_agree(start_of, name, sources):
    assert start_of(name, **sources) == ("2024-06-01T10:05:00.000Z", None)


@pytest.mark.parametrize(
    ("name", "sources", "winner"),
    [
        ("7255.240601120500", {"log": "2024-06-01T10:05:00"}, "SoundTrap log"),
        ("20240601_070500", {"comment": MOTH}, "AudioMoth comment"),
        ("20240601T100500Z", {"log": "2024-06-01T08:00:00"}, "name"),
        ("20240601_100500", {"broadcast": "2024-06-0112:05:00"}, "name"),
    ],
)
def test_a_stated_zone_wins_and_then_the_name(start_of, name, sources, winner):
    start, dispute = start_of(name, **sources)
    assert start == "2024-06-01T10:05:00.000Z"
    assert f"by its {winner}, which is used" in dispute


def test_no_source_gives_no_start(start_of):
    assert start_of("take") == (None, None)


def test_a_name_in_the_hour_that_came_twice_is_refused(start_of):
    with pytest.raises(UserError, match=r"clocks changed.*offset from UTC in the name"):
        start_of("20271031_023000", zone="Europe/Oslo")


def test_real_names(shared_data):
    names = (shared_data / "recorders" / "filenames.txt").read_text().splitlines()
    timed = {name: moment for name in names if (moment := split_name(Path(name).stem)[0])}
    assert len(names) - len(timed) == 6  # these give no time of day to the second
    for name, moment in timed.items():
        assert f"{moment:%Y%m%d%H%M%S}" in re.sub("[-_T]", "", name).replace(" ", "0")
        offset = re.search(r"(?<=\d{6})[+-]\d{4}(?!\d)", name)
        assert f"{moment:%z}" == (offset[0] if offset else "")
