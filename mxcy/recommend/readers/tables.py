"""What every table offers, wherever it comes from: the top of each column, and all rows a block at a time."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from mxcy.recommend.data.features import name_key
from mxcy.recommend.messages import InputError, log, shown
from mxcy.recommend.readers.cells import Cells
from mxcy.recommend.readers.sources import Source
from mxcy.recommend.threads import ordered_map

MOST_COLUMNS, TOP_ROWS = 10_000, 200
# A block of a table that is not text has about this many cells.
BLOCK_CELLS = 1 << 19
_Result = TypeVar("_Result")
# A column, by its name or by its number from 1.
Name = str | int


class Record(NamedTuple):
    line: int
    cells: list[str]


class Block(NamedTuple):
    """Some rows of the columns that were asked for, by position. Row i is at `lines[i]` of `source`."""

    columns: Mapping[int, Cells]
    lines: np.ndarray | range
    source: str

    def take(self, rows: np.ndarray) -> "Block":
        lines = np.arange(self.lines.start, self.lines.stop) if isinstance(self.lines, range) else self.lines
        return Block({at: cells.take(rows) for at, cells in self.columns.items()}, lines[rows], self.source)

    def place(self, row: int) -> str:
        return f"{self.source} {self.lines[row]}"

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause}.")


class Table(ABC):
    """Columns with `names`, or with none. If the source has a team, all ranks make the same calls.

    A table of text does not know its names. Its first `records` are there to find them in, for `use_header`.
    """

    separator: str | None = None
    # How many rows this rank has, if that is known before they are read.
    expected_rows = 0
    # The number by which users call the first column.
    first_number = 1

    def __init__(self, source: Source, names: list[str] | None, width: int) -> None:
        self.source, self.name, self.team = source, source.name, source.team
        self.names, self.width = names, width
        # The names as they are compared.
        self.keys = list(map(name_key, names or ()))
        self.records: list[Record] = []
        self._samples: dict[int, Cells] = {}
        # How a message names the place of the header, or of the first row.
        self.top = self.name
        if width > MOST_COLUMNS:
            raise self.fault(f"there are more than {MOST_COLUMNS:,} columns")

    def sample(self, position: int) -> Cells:
        """Return a column's first rows. Any header is in use by now."""
        if position not in self._samples:
            self._samples[position] = self._sample(position)
        return self._samples[position]

    @abstractmethod
    def _sample(self, position: int) -> Cells: ...

    def holds_lists(self, position: int) -> bool:
        """Whether a column's cells came as lists, whose parts are now between bars."""
        return False

    @abstractmethod
    def pending(self, positions: Sequence[int]) -> Iterator[Callable[[], Block]]:
        """Yield what makes each block of this rank's rows, on any thread."""

    def use_header(self, header: Record) -> None:
        """Take one of `records` as the names of the columns, and those above it as a title."""
        self.names, self.width = header.cells, len(header.cells)
        self.keys = list(map(name_key, header.cells))
        if header != self.records[0]:
            log.info(f"{self.name}: the header is on line {header.line}, and the lines above it are not data.")

    def map(self, function: Callable[[Block], _Result], positions: Sequence[int]) -> Iterator[_Result]:
        """Yield what `function` makes of each block that has rows, in order. Several threads call it."""

        def apply(make: Callable[[], Block]) -> list[_Result]:
            return [function(block)] if len((block := make()).lines) else []

        return itertools.chain.from_iterable(ordered_map(apply, self.pending(positions)))

    def position(self, column: Name) -> int:
        """Return the position of a column that a user gave."""
        column, keys = str(column), self.keys
        if keys.count(name_key(column)) > 1:
            raise self.fault(f"two columns are named {shown(column)}")
        if name_key(column) in keys:
            return keys.index(name_key(column))
        if column.isdecimal() and 0 <= int(column[:9]) - self.first_number < self.width:
            return int(column) - self.first_number
        advice = "Use a name from the header, or" if self.names else "The table has no header, so use"
        last = self.first_number + self.width - 1
        raise self.fault(f"there is no column {shown(column)}. {advice} a number from {self.first_number} to {last}")

    def title(self, position: int) -> str:
        name = self.names[position] if self.names else ""
        return f"column {shown(name) if name else position + self.first_number}"

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.top}: {cause}.")


def block_rows(columns: int) -> int:
    return max(BLOCK_CELLS // max(columns, 1), 256)
