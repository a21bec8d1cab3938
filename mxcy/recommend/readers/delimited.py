"""Tables of text, such as CSV, in one file or in several."""

import collections
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mxcy.recommend.data.features import name_key
from mxcy.recommend.messages import InputError, counted, shown
from mxcy.recommend.readers import files
from mxcy.recommend.readers._split import Fault, split, split_plain
from mxcy.recommend.readers.cells import TextCells
from mxcy.recommend.readers.division import own_parts
from mxcy.recommend.readers.files import TOP_BYTES, WHOLE, File, Part
from mxcy.recommend.readers.sources import Dialect, Source
from mxcy.recommend.readers.tables import MOST_COLUMNS, TOP_ROWS, Block, Record, Table

# In order of preference: a file with semicolons may have a decimal comma on every line.
SEPARATORS = ("\t", "::", ";", ",", "|")
LONGEST_QUOTE = 1 << 22
_SAY_QUOTE = "Say quote='\"' if quotes enclose cells, or quote='' if they are plain text (--quote)"
_CAUSES = {
    Fault.UNCLOSED: f"a quote is not closed, or holds more than {LONGEST_QUOTE >> 20} MiB",
    Fault.MALFORMED: "text follows a closing quote. If quotes are plain text here, say quote='' or --quote ''",
    Fault.SWALLOWED: f"a quote joins lines that look like rows of their own. {_SAY_QUOTE}",
    Fault.TOO_WIDE: f"there are more than {MOST_COLUMNS:,} columns",
}
# Cells, the first cell of each row and then their number, and each row's line.
_Rows = tuple[TextCells, np.ndarray, np.ndarray]


