"""Coded rows as the `ids` and `values` that a click model's network takes."""

from collections.abc import Callable, Iterator

import numpy as np

from mxcy.recommend.data.rows import Rows

# A piece may have this many places for each that its own rows need, beyond those that cost less than a step does.
MOST_PADDING, FREE_PLACES = 3, 1 << 12


class Padding:
    """Cuts rows into pieces in which each of the `fields` has the same number of places: a power of two.

    `most_rows` says how many rows a piece of a given width may have.
    """

    def __init__(self, rows: Rows, fields: int, most_rows: Callable[[int], int]) -> None:
        self._rows, self._fields, self._most_rows = rows, fields, most_rows
        self._widths = np.ones(len(rows.labels), np.int64)
        if len(rows.entries.keys):
            bags = self._bags(rows)
            starts = np.flatnonzero(np.diff(bags, prepend=-1))
            sizes = np.diff(starts, append=len(bags))
            # Few widths make few shapes, each of which is compiled once.
            np.maximum.at(self._widths, bags[starts] // fields, 1 << np.frexp(sizes - 1)[1])

    def pieces(self, in_order: bool = False) -> Iterator[tuple[np.ndarray | slice, np.ndarray, np.ndarray]]:
        """Yield which rows a piece has, its ids and its values. Unless `in_order`, long rows are set apart."""
        for rows in self._groups(np.arange(len(self._widths)), in_order):
            chosen = slice(None) if len(rows) == len(self._widths) else rows
            yield chosen, *self._padded(self._rows.select(chosen), int(self._widths[chosen].max()))

    def _groups(self, rows: np.ndarray, in_order: bool) -> Iterator[np.ndarray]:
        widths = self._widths[rows]
        widest = int(widths.max())
        is_wasteful = len(rows) * widest > MOST_PADDING * widths.sum() + FREE_PLACES // self._fields
        if is_wasteful and not in_order:
            is_long = widths > widths.mean()
            parts = [rows[~is_long], rows[is_long]]
        elif len(rows) > (most := max(self._most_rows(widest), 1)) or is_wasteful:
            parts = np.array_split(rows, 2) if widths.min() < widest else np.split(rows, range(most, len(rows), most))
        else:
            yield rows
            return
        for part in parts:
            yield from self._groups(part, in_order)

    def _bags(self, rows: Rows) -> np.ndarray:
        """Return a number for the row and the field of each entry. Those of one field are next to each other."""
        return rows.entries.rows.astype(np.int64) * self._fields + (rows.entries.keys >> np.uint64(32)).view(np.int64)

    def _padded(self, rows: Rows, width: int) -> tuple[np.ndarray, np.ndarray]:
        count, singles = rows.cells.shape
        if singles == self._fields:
            return rows.cells[..., None], np.ones((count, singles, 1), np.float32)
        ids, values = (np.zeros((count, self._fields, width), dtype) for dtype in (np.int32, np.float32))
        if rows.ranks is not None:
            numbers = rows.ranks.shape[1]
            ids[:, :numbers, 0], values[:, :numbers, 0] = np.arange(numbers), rows.ranks
            ids[:, numbers : numbers + singles, 0], values[:, numbers : numbers + singles, 0] = rows.cells, 1
        if len(bags := self._bags(rows)):
            firsts = np.maximum.accumulate(np.arange(len(bags)) * (np.diff(bags, prepend=-1) != 0))
            places = bags * width + np.arange(len(bags)) - firsts
            ids.ravel()[places], values.ravel()[places] = rows.entries.keys.astype(np.int32), rows.entries.values
        return ids, values
