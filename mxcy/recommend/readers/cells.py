"""Some rows of one column: text, or numbers that never were text. Both kinds give the same value the same meaning."""

import unicodedata
from typing import NamedTuple

import numpy as np

from mxcy.recommend.data._keys import KeyTable, text_tokens
from mxcy.recommend.data.ids import are_exact
from mxcy.recommend.data.layout import EMPTY
from mxcy.recommend.data.missing import MISSING_WORDS
from mxcy.recommend.messages import InputError, shown
from mxcy.recommend.readers import _cells
from mxcy.recommend.readers._split import strip_cells
from mxcy.recommend.readers.dates import read_dates

MISSING = text_tokens(MISSING_WORDS)
_CASES = str.lower, str.title, str.upper
_TRUTHS = KeyTable()
# The code of a word is even if it means 0, and odd if it means 1.
_TRUTHS.add(text_tokens(case(word) for case in _CASES for word in ("false", "true", "no", "yes")))
# From here on, a whole number has more digits than a float64 keeps.
LONG_ID = 10**15


class Census(NamedTuple):
    """What some cells held. `texts` are neither numbers nor missing, and a first row is -1 if there is none.

    `decimal` has the marks that were seen where no thousands separator can be.
    """

    numbers: int
    texts: int
    empty: int
    first_text: int = -1
    first_comma: int = -1
    first_point: int = -1
    decimal: int = 0
    largest_whole: float = -1.0


class TextCells:
    """Cells as parts of one text in UTF-8. `has_bars` is false only if none has a `|`."""

    are_dates = False

    def __init__(self, text: np.ndarray, begins: np.ndarray, ends: np.ndarray, has_bars: bool = True) -> None:
        self.text, self.begins, self.ends, self.has_bars = text, begins, ends, has_bars

    @classmethod
    def of(cls, words: list) -> "TextCells":
        """Return texts as a file gives them. None and NaN are empty, and another value raises TypeError."""
        try:
            text, bounds = _cells.joined(words)
        except UnicodeEncodeError as error:
            raise InputError(f"{shown(ascii(error.object)[1:-1])} is not valid Unicode.") from None
        return cls.between(text, bounds[:-1], bounds[1:])

    @classmethod
    def between(cls, text: bytes, begins: np.ndarray, ends: np.ndarray) -> "TextCells":
        """Return parts of a text in Unicode's composed form, and without the blanks around them."""
        if len(text) >= 2**31:
            raise InputError("A block of rows has more than 2 GiB of text in one column.")
        cells = cls(np.frombuffer(text, np.uint8), begins.astype(np.int32), ends.astype(np.int32), b"|" in text)
        strip_cells(cells.text, cells.begins, cells.ends)
        if text.isascii() or unicodedata.is_normalized("NFC", text.decode()):
            return cells
        # A mark at the start of a cell may seem to belong to the cell before, so this happens only once.
        composed, bounds = _cells.joined([unicodedata.normalize("NFC", word) for word in cells.words()])
        bounds = bounds.astype(np.int32)
        return cls(np.frombuffer(composed, np.uint8), bounds[:-1], bounds[1:], cells.has_bars)

    @classmethod
    def of_arrow(cls, offsets: np.ndarray, text: np.ndarray, nulls: np.ndarray | None) -> "TextCells":
        bounds = offsets - offsets[0]
        ends = bounds[1:] if nulls is None else np.where(nulls, bounds[:-1], bounds[1:])
        return cls.between(text[offsets[0] : offsets[-1]].tobytes(), bounds[:-1], ends)

    def __len__(self) -> int:
        return len(self.begins)

    def take(self, rows: slice | np.ndarray) -> "TextCells":
        return TextCells(self.text, self.begins[rows], self.ends[rows], self.has_bars)

    def without(self, rows: np.ndarray) -> "TextCells":
        """Return the cells with those of a mask missing."""
        return TextCells(self.text, self.begins, np.where(rows, self.begins, self.ends), self.has_bars)

    def as_text(self) -> "TextCells":
        return self

    def word(self, row: int) -> str:
        return self.text[self.begins[row] : self.ends[row]].tobytes().decode()

    def words(self) -> list[str]:
        return _cells.words(self.text, self.begins, self.ends)

    def read(self, out: np.ndarray, ids_are_text: bool = False) -> Census:
        """Write the cells as `layout.py` keeps them. With `ids_are_text`, 007 and long whole numbers count as text."""
        return Census._make(
            _cells.read([(self.text, self.begins, self.ends, 0)], out[:, None], ids_are_text, MISSING)[0]
        )

    def missing(self) -> np.ndarray:
        return _cells.are_missing(self.text, self.begins, self.ends, MISSING)

    def first_rounded(self) -> int:
        """Return the first row that has a float too long to be exact, or else -1."""
        return _cells.first_rounded(self.text, self.begins, self.ends)

    def dates(self) -> np.ndarray:
        """Return seconds since 1970, or NaN, twice: with 01/02/2024 read day first, and month first."""
        return read_dates(self.text, self.begins, self.ends)

    def bag_parts(self) -> tuple[np.ndarray, "TextCells"]:
        """Return the parts of the cells that have a `|`, and the row of each."""
        rows, begins, ends = _cells.bag_parts(self.text, self.begins, self.ends)
        strip_cells(self.text, begins, ends)
        return rows, TextCells(self.text, begins, ends)