class _Text:
    """One file with its separator. Its rows begin on `first_line`, and have the `width` of line `top`."""

    def __init__(self, file: File, dialect: Dialect) -> None:
        self.file, self.separator = file, _separator(file, dialect.get("sep"))
        self._mark, quote = self.separator.strip(" ").encode(), dialect.get("quote")
        if quote is not None and (len(quote.encode()) > 1 or quote.isspace() or (quote and quote in self.separator)):
            raise InputError(f"{shown(quote)} cannot enclose cells.")
        self._quote = None if quote is None else quote.encode()
        self.first_line, self.width, self.top = 1, 0, 1
        self.records = list(itertools.islice(self._records(), TOP_ROWS + 1))
        if self.records:
            self.width, self.top = len(self.records[0].cells), self.records[0].line

    def use_header(self, header: Record) -> None:
        below = (record.line for record in self.records if record.line > header.line)
        self.first_line, self.width, self.top = next(below, 2**62), len(header.cells), header.line

    def pending(self, part: Part, size: int) -> Iterator[Callable[[], _Rows]]:
        """Yield what splits each block. One that has quotes is split at once, since the next depends on its end."""
        rest, line = part.open_row, part.line
        for first, lines in self.file.blocks(part, size):
            if first == 1:
                # Some programs tell Excel the separator in a line of its own.
                lines = re.sub(rb"\Asep=.\n", b"\n", lines) if lines.startswith(b"sep=") else lines
            lines, line = (rest + lines, line) if rest else (lines, first)
            if line < self.first_line:
                skipped = min(self.first_line - line, len(lines))
                lines, line = b"".join(lines.split(b"\n", skipped)[skipped:]), line + skipped
            rest = b""
            if lines and (self._quote or b'"') not in lines:
                yield functools.partial(self._unquoted, lines, line)
            elif lines:
                rows, rest, line = self._split(lines, line, LONGEST_QUOTE)
                yield functools.partial(_same, rows)
        # A row that is still open at the end of a part is the next one's.
        if rest and part.end is None:
            yield functools.partial(self._whole, rest, line)

    def open_row(self, before: bytes, lines: bytes) -> bytes:
        """Return the row that lines leave open, after one that was. Faults are left to the reading itself."""
        if not before and (self._quote or b'"') not in lines:
            return b""
        *_, end, _, fault, _ = split(before + lines, self._mark, self._quote, 1, 0, MOST_COLUMNS, LONGEST_QUOTE)
        return b"" if fault else (before + lines)[end:]

    def _records(self) -> Iterator[Record]:
        for make in self.pending(WHOLE, TOP_BYTES):
            cells, firsts, lines = make()
            for line, (first, end) in zip(lines.tolist(), itertools.pairwise(firsts[: TOP_ROWS + 2].tolist())):
                yield Record(line, cells.take(slice(first, end)).words())

    def _unquoted(self, lines: bytes, line: int) -> _Rows:
        if len(self._mark) != 1 or not (bounds := split_plain(lines, self._mark[0], self.width)):
            return self._whole(lines, line)
        rows = np.arange(len(bounds[0]) // self.width + 1)
        return TextCells(np.frombuffer(lines, np.uint8), *bounds, b"|" in lines), rows * self.width, rows[:-1] + line

    def _whole(self, lines: bytes, line: int) -> _Rows:
        return self._split(lines, line, 0)[0]

    def _split(self, lines: bytes, line: int, longest_quote: int) -> tuple[_Rows, bytes, int]:
        *cells, firsts, numbers, end, line, fault, count = split(
            lines, self._mark, self._quote, line, self.width, MOST_COLUMNS, longest_quote
        )
        if fault:
            widths = f"the row has {counted(count, 'cell')}, and line {self.top} has {self.width}"
            advice = "" if self._mark else ". If a line is a user and their items, say format='lists' or --format lists"
            raise self.file.fault(line, _CAUSES.get(fault, widths + advice))
        return (TextCells(cells[0], cells[1], cells[2], b"|" in lines), firsts, numbers), lines[end:], line


class TextTable(Table):
    """Each file has its own separator and header, and may have its columns in another order than the first."""

    def __init__(self, source: Source) -> None:
        texts = (_Text(file, source.dialect) for file in source.files)
        if (first := next((text for text in texts if text.records), None)) is None:
            raise InputError(f"{source.name} is empty.")
        super().__init__(source, None, first.width)
        self._first, self.records, self.separator = first, first.records, first.separator
        self.top = first.file.place(first.top)
        self._parts: list[tuple[File, Part]] | None = None

    def use_header(self, header: Record) -> None:
        super().use_header(header)
        self._first.use_header(header)
        self.top = self._first.file.place(header.line)

    def _sample(self, position: int) -> TextCells:
        rows = (cells for line, cells in self.records if line >= self._first.first_line and position < len(cells))
        return TextCells.of([cells[position] for cells in rows])

    def pending(self, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        # Ranks agree on their parts before any of them can meet a fault.
        if self._parts is None:
            self._parts = own_parts(self.source, self._first.open_row)
        return self._pending(self._parts, positions)

    def _pending(self, parts: list[tuple[File, Part]], positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        # Each column of a block costs some calls, so a wide table needs longer blocks.
        size = files.BLOCK_BYTES * min(1 + len(positions) // 100, 16)
        for file, part in parts:
            text = self._first if file is self._first.file else _Text(file, self.source.dialect)
            if text.records:
                places = dict(zip(positions, positions if text is self._first else self._places(text, positions)))
                yield from (functools.partial(_block, text, places, make) for make in text.pending(part, size))

    def _places(self, text: _Text, positions: Sequence[int]) -> Sequence[int]:
        """Return where a later file has some columns of the first."""
        first = self._first.file.name
        if self.names is None:
            if text.width != self.width:
                raise text.file.fault(text.top, f"the row has {counted(text.width, 'cell')}, and {first} {self.width}")
            return positions
        own = self.keys
        header = max(text.records, key=lambda record: len(set(own).intersection(map(name_key, record.cells))))
        text.use_header(header)
        if (keys := list(map(name_key, header.cells))) == own:
            return positions
        for position in positions:
            if keys.count(own[position]) != 1:
                raise text.file.fault(header.line, f"{self.title(position)} of {first} is missing, or is there twice")
        return [keys.index(own[position]) for position in positions]


def _block(text: _Text, places: dict[int, int], make: Callable[[], _Rows]) -> Block:
    cells, _, lines = make()
    columns = {position: cells.take(slice(place, None, text.width)) for position, place in places.items()}
    return Block(columns, lines, f"{text.file.name}, line")


def _same(rows: _Rows) -> _Rows:
    return rows


def _separator(file: File, sep: str | None) -> str:
    if sep is not None:
        if not sep or set(sep) & set('"\r\n\0'):
            raise InputError(f"{shown(sep)} cannot separate cells.")
        return "\t" if sep in (r"\t", "tab") else sep
    lines = [re.sub(r'"[^"\t]*"', "x", line) for line in file.top()]
    best = max(SEPARATORS, key=lambda separator: _agreement(lines, separator))
    # Spaces are common inside cells, so they separate only if every line has some.
    return " " if not _agreement(lines, best) and all(len(line.split()) > 1 for line in lines) else best


def _agreement(lines: list[str], separator: str) -> int:
    """Return how many lines have the most common number of cells, if that number is above 1."""
    counts = collections.Counter(line.count(separator) for line in lines)
    best = max((lines for count, lines in counts.items() if count), default=0)
    return 0 if counts[0] > 2 * best else best
