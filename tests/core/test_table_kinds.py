from math import nan

import pytest
from numpy.testing import assert_array_equal

from hydrofix.core.errors import UserError
from hydrofix.core.table_kinds import read_levels, read_nodes
from hydrofix.core.times import parse_zone
from hydrofix.core.truth import read_truth


@pytest.fixture
def csv(tmp_path):
    def write(*lines):
        path = tmp_path / "table.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def test_nodes_in_metres_keep_their_ids_as_text(csv):
    assert read_nodes(csv("id,x,y,z", "007,1,2,-3", "m,4,5,0")) == [
        {"id": "007", "position_m": (1, 2, -3)},
        {"id": "m", "position_m": (4, 5, 0)},
    ]


def test_nodes_on_the_globe(csv):
    path = csv("Name,Longitude,Latitude,Depth (m)", "pier,10.7,59.9,4")
    assert read_nodes(path) == [{"id": "pier", "lat": 59.9, "lon": 10.7, "depth_m": 4}]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["id,x,y", "a,1,2"], "a column is missing"),
        (["id,x,y,z", ",1,2,3"], "the id is blank"),
        (["id,x,y,z", "a,1,2,3", "Total,1,2,3"], "a summary"),
        (["id,x,y,z", "a,1,2,3", "A,4,5,6"], "line 3: 'A' is also on line 2"),
        (["id,x,y,z", "a,1,,3"], "the blank under y leaves node a without a position"),
        (["id,lat,lon,depth", "a,-122.7,48.1,3"], "node a is at lat -122.7.*swapped"),
        (["id,lat,lon,depth", "a,48.1,-122.7,-3"], "node a has depth -3"),
    ],
)
def test_a_faulty_node_table(csv, lines, cause):
    with pytest.raises(UserError, match=cause):
        read_nodes(csv(*lines))


def test_truth_is_sorted_and_keeps_blanks_and_shared_times(csv):
    truth = read_truth(csv("time,x,y,z", "20,1,2,-2", "10,,,", "20,3,4,-2"))
    assert_array_equal(truth.time_s, [10, 20, 20])
    assert_array_equal(truth.position, [[nan, nan], [1, 2], [3, 4]])
    assert not truth.geographic


def test_truth_on_the_globe_in_local_time(csv):
    path = csv("time,latitude,longitude", "UTC,degrees_north,degrees_east", "1970-01-01 01:01,59,9")
    truth = read_truth(path, parse_zone("UTC+1"))
    assert_array_equal(truth.time_s, [60])
    assert_array_equal(truth.position, [[59, 9]])
    assert truth.geographic


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["time,x", "1,2"], "a column is missing"),
        (["time,x,y", "1,2,"], "leaves the vessel without a position"),
    ],
)
def test_a_faulty_truth_table(csv, lines, cause):
    with pytest.raises(UserError, match=cause):
        read_truth(csv(*lines))


def test_levels_follow_the_sites_nodes_and_the_files_rows(csv, caplog):
    path = csv("time,track,x,y,B (dB re 1 µPa),a", "9,one,0,0,-2,-1", "5,,0,0,,-inf")
    rows = list(read_levels(path, ["a", "b"]))
    assert [(row.time_s, row.track) for row in rows] == [(9, "one"), (5, None)]
    assert_array_equal([row.level_db for row in rows], [[-1, -2], [nan, nan]])
    assert not caplog.messages


def test_a_misspelt_node_column_is_named(csv, caplog):
    [row] = read_levels(csv("time,h1,h_2", "0,80,90"), ["h1", "h2"])
    assert_array_equal(row.level_db, [80, nan])
    assert "no column for h2" in caplog.text
    assert "match no node: h_2" in caplog.text


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a,b", "1,2"], "there is no time column"),
        (["time,c", "1,2"], "no column is a node's.*a, b"),
        (["time,a,b", "1,2,inf"], "line 2: 'inf' under b is not a level"),
    ],
)
def test_a_faulty_level_table(csv, lines, cause):
    with pytest.raises(UserError, match=cause):
        list(read_levels(csv(*lines), ["a", "b"]))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("lake/levels.csv", (3000, 8)),
        ("hall/walks.csv", (702, 12)),
        ("paper/theta-1.0.csv", (400, 10)),
    ],
)
def test_real_level_tables_are_their_own_truth(shared_data, caplog, name, shape):
    path = shared_data / name
    rows = list(read_levels(path, [node["id"] for node in read_nodes(path.with_name("nodes.csv"))]))
    assert (len(rows), *rows[0].level_db.shape) == shape
    assert_array_equal(read_truth(path).time_s, sorted(row.time_s for row in rows))
    assert not caplog.messages


def test_a_real_array_layout_with_other_columns(shared_data):
    nodes = read_nodes(shared_data / "recorders" / "hydrophones_config_07-HI.csv")
    assert [node["id"] for node in nodes] == [f"Hydrophone {index}" for index in range(6)]
