import sqlite3
from contextlib import closing

import pytest

from hydrofix.core.site import Storage
from hydrofix.core.times import DAY_S
from hydrofix.fusion_center import pruner as module
from hydrofix.fusion_center.pruner import Pruner
from hydrofix.fusion_center.store import MIGRATIONS, Store
from support.audio import START_S

FIX = "INSERT INTO fixes (time_s, status, nodes) VALUES (?, 'no_target', 9)"
FEATURES = "INSERT INTO features VALUES (?, 'h1', 1, zeroblob(375))"


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(module, "LOOK_EVERY_S", 0)


def fill(db, days, rows=10):
    times_s = [(START_S + day * DAY_S + row,) for day in days for row in range(rows)]
    with db:
        db.executemany(FIX, times_s)
        db.executemany(FEATURES, times_s)


def pruned(db, now_day, **storage):
    """The days that are left of features, and of fixes."""
    pruner = Pruner(db, Storage(**storage))
    for _ in range(50):
        pruner.prune(START_S + now_day * DAY_S)
    left = (
        db.execute(f"SELECT {time} FROM {table}")
        for time, table in [("second", "features"), ("time_s", "fixes")]
    )
    return [sorted({int(time_s - START_S) // DAY_S for (time_s,) in rows}) for rows in left]


@pytest.fixture
def db(tmp_path):
    with closing(Store(tmp_path / "db")) as store:
        yield store.db


def test_each_table_keeps_its_days_and_what_went_is_reported(db, caplog):
    caplog.set_level("INFO")
    fill(db, range(10))
    assert pruned(db, 9, features_days=2, results_days=5) == [[7, 8, 9], [4, 5, 6, 7, 8, 9]]
    assert db.execute("SELECT what, reason, rows, first_s FROM prunings").fetchall() == [
        ("features", "age", 70, START_S),
        ("fixes", "age", 40, START_S),
    ]
    assert "Pruning features from 2027-01-02" in caplog.text


@pytest.mark.parametrize("now_day", [7000, -20_000])
def test_a_wrong_clock_deletes_nothing(db, now_day):
    fill(db, range(10))
    assert pruned(db, now_day) == [list(range(10))] * 2


def test_a_full_store_gives_up_its_oldest_features_before_any_fix(db):
    fill(db, range(10), rows=2000)
    features, fixes = pruned(db, 9, max_gb=0.005)
    assert (features, fixes) == ([6, 7, 8, 9], list(range(10)))
    assert pruned(db, 9, max_gb=0.001)[0] == []


def test_what_an_earlier_release_stored_is_pruned_only_when_the_site_says_so(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as old:
        old.executescript((MIGRATIONS / "1.sql").read_text())
        fill(old, range(50))
    with closing(Store(tmp_path / "db")) as store:
        assert pruned(store.db, 49) == [list(range(50))] * 2
        assert pruned(store.db, 49, features_days=1) == [[48, 49], list(range(50))]
