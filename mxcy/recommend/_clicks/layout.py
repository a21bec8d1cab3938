"""What the rows of a click log look like, and how a table's cells are kept.

A cell is one float64. A number is itself, a date is its seconds since 1970, and other text is a NaN that carries 51
bits of the text's digest. So a log can be read before anything is known about what its columns mean to a model.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxcy.recommend import _cells
from mxcy.recommend._table import Cells

TABLE, LIBSVM, LIBFFM = "a table", "LibSVM", "libffm"
CATEGORIES, NUMBERS, DATES = "categories", "numbers", "dates"
# The key of a libffm feature has its field above its index.
INDEX_BITS, MOST_FIELDS = 36, 1024
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?")
QUIET_NAN = np.uint64(0x7FF8 << 48)


@dataclass
class Field:
    """A column of features. Without a header, its `name` is its number from 1."""

    name: str
    position: int
    kind: str = CATEGORIES
    month_first: bool = False


@dataclass
class Layout:
    """The `format` of a log, and for a table its columns. `fields` are in the order of the cells."""

    format: str
    fields: list[Field] = field(default_factory=list)
    width: int = 0
    named: bool = False
    label: Field | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        fields, label = [Field(**each) for each in stored["fields"]], stored["label"] and Field(**stored["label"])
        return cls(**{**stored, "fields": fields, "label": label}).checked()

    def checked(self) -> "Layout":
        """Return a layout that came from a file, or raise ValueError."""
        columns = [*self.fields, *filter(None, [self.label])]
        placed = all(type(each.position) is int and 0 <= each.position < self.width for each in columns)
        named = all(isinstance(each.name, str) and each.kind in (CATEGORIES, NUMBERS, DATES) for each in columns)
        named &= all(isinstance(each.month_first, bool) for each in columns)
        whole = bool(self.fields and self.label) == (self.format == TABLE)
        if not (placed and named and whole and self.format in (TABLE, LIBSVM, LIBFFM)):
            raise ValueError("its columns make no sense")
        return self


def are_quantiles(stored: Any, count: int) -> bool:
    """Whether what came from a file is `count` numbers in order."""
    values = np.array(stored)
    return values.shape == (count,) and values.dtype.kind in "if" and bool((values[:-1] <= values[1:]).all())


def as_text(cells: Cells) -> np.ndarray:
    """Return the bits that stand for cells of text."""
    return _cells.digests(*cells) >> np.uint64(13) | QUIET_NAN


def spellings_of(words: Iterable[str]) -> np.ndarray:
    """Return the bits that stand for the words, in each usual letter case."""
    return as_text(Cells.of([each for word in words for each in (word, word.upper(), word.title())]))


MISSING = spellings_of([*MISSING_WORDS, "NaN"])
EMPTY = MISSING[0]
_MISSING_INDEX = _cells.KeyIndex(MISSING)


def is_missing(bits: np.ndarray) -> np.ndarray:
    return _MISSING_INDEX.find(np.ascontiguousarray(bits)) >= 0
