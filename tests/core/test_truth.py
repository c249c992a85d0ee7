from functools import reduce
from operator import xor

import pytest

from hydrofix import UserError
from hydrofix.core.times import format_time
from hydrofix.core.truth import read_truth
from support.audio import START_S

DAY_S = 86_400


def nmea(folder, *bodies, prefix=""):
    lines = [f"{prefix}${body}*{reduce(xor, body.encode()):02X}" for body in bodies]
    (folder / "log.txt").write_text("\r\n".join(lines))
    return folder / "log.txt"


def gga(time, quality=1, lat="5930.000"):
    return f"GNGGA,{time},{lat},S,01045.000,W,{quality},05,1.4,0,M,,M,,"


def times(truth):
    return [format_time(time_s) for time_s in truth.time_s]


@pytest.mark.parametrize("prefix", ["", "2027-01-02 10:00:00 "])
def test_nmea_takes_its_date_from_any_sentence_and_passes_midnight(tmp_path, prefix):
    path = nmea(
        tmp_path, gga("235959.5"), "GPZDA,000000,03,01,2027,,", gga("000001"), prefix=prefix
    )
    truth = read_truth(path)
    assert times(truth) == ["2027-01-02T23:59:59.500Z", "2027-01-03T00:00:01.000Z"]
    assert (truth.position[0].tolist(), truth.geographic) == ([-59.5, -10.75], True)


def test_a_sentence_that_lags_over_midnight_does_not_add_a_day(tmp_path):
    lagging = "GPGLL,5930.000,S,01045.000,W,235959,A"
    path = nmea(tmp_path, gga("235959"), gga("000000"), lagging, gga("000001"))
    assert read_truth(path).time_s.tolist() == [DAY_S - 1, DAY_S, DAY_S + 1]


def test_void_damaged_and_repeated_fixes_are_passed_over(tmp_path):
    path = nmea(
        tmp_path,
        gga(100000),
        gga(100000),
        gga(100001, 0),
        gga(100002, 1, ""),
        gga(100003),
        gga(100004),
    )
    path.write_text(path.read_text().replace("100003,59", "100003,58"))
    assert read_truth(path).time_s.tolist() == [36_000, 36_004]


def test_a_log_with_no_date_takes_that_of_the_measurements_unless_several_fit(tmp_path, caplog):
    path = nmea(tmp_path, gga(100000), gga(100010))
    assert read_truth(path, during_s=(START_S + 5, START_S + 60)).span_s == (START_S, START_S + 10)
    assert "has no date" in caplog.text
    with pytest.raises(UserError, match="fit several days"):
        read_truth(path, during_s=(START_S, START_S + 2 * DAY_S))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<gpx><trk>", "not valid GPX"),
        ('<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>', "no point with a time"),
        ("!AIVDM,1,1,,A,1,0*00", "no valid fix"),
    ],
)
def test_a_file_with_no_track_is_refused(tmp_path, text, words):
    (tmp_path / "track").write_text(text)
    with pytest.raises(UserError, match=words):
        read_truth(tmp_path / "track")


@pytest.mark.parametrize(
    ("name", "rows", "first", "place"),
    [
        ("5-12-96z.log", 1184, "1970-01-01T18:58:10.344Z", (32.608613, -117.319965)),
        ("gofree-merrimac.log", 142, "2014-04-16T19:57:19.000Z", (53.180192, 5.428375)),
        ("GPS_log.gpx", 70, "2022-04-20T02:40:32.000Z", (-27.618217, 152.781113)),
        ("cerknicko-jezero.gpx", 296, "2010-08-05T14:23:59.000Z", (45.772175, 14.357659)),
    ],
)
def test_real_receivers_files(shared_data, name, rows, first, place):
    truth = read_truth(shared_data / "gps" / name)
    assert (len(truth.time_s), times(truth)[0]) == (rows, first)
    assert truth.position[0] == pytest.approx(place, abs=1e-6)
