"""CSV tables as people and spreadsheets save them, read a row at a time."""

import csv
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import islice
from pathlib import Path
from typing import TextIO

from hydrofix.core.errors import UserError
from hydrofix.core.times import DateOrderError, parse_time

_SEPARATORS = ",;\t| "
_HEADER_LINES = 100
_SAMPLE_ROWS = 1000
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}
_SYNONYMS = {
    "id": ("name",),
    "time": ("timestamp", "datetime", "time_s", "time_utc"),
    "x": ("x_m",),
    "y": ("y_m",),
    "z": ("z_m",),
    "lat": ("latitude",),
    "lon": ("longitude", "long", "lng"),
    "depth": ("depth_m",),
}
# Only our own units are dropped: "depth (ft)" must not pass for metres.
_UNITS = r"(m|s|utc|°|deg|degrees(_north|_east)?|db[a-z]*( [^)\]]*)?)"
_UNIT_IN_HEADING = re.compile(rf"\s*[(\[]{_UNITS}[)\]]$", re.I)
_UNIT_CELL = re.compile(rf"[(\[]?{_UNITS}[)\]]?|-?", re.I)

_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_THOUSAND_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DAY_FIRST = re.compile(r"(1[3-9]|[23]\d)[/-]\d\d?[/-]\d{4}")
_MONTH_FIRST = re.compile(r"\d\d?[/-](1[3-9]|[23]\d)[/-]\d\d")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: list[str]
    """One for each heading, without surrounding spaces."""


