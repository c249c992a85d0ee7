import math
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofix.core.errors import UserError
from hydrofix.core.tables import Table
from hydrofix.core.times import format_time


@pytest.fixture(scope="module")
def table_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def make(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Table(path, ("time", "x", "y"))

    return make


def points(table):
    return [[table.number(row, table.find(name)) for name in "xy"] for row in table]


def times(table):
    return [format_time(table.time(row, 0, ZoneInfo("Europe/Oslo"))) for row in table]


SAVED_AS = {
    "clean": "x,y\n-1.5,1250.75\n3,4\n",
    "Excel on Windows": "\ufeffx,y\r\n-1.5,1250.75\r\n3,4",
    "carriage returns": "x,y\r-1.5,1250.75\r3,4\r",
    "decimal commas": "sep=;\nx;y\n-1,5;1.250,75\n3;4\n",
    "tabs": "x\ty\n−1.5\t1 250.75\n3\t4\n",
    "aligned": "   x        y\n-1.5  1250.75\n   3        4\n",
    "quoted": '"x", "y"\n"-1.5", "1,250.75"\n"3", "4"\n',
    "title and empty rows": "Survey of x and y,,\n\nx,y,\n-1.5,1250.75,\n,,\n3,4,\n\n",
    "comments": "# x, y\nx,y\n-1.5,1250.75\n# moved, at noon\n3,4\n",
    "numpy": "# x y\n-1.5e+00 1.25075e+03\n3.0e+00 4.0e+00\n",
    "other order and columns": ",Y (m),note,X_M\n0,1250.75,,-1.5\n1,4,new,3\n",
    "row of units": "x,y,z\nm,(m),-\n-1.5,1250.75\n3,4\n",
    "two files joined": "x,y\n-1.5,1250.75\nx,y\n3,4\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_numbers(table_of, form):
    assert points(table_of(SAVED_AS[form])) == [[-1.5, 1250.75], [3, 4]]


@pytest.mark.parametrize("text", ["x,y\n1.234,5\n", "x;y\n1,234;5\n", 'x,y\n"1,234","5,0"\n'])
def test_three_decimals_are_not_taken_for_thousands(table_of, text):
    assert points(table_of(text)) == [[1.234, 5]]


@pytest.mark.parametrize("cell", ["", "-", "NA", "#N/A", "NaN", "null"])
def test_blanks(table_of, cell):
    [[x, y]] = points(table_of(f"x,y\n1,{cell}\n"))
    assert x == 1
    assert math.isnan(y)


@given(st.lists(st.floats(-1e7, 1e7), min_size=2, max_size=2), st.sampled_from([",.", ";,", "\t."]))
def test_numbers_read_back_exactly(table_of, point, marks):
    separator, decimal = marks
    row = separator.join(repr(value).replace(".", decimal) for value in point)
    assert points(table_of(f"x{separator}y\n{row}\n")) == [point]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("x,y\n", "has a header but no rows"),
        ("1,2\n3,4\n", "has no header"),
        ("x (ft),y (ft)\n1,2\n", "has no header"),
        ("x,y\nft,ft\n1,2\n", "line 2: 'ft' under x is not a number"),
        ("x,y,X\n1,2,3\n", "'x' heads several columns"),
        ("x,y\n1,5,2,5\n", "line 2: .* has 4 cells under 2 headings"),
        ("x y\n1 2\n3\n", "line 3: .* under 2 headings"),
        ('x,y\n1,2\n"3,4\n5,6\n', "line 3: .* quotation marks"),
        ("Title\nx,y\n\n1,#DIV/0!\n", "line 4: '#DIV/0!' under y is not a number"),
        ('x,y\n"1,000",2\n', "could be thousands or a decimal"),
        ("x;y\n1.000;2,5\n", "could be thousands or a decimal"),
        ("x,y\n1,2\n".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_refusal_gives_the_file_the_cause_and_a_mend(table_of, content, cause):
    with pytest.raises(UserError, match=rf"table\.csv.*{cause}") as refusal:
        points(table_of(content))
    refusal.match(r"\. [A-Z].*\.$")


@pytest.mark.parametrize(("name", "cause"), [("absent.csv", "^Cannot read"), ("", "is a folder")])
def test_a_wrong_path(tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        Table(tmp_path / name, ["x"])


@pytest.mark.parametrize(("heading", "hour"), [("time", 9), ("Time (UTC)", 10), ("time_utc", 10)])
def test_a_heading_may_say_that_times_are_utc(table_of, heading, hour):
    assert times(table_of(f"{heading}\n2027-01-02T10:00\n")) == [f"2027-01-02T{hour:02}:00:00.000Z"]


@pytest.mark.parametrize("dates", [("02/01", "13/01"), ("1/2", "1/13")])
def test_a_later_date_settles_the_order_of_day_and_month(table_of, dates):
    table = table_of("time,x\n" + "".join(f"{date}/2027 10:00,0\n" for date in dates))
    assert times(table) == ["2027-01-02T09:00:00.000Z", "2027-01-13T09:00:00.000Z"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("02/01/2027 10:00", r"could be 01 February .*Z\.$"), ("", "the blank under time")],
)
def test_a_doubtful_time_names_its_line(table_of, cell, cause):
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        times(table_of(f"time,x\n{cell},0\n"))
