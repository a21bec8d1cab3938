"""The ids of users, items and words, and the rows that stand for them."""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from mxcy.recommend._text import InputError, shown


class UnknownIdError(InputError, KeyError):
    """A user or an item that training never saw."""

    def __str__(self) -> str:
        return self.args[0]


def id_text(value: Any) -> str:
    """Return an id as a file would give it, so that `42` and `"42"` are one id, and `"042"` is another."""
    if isinstance(value, str):
        if text := unicodedata.normalize("NFC", str(value)).strip(" \t\r\n\xa0"):
            return text
        raise InputError("An id cannot be empty.")
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(int(value))
    # Past the end of its mantissa, a float may be a neighbouring id, rounded.
    if isinstance(value, float | np.floating) and value.is_integer() and np.spacing(np.abs(value)) <= 1:
        return str(int(value))
    raise InputError(f"{value!r} is not an id. Ids are text or exact whole numbers.")


class Ids(Sequence[str]):
    """Distinct ids as text. An id's position is its code: its row in a model's tables."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._texts = list(texts)
        self._codes = dict(zip(self._texts, itertools.count()))
        if len(self._codes) < len(self._texts) or not set(map(type, self._texts)) <= {str}:
            raise ValueError("Ids must be distinct texts.")

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, code: Any) -> Any:
        return self._texts[code]

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts)

    def __contains__(self, value: object) -> bool:
        try:
            return id_text(value) in self._codes
        except InputError:
            return False

    def __eq__(self, other: object) -> bool:
        return self._texts == other._texts if isinstance(other, Ids) else NotImplemented

    def __repr__(self) -> str:
        return f"Ids({self._texts[:5]}{f' and {len(self) - 5:,} more' if len(self) > 5 else ''})"

    def index(self, value: Any) -> int:  # type: ignore[override]
        """Return the code of an id that must be known."""
        return int(self.codes([value])[0])

    def find(self, values: Iterable[Any]) -> np.ndarray:
        """Return the code of each id, or -1 where it is unknown."""
        texts = values if isinstance(values, Ids) else map(id_text, several(values))
        return np.fromiter(map(self._codes.get, texts, itertools.repeat(-1)), np.int32)

    def codes(self, values: Iterable[Any], what: str = "id") -> np.ndarray:
        """Return the code of each id. An unknown one raises `UnknownIdError`, which calls it a `what`."""
        values = list(several(values))
        if ((codes := self.find(values)) < 0).any():
            raise UnknownIdError(f"Training never saw the {what} {shown(id_text(values[codes.argmin()]))}.")
        return codes

    def extended(self, others: Iterable[str]) -> "Ids":
        """Return these ids, and after them those of `others` that are new."""
        return Ids(dict.fromkeys(itertools.chain(self._texts, others)))


def several(values: Any) -> Any:
    """Return a collection of ids as it is, and refuse a single id, whose letters would pass for several."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list of ids, not the single value {values!r}.")
    return values


def encode(values: Any) -> tuple[Ids, np.ndarray]:
    """Return the distinct ids among `values`, in order of first appearance, and the code of each value."""
    if isinstance(dtype := getattr(several(values), "dtype", None), np.dtype) and dtype.kind in "iuf":
        if np.ndim(values) != 1:
            raise InputError(f"Ids must come in one dimension, not in the shape {np.shape(values)}.")
        distinct, codes = np.unique(np.asarray(values), return_inverse=True)
        used, codes = renumbered(codes, len(distinct))
        return Ids(map(str, distinct[used].tolist()) if dtype.kind != "f" else map(id_text, distinct[used])), codes
    known: dict[str, int] = {}
    codes = np.fromiter((known.setdefault(id_text(value), len(known)) for value in values), np.int32)
    return Ids(known), codes


def renumbered(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `count` codes occur, in order of first appearance, and the position of each code among those."""
    firsts = np.full(count, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    used = firsts.argsort(kind="stable")[: np.count_nonzero(firsts < len(codes))]
    positions = np.zeros(count, np.int32)
    positions[used] = np.arange(len(used))
    return used, positions[codes]