class Table:
    """A table whose header is the line near the top that holds most of the `expected` names."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        self.path = path
        self._header_line, self._separator, self.headings = self._find_header(expected)
        self._names = [_plain(heading) for heading in self.headings]
        self._day_first: bool | None = None
        sample = [cell for row in islice(self, _SAMPLE_ROWS) for cell in row.cells]
        if not sample:
            raise UserError(f"{path} has a header but no rows. Add them below it.")
        self._decimal_marks = {
            match[1]
            for cell in sample
            if (match := _DECIMAL.fullmatch(cell)) and not _THOUSAND_OR_DECIMAL.fullmatch(cell)
        }

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows, leaving out empty ones, comments, units and repeats of the header."""
        width = len(self.headings)
        with self._open() as file:
            lines = islice(file, self._header_line, None)
            reader = csv.reader(
                lines, delimiter=self._separator, skipinitialspace=True, strict=True
            )
            line = self._header_line + 1
            try:
                for raw in reader:
                    row = Row(line, [cell.strip() for cell in raw])
                    line = self._header_line + reader.line_num + 1
                    cells = _without_trailing_blanks(row.cells)
                    if not cells or cells == self.headings or _is_comment(cells):
                        continue
                    if all(map(_UNIT_CELL.fullmatch, cells)):
                        continue
                    # Between spaces a blank leaves no trace, so later cells would shift.
                    if len(cells) > width or (self._separator == " " and len(cells) < width):
                        raise self.error(
                            row,
                            f"{self._separator.join(cells)[:80]!r} has {len(cells)} cells under "
                            f"{width} headings. Give each heading one cell, and write decimals "
                            "with a point.",
                        )
                    yield Row(row.line, cells + [""] * (width - len(cells)))
            except csv.Error as error:
                raise self.error(Row(line, []), f"{error}. Check the quotation marks.") from None

    def find(self, name: str) -> int | None:
        """Return the index of the column `name`, whatever its case, or None."""
        for spelling in _spellings(name):
            if self._names.count(spelling) > 1:
                raise self.header_error(f"{name!r} heads several columns. Keep one.")
            if spelling in self._names:
                return self._names.index(spelling)
        return None

    def find_all(self, *names: str) -> list[int] | None:
        """Return the indices of the columns `names`, or None if one is missing."""
        columns = [column for name in names if (column := self.find(name)) is not None]
        return columns if len(columns) == len(names) else None

    def number(self, row: Row, column: int) -> float:
        """Return the cell's value, which may be infinite, or NaN if it is blank."""
        text = row.cells[column].replace("−", "-")
        if text.lower() in _BLANKS:
            return math.nan
        if doubtful := _THOUSAND_OR_DECIMAL.fullmatch(text):
            if not self._is_decimal_mark(doubtful[1]):
                raise self.cell_error(
                    row,
                    column,
                    "could be thousands or a decimal. Write every number in the file with a "
                    "decimal point and no thousands separator.",
                )
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise self.cell_error(
                row, column, "is not a number. Write it like -12.5, with no unit."
            ) from None

    def time(self, row: Row, column: int, zone: tzinfo) -> float:
        """Return the cell's Unix time. A bare time is in `zone`, unless the heading says UTC."""
        text = row.cells[column]
        if not text:
            raise self.cell_error(row, column, "is not a time. Give every row one.")
        if "utc" in self.headings[column].lower():
            zone = UTC
        if _GROUPED.fullmatch(text):
            return self.number(row, column)
        try:
            try:
                return parse_time(text, zone, day_first=self._day_first)
            except DateOrderError:
                self._day_first = self._find_date_order(column)
                return parse_time(text, zone, day_first=self._day_first)
        except ValueError as error:
            raise self.error(row, f"{error}.") from None

    def error(self, row: Row, message: str) -> UserError:
        return UserError(f"{self.path}, line {row.line}: {message}")

    def cell_error(self, row: Row, column: int, message: str) -> UserError:
        cell = repr(row.cells[column]) if row.cells[column] else "the blank"
        return self.error(row, f"{cell} under {self.headings[column]} {message}")

    def header_error(self, message: str) -> UserError:
        header = Row(self._header_line, self.headings)
        return self.error(header, f"in the header {','.join(self.headings)!r}, {message}")

    def _is_decimal_mark(self, mark: str) -> bool:
        """Judge the mark in a number such as 1,234 by the file's other numbers."""
        if self._decimal_marks:
            return mark in self._decimal_marks
        return mark == "." or self._separator == ";"

    def _find_date_order(self, column: int) -> bool | None:
        """Return whether the day comes first, if dates past the 12th show it and agree."""
        orders = {
            day_first
            for row in self
            for day_first, pattern in ((True, _DAY_FIRST), (False, _MONTH_FIRST))
            if pattern.match(row.cells[column])
        }
        return orders.pop() if len(orders) == 1 else None

    def _find_header(self, expected: Collection[str]) -> tuple[int, str, list[str]]:
        """Return the header's line number, separator and headings."""
        known = {spelling for name in expected for spelling in _spellings(name)}
        with self._open() as file:
            lines = list(islice(file, _HEADER_LINES))
        if not any(line.strip() for line in lines):
            raise UserError(f"{self.path} is empty. Give it a header and rows.")

        def merit(split: tuple[int, str, list[str]]) -> tuple[int, bool]:
            number, _, cells = split
            # A comment that lists the columns yields to the header itself.
            return len(known.intersection(map(_plain, cells))), lines[number - 1][0] != "#"

        splits = (
            (number, separator, _split_heading(line, separator))
            for separator in _SEPARATORS  # spaces come last, so that no title wins a tie
            for number, line in enumerate(lines, start=1)
        )
        header = max(splits, key=merit)
        if not merit(header)[0]:
            raise UserError(
                f"{self.path} has no header. Begin it with a line that names its columns, "
                f"from {', '.join(expected)}."
            )
        return header

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            if self.path.exists() and not self.path.is_file():
                raise UserError(f"{self.path} is a folder or a pipe. Name a CSV file.")
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                yield file
        except OSError as error:
            raise UserError(f"Cannot read {self.path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise UserError(f'{self.path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _split_heading(line: str, separator: str) -> list[str]:
    text = line.removeprefix("# ")  # numpy writes its header as a comment
    if separator == " " and any(other in text for other in _SEPARATORS.strip(" ")):
        return []  # these spaces lie within headings, as in "x (ft),y (ft)"
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return _without_trailing_blanks([cell.strip() for cell in cells])


def _plain(heading: str) -> str:
    return _UNIT_IN_HEADING.sub("", heading.strip()).casefold()


def _spellings(name: str) -> tuple[str, ...]:
    return (_plain(name), *_SYNONYMS.get(name, ()))


def _without_trailing_blanks(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(cells: list[str]) -> bool:
    """Tell `# a remark` from a row whose first cell is an id such as `#1`."""
    return cells[0].startswith("#") and (len(cells) == 1 or cells[0][1:2] in {"", " "})
