"""Tables: finding their separator, and reading their columns, all at once or a block of rows at a time."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._dates import read_dates
from mxcy.recommend._division import LONGEST_QUOTE, own_part
from mxcy.recommend._source import BLOCK_LETTERS, HEAD_ROWS, Part, Source
from mxcy.recommend._text import InputError, counted, log, shown

# In order of preference: a file with semicolons may have a decimal comma on every line.
SEPARATORS = ("\t", "::", ";", ",", "|")
MOST_COLUMNS = 10_000
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
COMMA, POINT, GROUPED, LIKE_ID = (int(_cells.Spelling[name]) for name in ("COMMA", "POINT", "GROUPED", "LIKE_ID"))
POINTED_ID = r"-?\d+\.0"
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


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


class Cells(NamedTuple):
    """Cells as parts of one text."""

    text: bytes
    begins: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, words: Sequence[str]) -> "Cells":
        encoded = list(map(str.encode, words))
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(b"".join(encoded), lengths.cumsum() - lengths, lengths.cumsum())

    def word(self, at: int) -> str:
        return self.text[self.begins[at] : self.ends[at]].decode()


class Block(NamedTuple):
    """Rows of cells. Row i is on `lines[i]`, and has the cells from `firsts[i]` up to `firsts[i + 1]`."""

    text: bytes
    bounds: np.ndarray
    firsts: np.ndarray
    lines: np.ndarray
    malformed: np.ndarray

    def column(self, position: int) -> Cells:
        places = self.firsts[:-1] + position
        return Cells(self.text, self.bounds[places], self.bounds[places + 1])

    def record(self, row: int) -> Record:
        bounds = self.bounds[self.firsts[row] : self.firsts[row + 1] + 1].tolist()
        return Record(int(self.lines[row]), [self.text[a:b].decode() for a, b in itertools.pairwise(bounds)])


def name_key(name: str) -> str:
    """Return what is left of a column's name without letter case, spaces and underscores."""
    return re.sub(r"[\s_]", "", name).casefold()


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.replace(",", ".")) is not None


def without_points(ids: list[str]) -> list[str]:
    """Return ids without the `.0` if each has one, or else the same list."""
    return [id[:-2] for id in ids] if all(map(re.compile(POINTED_ID).fullmatch, ids)) else ids


