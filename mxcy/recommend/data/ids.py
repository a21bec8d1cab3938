"""The ids of users, items and words, and the codes that stand for them."""

import collections
import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import TypeVar, overload
from uuid import UUID

import numpy as np

from mxcy.recommend.data._keys import KeyTable, renumber
from mxcy.recommend.messages import InputError, UnknownIdError, shown

Id = str | int | float | UUID | np.integer
_Several = TypeVar("_Several")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def id_text(value: object) -> str:
    """Return an id as a file would give it, so that `42` and `"42"` are one id, and `"042"` is another."""
    if isinstance(value, str):
        if text := unicodedata.normalize("NFC", str(value)).strip(" \t\r\n\xa0"):
            return text
        raise InputError("An id cannot be empty.")
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(int(value))
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, float | np.floating) and are_exact(np.asarray(value)):
        return str(int(value))
    raise InputError(f"{value!r} is not an id. Ids are text, UUIDs or exact whole numbers.")


def are_exact(floats: np.ndarray) -> np.ndarray:
    """Return which floats can be ids. Past the end of its mantissa, one may be a neighbouring id that was rounded."""
    return (np.abs(floats) < min(2.0 ** (np.finfo(floats.dtype).nmant + 1), 2.0**53)) & (floats == np.floor(floats))


def as_integer(text: str) -> int | None:
    """Return the int64 that is written exactly so, if there is one."""
    return number if _INTEGER.fullmatch(text) and -(2**63) <= (number := int(text)) < 2**63 else None


class Ids(Sequence[str]):
    """Distinct ids, which read as text. An id's position is its code: its row in a model's tables.

    Ids that came as integers are kept in the array `numbers`, which is otherwise None.
    """

    def __init__(self, texts: Iterable[str] | np.ndarray = ()) -> None:
        self.numbers = texts if isinstance(texts, np.ndarray) and texts.dtype == np.int64 else None
        self._texts = list(texts) if self.numbers is None else []

    @classmethod
    def checked(cls, stored: object) -> "Ids":
        """Return the ids that `stored` gave to a file, or raise ValueError."""
        if isinstance(stored, np.ndarray) and stored.dtype == np.int64 and stored.ndim == 1:
            if len((ids := cls(stored))._table) == len(ids):
                return ids
        elif (
            isinstance(stored, list)
            and set(map(type, stored)) <= {str}
            and len((ids := cls(stored))._codes) == len(ids)
        ):
            return ids
        raise ValueError("its ids are not distinct texts or integers")

    def stored(self) -> list[str] | np.ndarray:
        """Return the ids in the type that they came in: an array of integers, or a list of texts."""
        return self._texts if self.numbers is None else self.numbers

    @functools.cached_property
    def names(self) -> list[str]:
        """All ids as text."""
        return self._texts if self.numbers is None else list(self)

    @functools.cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self._texts, itertools.count()))

    @functools.cached_property
    def _table(self) -> KeyTable:
        (table := KeyTable(len(self))).add(_keys(np.asarray(self.numbers)))
        return table

    def __reduce__(self) -> tuple[type["Ids"], tuple[object]]:
        return Ids, (self.stored(),)

    def __len__(self) -> int:
        return len(self.stored())

    @overload
    def __getitem__(self, code: int) -> str: ...
    @overload
    def __getitem__(self, code: slice) -> list[str]: ...
    def __getitem__(self, code: int | slice) -> str | list[str]:
        if self.numbers is None:
            return self._texts[code]
        return list(map(str, self.numbers[code].tolist())) if isinstance(code, slice) else str(self.numbers[code])

    def __iter__(self) -> Iterator[str]:
        return iter(self._texts) if self.numbers is None else map(str, self.numbers.tolist())

    def __contains__(self, value: object) -> bool:
        try:
            return self.get(value) >= 0
        except InputError:
            return False

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Ids) else NotImplemented

    def __repr__(self) -> str:
        return f"Ids({self[:5]}{f' and {len(self) - 5:,} more' if len(self) > 5 else ''})"

    def texts(self, codes: np.ndarray) -> list[str]:
        """Return the id of each code."""
        if self.numbers is None:
            return list(map(self._texts.__getitem__, codes.tolist()))
        return list(map(str, self.numbers[codes].tolist()))

    def take(self, codes: np.ndarray) -> "Ids":
        """Return the ids of distinct codes."""
        return Ids(self.texts(codes) if self.numbers is None else self.numbers[codes])

    def get(self, value: object) -> int:
        """Return the code of an id, or -1 if it is unknown."""
        if self.numbers is None:
            code = self._codes.get(text := id_text(value), -1)
            if code < 0 and isinstance(value, UUID):
                # Databases export them in either case, with or without hyphens.
                return max(self._codes.get(each, -1) for each in (text.upper(), value.hex, value.hex.upper()))
            return code
        number = value if type(value) is int and -(2**63) <= value < 2**63 else as_integer(id_text(value))
        return -1 if number is None else self._table.get(number % 2**64)

    def index(self, value: object, what: str = "id") -> int:  # type: ignore[override]
        """Return the code of an id. An unknown one raises `UnknownIdError`, which calls it a `what`."""
        if (code := self.get(value)) < 0:
            raise UnknownIdError(f"Training never saw the {what} {shown(id_text(value))}.")
        return code

    def find(self, values: Iterable[Id]) -> np.ndarray:
        """Return the code of each id, or -1 where it is unknown."""
        if values is self:
            return np.arange(len(self), dtype=np.int32)
        if self.numbers is not None and (numbers := _integers(values)) is not None:
            return self._table.find(_keys(numbers))
        if isinstance(values, Ids) and self.numbers is None:
            return np.fromiter(map(self._codes.get, values, itertools.repeat(-1)), np.int32)
        return np.fromiter((self.get(value) if value != "" else -1 for value in several(values)), np.int32)

    def codes(self, values: Iterable[Id], what: str = "id") -> np.ndarray:
        """Return the code of each id, which must be known."""
        values = values if isinstance(values, Ids | np.ndarray) else list(several(values))
        if ((codes := self.find(values)) < 0).any():
            self.index(values[int(codes.argmin())], what)
        return codes

    def extended(self, others: "Ids") -> "Ids":
        """Return these ids, and after them those of `others` that are new."""
        if not len(self):
            return others
        if not len(new := others.take(np.flatnonzero(self.find(others) < 0))):
            return self
        if self.numbers is not None and (numbers := new.as_integers().numbers) is not None:
            return Ids(np.concatenate([self.numbers, numbers]))
        return Ids([*self, *new])

    def as_integers(self) -> "Ids":
        """Return the same ids as integers if each is written like one, and else as they are."""
        numbers = list(itertools.takewhile(lambda number: number is not None, map(as_integer, self._texts)))
        return Ids(np.array(numbers, np.int64)) if numbers and len(numbers) == len(self._texts) else self


