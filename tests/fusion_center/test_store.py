import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix import Fix, Reason, Status, UserError
from hydrofix.core import wire
from hydrofix.core.site import Storage
from hydrofix.fusion_center import archive
from hydrofix.fusion_center.store import Delivery, Store
from hydrofix.fusion_center.writer import Writer
from support.audio import FIRST_FRAME, START_S, frames
from support.network import query, stored_frames
from support.processes import wait_until

FIX = Fix(START_S, Status.TRACKING, 9, (1.0, 2.0, -2.0), ((9.0, 1.0), (1.0, 16.0)), (60.0, 10.0))


def delivery(first, count, level_db=100):
    records = frames(0, count, level_db).records.tobytes()
    return Delivery("h1", wire.Features(7, first, FIRST_FRAME + first, records))


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 60)), max_size=3), max_size=3)
)
def test_frames_in_any_order_and_however_often_are_stored_once(tmp_path_factory, commits):
    path = tmp_path_factory.mktemp("store") / "db"
    with closing(Store(path)) as store:
        for spans in commits:
            store.write([], [delivery(*span) for span in spans])
    sent = {FIRST_FRAME + a + n for spans in commits for a, count in spans for n in range(count)}
    assert stored_frames(path, "h1") == sorted(sent)


def test_a_reopened_store_keeps_what_it_held_in_the_documented_columns(tmp_path):
    for fix, level_db in [(FIX, 100), (Fix(START_S + 1, Status.NO_TARGET, 10), 50)]:
        with closing(Store(tmp_path / "db")) as store:
            store.write([fix], [delivery(0, 25, level_db)])
    columns = "time_s, status, nodes, east_m, north_m, up_m, var_east_m2, cov_m2, var_north_m2, lat"
    assert query(tmp_path / "db", f"SELECT {columns} FROM fixes") == [
        (START_S, "tracking", 9, 1, 2, -2, 9, 1, 16, 60),
        (START_S + 1, "no_target", 10, *[None] * 7),
    ]
    assert query(tmp_path / "db", "SELECT second, node, run, records FROM features") == [
        (START_S, "h1", 7, frames(0, 25, 100).records.tobytes())
    ]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("CREATE TABLE mine (x)", "another program's"),
        (
            "CREATE TABLE a (x); PRAGMA application_id = 0x48594458; PRAGMA user_version = 99",
            "newer",
        ),
    ],
)
def test_a_database_that_is_not_ours_to_write_is_left_untouched(tmp_path, script, words):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.executescript(script)
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(UserError, match=words):
        Store(tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == before


VERSION_1 = """
CREATE TABLE fixes (time_s REAL NOT NULL, status TEXT NOT NULL, nodes INTEGER NOT NULL,
    east_m REAL, north_m REAL, up_m REAL, var_east_m2 REAL, cov_m2 REAL, var_north_m2 REAL,
    lat REAL, lon REAL);
CREATE TABLE features (second INTEGER NOT NULL, node TEXT NOT NULL, run INTEGER NOT NULL,
    records BLOB NOT NULL, UNIQUE (second, node, run));
CREATE TABLE pings (time_s REAL NOT NULL, result TEXT NOT NULL, cotans_png BLOB,
    likelihood_png BLOB, network_png BLOB);
INSERT INTO fixes VALUES (1, 'tracking', 9, 1, 2, -2, 9, 1, 16, 60, 10);
INSERT INTO features VALUES (1, 'h1', 7, zeroblob(375));
INSERT INTO pings VALUES (1, '{}', x'01', x'02', x'03');
PRAGMA application_id = 0x48594458;
PRAGMA user_version = 1;
"""


def test_a_database_of_version_1_keeps_every_row_and_gains_the_new_columns(tmp_path):
    path = tmp_path / "db"
    with closing(sqlite3.connect(path)) as db:
        db.executescript(VERSION_1)
    assert archive.span_s(path) == (1, 2)
    doubted = Fix(3, Status.UNRELIABLE, 9, reason=Reason.CROWDED)
    for fix in (replace(FIX, time_s=2, speed_mps=3.0, course_deg=90.0), doubted):
        with closing(Store(path)) as store:
            store.write([fix], [])
    assert query(path, "SELECT * FROM fixes") == [
        (1, "tracking", 9, 1, 2, -2, 9, 1, 16, 60, 10, None, None, None),
        (2, "tracking", 9, 1, 2, -2, 9, 1, 16, 60, 10, 3, 90, None),
        (3, "unreliable", 9, *[None] * 10, "more than one vessel is heard"),
    ]
    assert query(path, "SELECT * FROM features") == [(1, "h1", 7, bytes(375))]
    assert query(path, "SELECT * FROM pings") == [(1, "{}", b"\1", b"\2", b"\3", None)]


def test_a_second_in_which_a_node_restarted_is_read_back_whole(tmp_path):
    late = frames(0, 15, 90).records.tobytes()
    with closing(Store(tmp_path / "db")) as store:
        store.write(
            [], [delivery(0, 10), Delivery("h1", wire.Features(8, 0, FIRST_FRAME + 10, late))]
        )
    ((second, [(node, found)]),) = archive.stored_frames(tmp_path / "db", ["h0", "h1"], (0, 2e9))
    assert (second, node, found.first) == (START_S, 1, FIRST_FRAME)
    assert found.records["level"].tolist() == [10_000] * 10 + [9000] * 15


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "db").write_bytes(np.random.default_rng(0).bytes(5000))
    with pytest.raises(UserError, match="not a database"):
        Store(tmp_path / "db")


def test_while_writes_fail_fixes_are_held_and_no_frame_is_acknowledged(tmp_path):
    with closing(Writer(Store(tmp_path / "db"), Storage())) as writer:
        with closing(sqlite3.connect(tmp_path / "db")) as other:
            other.execute("BEGIN IMMEDIATE")
            writer.results.append(FIX)
            writer.deliveries.append(delivery(0, 5))
            assert "locked" in wait_until(lambda: writer.fault)
            assert writer.committed() == []
        writer.deliveries.append(delivery(5, 5))
        assert wait_until(writer.committed)[-1] == delivery(5, 5)
    assert writer.fault is None
    assert query(tmp_path / "db", "SELECT time_s FROM fixes") == [(START_S,)]


def test_frames_from_a_clock_that_is_behind_hide_none_that_were_stored_in_time(tmp_path):
    behind = wire.Features(1, 0, FIRST_FRAME, frames(0, 25, 150).records.tobytes())
    with closing(Store(tmp_path / "db")) as store:
        store.write([], [delivery(0, 25), Delivery("h1", behind)])
    assert set(archive.stored_records(tmp_path / "db", ["h1"], START_S, 1)["level"].flat) == {
        10_000
    }