class Table:
    """Rows from a `Source`, or from what makes one. Look at `head`, say which record is the header, and then `read`.

    Parquet files and DataFrames come with their `header`, which is also the first record of `head`. If the source
    has a `team`, all its ranks make the same calls, and each parses only its own `blocks`.
    """

    def __init__(self, source: Any, sep: str | None = None) -> None:
        self.source = Source.of(source)
        self.path, self.team = self.source.name, self.source.team
        self.header: Record | None = None
        self._first_line = 1
        self.separator = self._separator(sep)
        records = (block.record(row) for block in self._split(1 << 16) for row in range(len(block.lines)))
        self.head = list(itertools.islice(records, HEAD_ROWS))
        if self.source.names:
            self.header = Record(0, self.source.names)
            self.head.insert(0, self.header)
        if not self.head:
            raise InputError(f"{self.path} is empty.")
        self._part = own_part(self.source, self._mark)

    @property
    def _mark(self) -> bytes:
        return self.separator.strip(" ").encode()

    @property
    def top(self) -> Record:
        """The record that says how many columns there are: the header, or else the first row."""
        return self.header or self.head[0]

    def use_header(self, header: Record) -> None:
        """Take one record of `head` as the names of the columns, and what is above it as a title."""
        if self.source.names:
            return
        self.header, self._first_line = header, header.line + 1
        if header != self.head[0]:
            log.info(f"{self.path}: the header is on line {header.line}, and the lines above it are not data.")

    def position(self, column: str | int) -> int:
        """Return the position of the column that a user gave by name, or by its number from 1."""
        column, keys = str(column), [name_key(name) for name in self.header.cells] if self.header else []
        if keys.count(name_key(column)) > 1:
            raise self.source.fault(self.top.line, f"two columns are named {shown(column)}")
        if name_key(column) in keys:
            return keys.index(name_key(column))
        if column.isdecimal() and 1 <= int(column) <= len(self.top.cells):
            return int(column) - 1
        advice = "Use a name from the header, or" if self.header else "The file has no header, so use"
        cause = f"there is no column {shown(column)}. {advice} a number from 1 to {len(self.top.cells)}"
        raise self.source.fault(self.top.line, cause)

    def title(self, position: int) -> str:
        return f"column {shown(self.header.cells[position]) if self.header else position + 1}"

    def line_of(self, row: int) -> int:
        return self.record_of(row).line

    def record_of(self, row: int) -> Record:
        """Read the table again up to a data row, which is counted over all ranks, and return it."""
        team, found = self.team, None
        if team.size > 1:
            row -= sum(team.gather(sum(len(block.lines) for block in self.blocks()))[: team.rank])
        for block in self.blocks() if row >= 0 else ():
            if row < len(block.lines):
                found = block.record(row)
                break
            row -= len(block.lines)
        if (found := next(filter(None, team.gather(found)), None)) is None:
            raise InputError(f"{self.path} changed while it was being read.")
        return Record(*found)

    def fault(self, row: int, cause: str) -> InputError:
        return self.source.fault(self.line_of(row), cause)

    def blocks(self) -> Iterator[Block]:
        """Yield this rank's data rows, each of which has all the columns."""
        width = len(self.top.cells)
        if width > MOST_COLUMNS:
            raise self.source.fault(self.top.line, f"there are more than {MOST_COLUMNS:,} columns")
        if not any((block.lines >= self._first_line).any() for block in self._split(1 << 12)):
            raise self.source.fault(self.top.line, "there are no data rows below the header")
        # Each column of a block costs some calls, so a wide table needs longer blocks.
        for text, bounds, *by_row in self._split(BLOCK_LETTERS * min(1 + width // 100, 16), self._part):
            skipped = np.searchsorted(by_row[1], self._first_line)
            firsts, lines, malformed = (values[skipped:] for values in by_row)
            counts = np.diff(firsts)
            spilt = bounds[firsts[1:]] > bounds[firsts[:-1] + np.minimum(counts, width)]
            if (wrong := malformed | spilt | (counts < width)).any():
                row = wrong.argmax()
                cause = f"the row has {counted(counts[row], 'cell')}, and line {self.top.line} has {width}"
                raise self.source.fault(lines[row], "text follows a closing quote" if malformed[row] else cause)
            if len(lines):
                yield Block(text, bounds, firsts, lines, malformed)

    def read(self, positions: Sequence[int]) -> list[Column]:
        """Return columns of the data rows of all ranks, as text without the spaces around it."""
        words = [_cells.Words() for _ in positions]
        codes = [[np.empty(0, np.int32)] for _ in positions]

        def parse() -> None:
            for block in self.blocks():
                for each, parts, at in zip(words, codes, positions):
                    parts.append(each.codes(*block.column(at)))

        self.team.together(parse)
        return [Column(*self.team.united(each.words, np.concatenate(parts))) for each, parts in zip(words, codes)]

    def ids(self, column: Column, what: str) -> Column:
        """Return a column of ids, without the `.0` if a spreadsheet or a DataFrame of floats has put one on each."""
        if (words := without_points(column.words)) is not column.words:
            return Column(words, column.codes)
        doubts = {
            "is a different id from the same number without .0": _matching(POINTED_ID, column.words),
            "may be a long id that a spreadsheet has rounded": _matching(r"\d\.\d+[eE]\+\d\d", column.words),
        }
        for doubt, marked in doubts.items():
            if marked is not None:
                row = column.first_row(marked)
                word = shown(column.words[column.codes[row]])
                log.warning(f"{self.source.place(self.line_of(row))}: the {what} {word} {doubt}.")
        return column

    def numbers(self, column: Column) -> np.ndarray:
        """Return each of a column's words as a number, or as NaN if it is no finite number."""
        values, spellings = _cells.numbers(*Cells.of(column.words))
        marks = Marks(self)
        marks.add(values, spellings)
        marks.check(lambda at: (self.line_of(int((column.codes == at).argmax())), column.words[at]))
        return values

    def required_numbers(self, column: Column, what: str, advice: str = "") -> np.ndarray:
        """Return each row's number, and raise an error if one has none. Yes and no, or true and false, are 1 and 0."""
        if all(word.casefold() in TRUTHS for word in column.words):
            return np.array([TRUTHS[word.casefold()] for word in column.words])[column.codes]
        values = self.numbers(column)
        self._require(values, column, what, "a number", advice)
        return values[column.codes]

    def times(self, column: Column) -> np.ndarray:
        """Return each row's time: numbers as they are, or dates as seconds since 1970, in UTC unless they say."""
        if is_number(column.words[0]):
            return self.required_numbers(column, "time")
        readings = read_dates(*Cells.of(column.words))
        # The reading that holds out longer is the file's, so that an error names the cell that is out of line.
        seconds = max(readings, key=lambda reading: np.append(np.isnan(reading), True).argmax())
        self._require(seconds, column, "time", "a date like those above it", ". Write dates like 2024-01-31 18:30")
        if not np.isnan(readings).any() and (differ := readings[0] != readings[1]).any():
            row = column.first_row(differ)
            raise self.fault(row, either_order(column.words[column.codes[row]]))
        return seconds[column.codes]

    def _require(self, values: np.ndarray, column: Column, what: str, kind: str, advice: str) -> None:
        if np.isnan(values).any():
            row = column.first_row(np.isnan(values))
            word = column.words[column.codes[row]]
            raise self.fault(
                row, (f"the {what} {shown(word)} is not {kind}" if word else f"the {what} is empty") + advice
            )

    def _separator(self, sep: str | None) -> str:
        if self.source.typed:
            if sep is not None:
                raise InputError(f"{self.path} has columns of its own, so a separator does not apply.")
            return ","
        if sep is not None:
            if not sep or set(sep) & set('"\r\n\0'):
                raise InputError(f"{shown(sep)} cannot separate cells.")
            return "\t" if sep in (r"\t", "tab") else sep
        top = itertools.islice(filter(str.strip, self.source.lines()), HEAD_ROWS)
        lines = [re.sub(r'"[^"]*"', "x", line) for line in top]
        best = max(SEPARATORS, key=lambda separator: _agreement(lines, separator))
        # Spaces are common inside cells, so they separate only if every line has some.
        return " " if not _agreement(lines, best) and all(len(line.split()) > 1 for line in lines) else best

    def _split(self, size: int, part: Part | None = None) -> Iterator[Block]:
        """Yield the records of a part, or else those from the top on."""
        separator, typed, part = self._mark, self.source.typed, part or Part(self.source.path)
        rest, line, rows = part.open_row, part.line, part.line - 1
        for letters in self.source.blocks(size, part):
            if line == 1 and not (typed or rest):
                # Some programs tell Excel the separator in a line of its own.
                letters = re.sub(r"\Asep=.\n", "\n", letters)
            text = rest + self.source.encoded(letters, line + rest.count(b"\n"))
            joined, bounds, firsts, lines, malformed, end, line = _cells.split(text, separator, line, typed)
            if typed:
                lines, rows = np.arange(rows, rows + len(lines)) + 1, rows + len(lines)
            yield Block(joined, bounds, firsts, lines, malformed)
            if len(rest := text[end:]) > LONGEST_QUOTE:
                break
        # A row that is still open at the end of a part is the next one's.
        if rest and (part.end is None or len(rest) > LONGEST_QUOTE):
            raise self.source.fault(line, f"a quote is not closed, or holds more than {LONGEST_QUOTE >> 20} MiB")


class Marks:
    """Watches the points and commas in a column's numbers, which may be decimal marks or separate thousands."""

    def __init__(self, table: Table) -> None:
        self._table, self._count = table, 0
        self._first: dict[int, int] = {}  # Where each mark was first seen.
        self._decimal: set[int] = set()  # The marks that were seen where no thousands separator can be.
        self._largest_whole = -1.0

    def add(self, values: np.ndarray, spellings: np.ndarray) -> None:
        for mark in (COMMA, POINT):
            if (marked := spellings & mark > 0).any():
                self._first.setdefault(mark, self._count + int(marked.argmax()))
                if not (spellings[marked] & GROUPED).all():
                    self._decimal.add(mark)
        self._largest_whole = np.fmax.reduce(np.abs(values[spellings == 0]), initial=self._largest_whole)
        self._count += len(values)

    def facts(self) -> list[Any]:
        """Return what was seen, as plain data."""
        return [self._count, list(self._first.items()), sorted(self._decimal), float(self._largest_whole)]

    def join(self, parts: Sequence[list[Any]]) -> None:
        """Take over the `facts` of all the parts of a column, in their order."""
        self._count, self._first = 0, {}
        for count, firsts, decimal, largest in parts:
            self._first = {mark: self._count + at for mark, at in firsts} | self._first
            self._decimal.update(decimal)
            self._count, self._largest_whole = self._count + count, max(self._largest_whole, largest)

    def check(self, locate: Any) -> None:
        """Refuse or report a doubtful mark. `locate` gives the line and the text of the value at a position."""
        source, usual = self._table.source, COMMA if self._table.separator == ";" else POINT
        for mark in sorted(self._first.keys() - self._decimal):
            # A mark is suspect if it goes against the separator's convention, or against the other mark.
            suspect = mark != usual or len(self._first) > 1
            if suspect or (0 <= self._largest_whole < 1000 and not source.typed):
                line, word = locate(self._first[mark])
                if suspect:
                    advice = "Write thousands without one, and decimals with one more digit"
                    raise source.fault(
                        line, f"{shown(word)} may have a decimal mark or a thousands separator. {advice}"
                    )
                advice = "If its mark separates thousands, as it may among whole numbers, remove the marks"
                log.warning(f"{source.place(line)}: {shown(word)} is read as a decimal. {advice}.")


def either_order(date: str) -> str:
    return f"{shown(date)} may have the day or the month first. Write dates like 2024-01-31"


def _matching(pattern: str, words: list[str]) -> np.ndarray | None:
    marked = np.fromiter(map(bool, map(re.compile(pattern).fullmatch, words)), bool, len(words))
    return marked if marked.any() else None


def _agreement(lines: list[str], separator: str) -> int:
    """Return how many lines have the most common number of cells, if that number is above 1."""
    counts = Counter(line.count(separator) for line in lines)
    best = max((lines for count, lines in counts.items() if count), default=0)
    return 0 if counts[0] > 2 * best else best