def several(values: _Several) -> _Several:
    """Return a collection of ids as it is, and refuse a single id, whose letters would pass for several."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a list of ids, not the single value {values!r}.")
    return values


def encode(values: Iterable[Id]) -> tuple[Ids, np.ndarray]:
    """Return the distinct ids among `values`, in order of first appearance, and the code of each value."""
    values = values if hasattr(several(values), "dtype") else list(values)
    if (numbers := _integers(values)) is not None:
        codes = (table := KeyTable()).add(_keys(numbers))
        return Ids(table.keys().view(np.int64)), codes
    known: dict[str, int] = {}
    places: np.ndarray | slice = slice(None)
    if isinstance(values, list) and set(map(type, values)) == {str}:
        # Each spelling is checked once. Values of other types may be equal and yet not all ids, as 1 and True are.
        spellings = collections.defaultdict[Id, int](itertools.count().__next__)
        places, values = np.fromiter(map(spellings.__getitem__, values), np.int32, len(values)), spellings
    codes = np.fromiter((known.setdefault(id_text(value), len(known)) for value in values), np.int32)
    return Ids(known), codes[places]


def occurring(ids: Ids, codes: np.ndarray) -> tuple[Ids, np.ndarray]:
    """Return the ids that `codes` use, in order of first appearance, and the codes among those."""
    renumbered, order = renumber(np.ascontiguousarray(codes, np.int32), len(ids))
    return ids.take(order), renumbered


def _integers(values: Iterable[Id]) -> np.ndarray | None:
    """Return ids as an array of int64, if they come as numbers that fit."""
    if isinstance(values, Ids):
        return values.numbers
    if isinstance(values, list | tuple | range):
        if not all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, values))):
            return None
        return np.array(values, np.int64) if not values or -(2**63) <= min(values) <= max(values) < 2**63 else None
    if getattr(getattr(values, "dtype", None), "kind", "O") not in "iuf":
        return None
    if (array := np.asarray(values)).ndim != 1:
        raise InputError(f"Ids must come in one dimension, not in the shape {array.shape}.")
    if array.dtype.kind == "f":
        return array.astype(np.int64) if are_exact(array).all() else None
    fits = array.dtype.kind == "i" or (array.dtype.kind == "u" and array.max(initial=0) < 2**63)
    return array.astype(np.int64, copy=False) if fits else None


def _keys(numbers: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(numbers).view(np.uint64)
