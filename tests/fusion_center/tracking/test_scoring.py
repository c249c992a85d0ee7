import json
from datetime import UTC
from pathlib import Path

import pytest

from hydrofix import Fix, Status, UserError
from hydrofix.core.truth import read_truth
from hydrofix.fusion_center.tracking.scoring import read_fixes, score
from support.audio import START_S


def fix(second, east_m, north_m, lat_lon=None):
    covariance_m2 = ((100.0, 0.0), (0.0, 1.0))
    return Fix(
        START_S + second, Status.TRACKING, 10, (east_m, north_m, -2.0), covariance_m2, lat_lon
    )


def truth(folder, *rows, header="time,x,y"):
    lines = [header, *(f"{START_S + second},{place}" for second, place in rows)]
    (folder / "truth.csv").write_text("\n".join(lines))
    return read_truth(folder / "truth.csv", UTC)


def test_each_figure_by_hand(tmp_path):
    fixes = [
        fix(1, 30, 0),  # 20 m along the ellipse: inside
        fix(2, 20, 3),  # 3 m across it: outside
        fix(3, 34, 0),
        Fix(START_S + 4, Status.NO_TARGET, 10),
        fix(15, 0, 0),  # between a vessel and none
        fix(20, 0, 0),
        Fix(START_S + 21, Status.NO_TARGET, 10),
        fix(99, 0, 0),
    ]
    assert score(fixes, truth(tmp_path, (0, "0,0"), (10, "100,0"), (20, ","), (30, ","))) == {
        "type": "score",
        "fixes": 6,
        "median_error_m": 4,
        "mean_error_m": 9,
        "mean_axis_error_m": 4.5,
        "p95_error_m": 18.4,
        "inside_95_ellipse": 0.6667,
        "tracking_with_vessel": 0.75,
        "tracking_without_vessel": 0.5,
        "unscored": 2,
    }


def test_truth_as_the_bridge_prints_it(tmp_path):
    (tmp_path / "truth").write_text(
        '{"type": "truth", "time": "2027-01-02T10:00:01.000Z", "position_m": [3, 4, -2]}\n'
        '{"type": "truth", "time": "2027-01-02T10:00:02.000Z", "position_m": null}\n'
    )
    figures = score([fix(1, 0, 0), fix(2, 0, 0)], read_truth(tmp_path / "truth", UTC))
    assert (figures["median_error_m"], figures["tracking_without_vessel"]) == (5, 1)


def test_truth_in_degrees(tmp_path):
    table = truth(tmp_path, (0, "-33.899,-71.6"), header="time,lat,lon")
    figures = score([fix(0, 50, 50, (-33.9, -71.6))], table)
    assert figures["median_error_m"] == pytest.approx(110.9, abs=0.1)
    with pytest.raises(UserError, match="Set origin"):
        score([fix(0, 50, 50)], table)


def test_truth_from_another_hour_shows_both_spans(tmp_path):
    with pytest.raises(UserError, match=r"10:00:01.*11:00:00.*time zones"):
        score([fix(1, 0, 0)], truth(tmp_path, (3600, "0,0")))


def test_fixes_are_read_back_as_printed():
    fixes = [fix(1, 3.0, 4.0, (60.0, 10.0)), Fix(START_S + 2, Status.UNRELIABLE, 5)]
    lines = [json.dumps(one.as_json()).encode() for one in fixes]
    assert list(read_fixes([*lines, b"\n", b'{"type": "health"}'], Path("f"))) == fixes
    with pytest.raises(UserError, match="line 3"):
        list(read_fixes([*lines, b"time,x,y"], Path("f")))
