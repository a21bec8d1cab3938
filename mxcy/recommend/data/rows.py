"""A block of the rows of a click log."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mxcy.recommend.data._keys import mixed
from mxcy.recommend.data.matrices import row_numbers

# Of a row's entries, this many are compared to tell how likely two rows are to be equal by chance.
COMPARED_ENTRIES = 32


class Entries(NamedTuple):
    """Any number of 64-bit `keys` for each row, with their `values`. Row i has those from `indptr[i]` on."""

    indptr: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def none(cls, rows: int) -> "Entries":
        return cls(np.zeros(rows + 1, np.int64), np.empty(0, np.uint64), np.empty(0, np.float32))

    @classmethod
    def of(cls, rows: np.ndarray, keys: np.ndarray, values: np.ndarray, count: int) -> "Entries":
        """Return entries that come in any order, each with the number of its row among `count`."""
        order = np.argsort(rows, kind="stable")
        indptr = np.append(0, np.bincount(rows, minlength=count).cumsum())
        return cls(indptr, keys[order].astype(np.uint64, copy=False), values[order])

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        indptr = np.append(0, np.concatenate([np.diff(part.indptr) for part in parts]).cumsum())
        filled = [part for part in parts if len(part.keys)] or parts[:1]
        return cls(indptr, np.concatenate([part.keys for part in filled]), np.concatenate([p.values for p in filled]))

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry."""
        return row_numbers(self.indptr)

    def select(self, rows: np.ndarray | slice) -> "Entries":
        begins = self.indptr[:-1][rows]
        if not len(self.keys):
            return Entries.none(len(begins))
        lengths = self.indptr[1:][rows] - begins
        indptr = np.append(0, lengths.cumsum())
        places = np.arange(indptr[-1]) + np.repeat(begins - indptr[:-1], lengths)
        return Entries(indptr, self.keys[places], self.values[places])

    def where(self, kept: np.ndarray) -> "Entries":
        """Return the same rows with some of their entries."""
        return Entries(np.append(0, kept.cumsum())[self.indptr], self.keys[kept], self.values[kept])


class Rows(NamedTuple):
    """Rows as they were read, or as an encoder has coded them.

    As read, a table's `cells` are those of `layout.py`, and its `entries` are the parts of the cells that are bags,
    keyed by their column. Other formats have entries alone. Coded rows have ids as their cells, the `ranks` of their
    numbers, and entries whose keys hold a field above an id.
    """

    labels: np.ndarray
    cells: np.ndarray
    entries: Entries
    ranks: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    users: np.ndarray | None = None

    @classmethod
    def of_entries(cls, labels: np.ndarray, entries: Entries, weights: np.ndarray | None = None) -> "Rows":
        return cls(labels, np.empty((len(labels), 0)), entries, weights=weights)

    @classmethod
    def joined(cls, blocks: Sequence["Rows"]) -> "Rows":
        labels, cells, entries, *others = zip(*blocks)
        optional = (None if parts[0] is None else np.concatenate(parts) for parts in others)
        return cls(np.concatenate(labels), np.concatenate(cells), Entries.joined(entries), *optional)

    def select(self, rows: np.ndarray | slice) -> "Rows":
        # `take` copies whole rows, which is several times as fast as indexing.
        cells = (
            self.cells.take(rows, axis=0) if isinstance(rows, np.ndarray) and rows.dtype != bool else self.cells[rows]
        )
        optional = (None if part is None else part[rows] for part in self[3:])
        return Rows(self.labels[rows], cells, self.entries.select(rows), *optional)

    def with_columns(self, columns: Sequence[int]) -> "Rows":
        """Return a table's rows with some of their columns, in a new order."""
        places = np.full(self.cells.shape[1], -1)
        places[list(columns)] = np.arange(len(columns))
        keys = places[self.entries.keys]
        entries = self.entries._replace(keys=keys.astype(np.uint64)).where(keys >= 0)
        return self._replace(cells=self.cells.take(columns, axis=1), entries=entries)

    def digests(self) -> np.ndarray:
        """Return a hash of each row's features."""
        dense = self._dense_bits()
        sums = np.append(np.uint64(0), self._entry_bits().cumsum())
        salts = mixed(np.arange(1, dense.shape[1] + 1))
        return mixed(dense ^ salts).sum(axis=1) + np.diff(sums[self.entries.indptr])

    def comparable(self) -> np.ndarray:
        """Return a matrix of the bits of each row's cells, and of its first entries."""
        rows, leading = self.entries.rows, np.zeros((len(self.labels), COMPARED_ENTRIES), np.uint64)
        places = np.arange(len(rows)) - self.entries.indptr[rows]
        kept = places < COMPARED_ENTRIES
        leading[rows[kept], places[kept]] = self._entry_bits()[kept]
        return np.hstack([self._dense_bits(), leading])

    def _dense_bits(self) -> np.ndarray:
        return _bits(self.cells) if self.ranks is None else np.hstack([_bits(self.cells), _bits(self.ranks)])

    def _entry_bits(self) -> np.ndarray:
        return mixed(mixed(self.entries.keys) ^ _bits(self.entries.values))


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}").astype(np.uint64, copy=False)
