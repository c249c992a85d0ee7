import sqlite3
from contextlib import closing

import numpy as np
import pytest

from hydrofix.core import wire
from hydrofix.core.frames import Flag
from hydrofix.fusion_center import history as module
from hydrofix.fusion_center.alert import Alert, Kind
from hydrofix.fusion_center.history import History
from hydrofix.fusion_center.store import MIGRATIONS, Delivery
from support.audio import FIRST_FRAME, START_S, frames
from support.results import fix_at, ping_at, stored

ALL_TIME = (-np.inf, np.inf)


def test_fixes_come_back_whole_across_pages_even_where_times_repeat(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PAGE_ROWS", 3)
    fixes = [fix_at(number // 5, (number, 0) if number % 2 else None) for number in range(20)]
    history = History(stored(tmp_path / "db", fixes))
    assert list(history.fixes(ALL_TIME)) == fixes
    assert list(history.fixes((START_S + 1, START_S + 3))) == fixes[5:15]
    assert history.last_fixes(2) == fixes[-2:]


def test_thinning_misses_no_passage_however_short(tmp_path):
    seen = {1234, 7777, 9999}
    fixes = (fix_at(second, (1, 2) if second in seen else None) for second in range(10_000))
    thinned, slice_s = History(stored(tmp_path / "db", fixes)).thinned_fixes(ALL_TIME, 50)
    assert (len(thinned), slice_s) == (50, pytest.approx(200, abs=0.1))
    assert {fix.time_s - START_S for fix in thinned if fix.position_m} == seen


def test_levels_loss_and_clipping_are_read_for_each_second(tmp_path):
    parts = [(0, frames(0, 25, 100)), (30, frames(0, 10, 90, Flag.PRESENT | Flag.CLIPPED))]
    deliveries = [
        Delivery("h2", wire.Features(7, first, FIRST_FRAME + first, part.records.tobytes()))
        for first, part in parts
    ]
    reading = History(stored(tmp_path / "db", [], deliveries)).levels(["h1", "h2"], int(START_S), 3)
    np.testing.assert_allclose(reading.level_db, [[np.nan] * 3, [100, 90, np.nan]])
    assert (reading.frames[1].tolist(), reading.clipped[1].tolist()) == ([25, 10, 0], [0, 10, 0])


def test_alerts_in_force_include_those_raised_earlier(tmp_path):
    spells = [(0, 5), (0, 15), (0, None), (12, 13), (25, None)]
    alerts = [Alert(n, a, Kind.NODE_FAILED, "h1", "", ended_s=b) for n, (a, b) in enumerate(spells)]
    history = History(stored(tmp_path / "db", alerts))
    assert sorted(alert.id for alert in history.alerts_in_force((10, 20), 9)) == [1, 2, 3]
    assert list(history.alerts((10, 20))) == [alerts[3]]


def test_a_version_2_database_keeps_its_fixes_and_pings_and_gains_alerts(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db, db:
        for version in (1, 2):
            db.executescript((MIGRATIONS / f"{version}.sql").read_text())
        db.execute(
            "INSERT INTO fixes VALUES "
            "(?, 'tracking', 10, 1, 2, -2, 25, 0, 9, NULL, NULL, 2.5, 90, NULL)",
            (START_S,),
        )
        db.execute("INSERT INTO pings VALUES (1, '{}', x'01', x'02', x'03')")
    alert = Alert(1, START_S, Kind.VESSEL_LOST, None, "Lost.")
    history = History(stored(tmp_path / "db", [alert, ping_at(0)]))
    assert (list(history.fixes(ALL_TIME)), history.last_alerts()) == ([fix_at(0, (1, 2))], [alert])
    assert history.last_survey(5).pngs == {"cotans": b"\1", "likelihood": b"\2", "network": b"\3"}
    assert history.last_survey() == ping_at(0)
