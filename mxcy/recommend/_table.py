"""Text tables: finding their separator, and reading their columns.

DuckDB reads the rows. It knows no line numbers, so the `csv` module reads the top of a file, and finds the line
when there is something to report.
"""

import csv
import glob
import itertools
import os
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy.recommend._text import InputError, counted, fault, log, numbered_lines, shown

# In order of preference: a file with semicolons may have a decimal comma on every line.
SEPARATORS = ("\t", "::", ";", ",", "|")
HEAD_ROWS = 200
MOST_COLUMNS = 10_000
# Stands in for "::", since readers of CSV want one character.
UNIT_SEPARATOR = "\x1f"
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class Record(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    """A column as its distinct cells, in order of first appearance, and each row's position among them."""

    words: list[str]
    codes: np.ndarray

    def first_row(self, wanted: np.ndarray) -> int:
        """Return the first row whose word is marked in `wanted`."""
        return int(wanted[self.codes].argmax())


def name_key(name: str) -> str:
    """Return what is left of a column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_]", "", name).casefold()


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.replace(",", ".")) is not None


class Table:
    """A file of separated cells. Look at `head`, say which record is the header, and then `read` columns."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.separator = max(SEPARATORS, key=self._agreement)
        if not self._agreement(self.separator) and self._agreement(" "):
            self.separator = " "
        self.head = list(itertools.islice(self._records(self.separator), HEAD_ROWS))
        if not self.head:
            raise InputError(f"{path} is empty.")
        self.header: Record | None = None
        self._data_start = 0

    @property
    def top(self) -> Record:
        """The record that says how many columns there are: the header, or else the first row."""
        return self.header or self.head[0]

    def use_header(self, header: Record) -> None:
        """Take one record of `head` as the names of the columns, and what is above it as a title."""
        self.header, self._data_start = header, self.head.index(header) + 1
        if self._data_start > 1:
            log.info(f"{self.path}: the header is on line {header.line}, and the lines above it are not data.")

    def position(self, column: str) -> int:
        """Return the position of the column that a user gave by name, or by its number from 1."""
        keys = [name_key(name) for name in self.header.cells] if self.header else []
        if keys.count(name_key(column)) > 1:
            raise fault(self.path, self.top.line, f"two columns are named {shown(column)}")
        if name_key(column) in keys:
            return keys.index(name_key(column))
        if column.isdecimal() and 1 <= int(column) <= len(self.top.cells):
            return int(column) - 1
        advice = "Use a name from the header, or" if self.header else "The file has no header, so use"
        cause = f"there is no column {shown(column)}. {advice} a number from 1 to {len(self.top.cells)}"
        raise fault(self.path, self.top.line, cause)

    def title(self, position: int) -> str:
        return f"column {shown(self.header.cells[position]) if self.header else position + 1}"

    def line_of(self, row: int) -> int:
        return next(itertools.islice(self._records(self.separator), self._data_start + row, None)).line

    def fault(self, row: int, cause: str) -> InputError:
        return fault(self.path, self.line_of(row), cause)

    def read(self, positions: Sequence[int]) -> list[Column]:
        """Return columns of the data rows, as text without the spaces around it."""
        import duckdb

        width = len(self.top.cells)
        if width > MOST_COLUMNS:
            raise fault(self.path, self.top.line, f"there are more than {MOST_COLUMNS:,} columns")
        if len(self.head) == self._data_start:
            raise fault(self.path, self.top.line, "there are no data rows below the header")
        with tempfile.TemporaryDirectory(prefix="mxcy-") as scratch:
            # DuckDB refuses mixed line ends and lines of spaces, so it gets a copy without them.
            copy, first_line = os.path.join(scratch, "rows.csv"), self.head[self._data_start].line
            with open(copy, "w", encoding="utf-8") as file:
                texts = (text for line, text in self._lines(self.separator) if line >= first_line)
                line_count = sum(1 for _ in map(file.write, texts))
            config = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            with duckdb.connect(config={**config, "temp_directory": scratch}) as database:
                try:
                    rows = _load(database, copy, _one_letter(self.separator), width, positions)
                except duckdb.Error as error:
                    self._count_rows(width)
                    raise InputError(f"{self.path}: {str(error).splitlines()[0]}") from None
                # DuckDB drops all that follows a quote which is never closed.
                if rows != line_count and rows != self._count_rows(width):
                    raise InputError(f"{self.path}: its quotes leave open where the rows end.")
                return [_encoded(database, position) for position in positions]

    def numbers(self, column: Column) -> np.ndarray:
        """Return each of a column's words as a number, or as NaN if it is no finite number."""
        commas = [word for word in column.words if "," in word and is_number(word)]
        points = [word for word in column.words if "." in word and is_number(word)]
        # A mark that goes against the separator's convention, or against the other mark, may group thousands.
        semicolons = self.separator == ";"
        for words, doubtful in ((commas, points or not semicolons), (points, commas or semicolons)):
            if words and doubtful and all(re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", word) for word in words):
                row = int((column.codes == column.words.index(words[0])).argmax())
                cause = f"{shown(words[0])} may have a decimal mark or a thousands separator"
                raise self.fault(row, f"{cause}. Write thousands without one, and decimals with one more digit")
        values = np.array([float(word.replace(",", ".")) if is_number(word) else np.nan for word in column.words])
        return np.where(np.isfinite(values), values, np.nan)

    def required_numbers(self, column: Column, what: str, advice: str = "") -> np.ndarray:
        """Return each row's number, and raise an error if one has none."""
        values = self.numbers(column)
        if np.isnan(values).any():
            row = column.first_row(np.isnan(values))
            word = column.words[column.codes[row]]
            cause = f"the {what} {shown(word)} is not a number" if word else f"the {what} is empty"
            raise self.fault(row, cause + advice)
        return values[column.codes]

    def _lines(self, separator: str) -> Iterator[tuple[int, str]]:
        """Yield the lines that hold more than spaces and separators."""
        letter = _one_letter(separator)
        for line, text in numbered_lines(self.path):
            if not text.isascii():
                if re.search("[\udc80-\udcff]", text):
                    raise fault(self.path, line, "this is not UTF-8 text. Save the file as CSV in UTF-8")
                text = unicodedata.normalize("NFC", text)
            if separator == " ":
                text = " ".join(text.split()) + "\n"
            elif separator == "::":
                text = text.replace(separator, letter)
            if text.strip(f" \t\n\xa0{letter}"):
                yield line, text.removeprefix("\ufeff")

    def _records(self, separator: str, strict: bool = False) -> Iterator[Record]:
        lines: list[int] = []

        def texts() -> Iterable[str]:
            for line, text in self._lines(separator):
                lines.append(line)
                yield text

        try:
            for cells in csv.reader(texts(), delimiter=_one_letter(separator), skipinitialspace=True, strict=strict):
                yield Record(lines[0], [cell.strip() for cell in cells])
                lines.clear()
        except csv.Error as error:
            raise fault(self.path, lines[0], f"a quote is not closed, or a cell is too long ({error})") from None

    def _agreement(self, separator: str) -> int:
        """Return how many of the first lines have the most common number of cells, if that number is above 1."""
        texts = (text for _, text in itertools.islice(self._lines(separator), HEAD_ROWS))
        counts = Counter(re.sub(r'"[^"]*"', "", text).count(_one_letter(separator)) for text in texts)
        best = max((lines for count, lines in counts.items() if count), default=0)
        # Spaces are common inside cells, so they separate only if every line has some.
        return 0 if counts[0] > (0 if separator == " " else 2 * best) else best

    def _count_rows(self, width: int) -> int:
        """Walk the data rows, and raise an error at the first that is malformed."""
        rows = 0
        for line, cells in itertools.islice(self._records(self.separator, strict=True), self._data_start, None):
            if len(cells) < width or any(cells[width:]):
                cause = f"the row has {counted(len(cells), 'cell')}, and line {self.top.line} has {width}"
                raise fault(self.path, line, cause)
            rows += 1
        return rows


def _one_letter(separator: str) -> str:
    return UNIT_SEPARATOR if separator == "::" else separator


def _load(database: Any, path: str, separator: str, width: int, positions: Sequence[int]) -> int:
    # Columns go by position, so no text of the user's is ever part of a query.
    cells = ", ".join(f"coalesce(trim(c{at}, $spaces), '') AS c{at}" for at in set(positions))
    return database.execute(
        f"""CREATE TABLE cells AS SELECT {cells} FROM read_csv(
            $path, columns = $columns, sep = $separator, quote = '"', escape = '"', header = false,
            auto_detect = false, strict_mode = true, hive_partitioning = false)""",
        {
            "path": glob.escape(path),
            "columns": {f"c{at}": "VARCHAR" for at in range(width)},
            "separator": separator,
            "spaces": " \t\n\xa0",
        },
    ).fetchone()[0]


def _encoded(database: Any, position: int) -> Column:
    database.execute(
        f"""CREATE OR REPLACE TABLE words AS
            SELECT c{position} AS word, (row_number() OVER (ORDER BY min(rowid)) - 1)::INTEGER AS code
            FROM cells GROUP BY word"""
    )
    words = database.execute("SELECT word FROM words ORDER BY code").fetchnumpy()["word"]
    codes = database.execute(f"SELECT code FROM cells JOIN words ON c{position} = word ORDER BY cells.rowid")
    return Column(words.tolist(), codes.fetchnumpy()["code"])