class NumberCells:
    """Integers or floats, of which those in `nulls` and NaN are missing. Dates are seconds since 1970 in UTC."""

    has_bars = False

    def __init__(self, values: np.ndarray, nulls: np.ndarray | None = None, are_dates: bool = False) -> None:
        self.values, self.nulls, self.are_dates = values, nulls, are_dates

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: slice | np.ndarray) -> "NumberCells":
        return NumberCells(self.values[rows], None if self.nulls is None else self.nulls[rows], self.are_dates)

    def without(self, rows: np.ndarray) -> "NumberCells":
        return NumberCells(self.values, rows | self.missing(), self.are_dates)

    def as_text(self) -> TextCells:
        if self.values.dtype.kind == "f":
            return TextCells.of(self.words())
        is_signed = self.values.dtype.kind == "i"
        text, bounds = _cells.decimals(self.values.astype(np.int64), is_signed)
        ends = bounds[1:] if self.nulls is None else np.where(self.nulls, bounds[:-1], bounds[1:])
        return TextCells(text, bounds[:-1], ends, has_bars=False)

    def word(self, row: int) -> str:
        return self.take(slice(row, row + 1)).words()[0]

    def words(self) -> list[str]:
        missing = self.missing()
        values = np.where(missing, 0, self.values).astype("M8[s]") if self.are_dates else self.values
        return np.where(missing, "", values.astype(str)).tolist()

    def read(self, out: np.ndarray, ids_are_text: bool = False) -> Census:
        """See `TextCells.read`."""
        np.add(_shortest(self.values) if self.values.dtype == np.float32 else self.values, 0.0, out=out)
        if self.nulls is not None:
            out[self.nulls] = np.nan
        if not len(out) or -np.inf < out.min() <= out.max() < (LONG_ID if ids_are_text else np.inf):
            return Census(len(out), 0, 0)
        empty, texts, tokens = np.isnan(out), np.isinf(out), out.view(np.uint64)
        long = np.flatnonzero((out >= LONG_ID) & ~texts & ids_are_text)
        long = long[are_exact(self.values[long])] if self.values.dtype.kind == "f" else long
        tokens[texts], tokens[empty] = text_tokens(self.take(texts).words()), EMPTY
        integers = self.values[long].astype(np.int64) if self.values.dtype.kind == "f" else self.values[long]
        NumberCells(integers).as_text().read(ids := np.empty(len(long)), ids_are_text)
        tokens[long], texts[long] = ids.view(np.uint64), True
        counts = int(texts.sum()), int(empty.sum())
        return Census(len(out) - sum(counts), *counts, int(texts.argmax()) if counts[0] else -1)

    def missing(self) -> np.ndarray:
        missing = np.isnan(self.values) if self.values.dtype.kind == "f" else np.zeros(len(self), bool)
        return missing if self.nulls is None else missing | self.nulls

    def first_rounded(self) -> int:
        """See `TextCells.first_rounded`."""
        if self.values.dtype.kind != "f" or self.are_dates:
            return -1
        rounded = ~(are_exact(np.floor(self.values)) | self.missing())
        return int(rounded.argmax()) if rounded.any() else -1

    def dates(self) -> np.ndarray:
        """See `TextCells.dates`."""
        seconds = numbers_of(self)[0] if self.are_dates else np.full(len(self), np.nan)
        return np.stack([seconds, seconds])

    def bag_parts(self) -> tuple[np.ndarray, TextCells]:
        return np.empty(0, np.int32), TextCells.of([])


Cells = TextCells | NumberCells


def numbers_of(cells: Cells) -> tuple[np.ndarray, Census]:
    """Return each cell as a number, or else as NaN."""
    values = np.empty(len(cells))
    return values, cells.read(values)


def read_columns(columns: list[Cells], out: np.ndarray) -> list[Census]:
    """Like `read` with `ids_are_text`, for each column of `out`."""
    texts = [(each.text, each.begins, each.ends, at) for at, each in enumerate(columns) if isinstance(each, TextCells)]
    censuses = map(Census._make, _cells.read(texts, out, True, MISSING))
    return [
        next(censuses) if isinstance(each, TextCells) else each.read(out[:, at], True)
        for at, each in enumerate(columns)
    ]


def truths_of(cells: Cells) -> tuple[np.ndarray, Census]:
    """Like `numbers_of`, but yes and no, or true and false, are 1 and 0."""
    values, census = numbers_of(cells)
    return with_truths(values) if census.texts else values, census


def with_truths(values: np.ndarray) -> np.ndarray:
    """Return the values of cells, with 1 and 0 in place of the words for those."""
    codes = _TRUTHS.find(values.view(np.uint64))
    return np.where(codes >= 0, codes & 1, values)


def filled(cells: Cells) -> Cells:
    """Return the cells that are not missing."""
    return cells.take(~cells.missing())


def _shortest(singles: np.ndarray) -> np.ndarray:
    """Return the shortest decimals that float32 values stand for, so that 0.1 is the 0.1 of a file."""
    values = singles.astype(np.float64)
    # Whole numbers and halves, which most ratings are, are exact.
    rows = np.flatnonzero(np.floor(values * 2) < values * 2)
    for digits in range(6, 10) if len(rows) else ():
        scales = 10.0 ** np.maximum(digits - 1 - np.floor(np.log10(np.abs(values[rows]))), 0)
        rounded = np.round(values[rows] * scales) / scales
        fits = rounded.astype(np.float32) == singles[rows]
        values[rows[fits]], rows = rounded[fits], rows[~fits]
    return values
