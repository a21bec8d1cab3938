"""Who met which item, and the ways to split that into training and test rows."""

import copy
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from mxcy.recommend._ids import Ids, encode, renumbered
from mxcy.recommend._text import InputError, counted

LARGEST_RATING = 1e15
# For each id its categories, or the weight of each.
Features = Mapping[Any, Iterable[Any] | Mapping[Any, float]]


class Interactions:
    """Rows of a user, an item, and optionally a rating and a time. Ids are texts or whole numbers.

    `user_ids` and `item_ids` are the distinct ids, in order of first appearance, and `user_codes` and `item_codes` are
    each row's positions among them. Indexing with a slice, a mask or row numbers gives those rows.
    """

    def __init__(self, users: Any, items: Any, ratings: Any = None, times: Any = None) -> None:
        self._fill(encode(users), encode(items), ratings, times)

    @classmethod
    def from_codes(
        cls, users: tuple[Ids, np.ndarray], items: tuple[Ids, np.ndarray], ratings: Any = None, times: Any = None
    ) -> Self:
        """Return rows whose ids are encoded already: each side is its distinct ids, and each row's code."""
        rows = cls.__new__(cls)
        rows._fill(users, items, ratings, times)
        return rows

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """Return the entries of a SciPy matrix that are not zero. Ids are the numbers of its rows and columns."""
        entries = matrix.tocoo(copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        return cls(entries.row, entries.col, entries.data)

    def _fill(self, users: tuple[Ids, np.ndarray], items: tuple[Ids, np.ndarray], ratings: Any, times: Any) -> None:
        (self.user_ids, self.user_codes), (self.item_ids, self.item_codes) = users, items
        if len(self.item_codes) != len(self):
            raise InputError(f"There are {len(self):,} users for {len(self.item_codes):,} items.")
        if times is not None:
            times = times if hasattr(getattr(times, "dtype", None), "kind") else np.asarray(times)
            if times.dtype.kind == "M":
                # pandas gives times with a zone as datetime64, in UTC, only if it is asked for that type.
                moments = np.asarray(times, times.dtype.base)
                times = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        self.ratings: Any = self._numbers(ratings, "rating", LARGEST_RATING)
        self.times: Any = self._numbers(times, "time", np.finfo(np.float64).max)
        self.user_features: Features = {}
        self.item_features: Features = {}
        # The options that the file was read with, so that a model can read more like it.
        self.columns: dict[str, Any] = {}
        # What is wrong with a column of times that nobody asked for is only said when they are needed.
        self._fault_in_times = ""

    def _numbers(self, values: Any, what: str, largest: float) -> np.ndarray | None:
        if values is None:
            return None
        try:
            values = np.array(values, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The {what}s are not numbers ({error}). read_interactions also reads text.") from None
        if values.shape != (len(self),):
            raise InputError(f"{counted(len(self), 'row')} cannot have {what}s of the shape {values.shape}.")
        if not (valid := np.abs(values) <= largest).all():
            raise InputError(f"The {what} at position {valid.argmin()} is {values[valid.argmin()]}.")
        return values

    def __len__(self) -> int:
        return len(self.user_codes)

    def __repr__(self) -> str:
        users, items = counted(len(self.user_ids), "user"), counted(len(self.item_ids), "item")
        if self.ratings is None or not len(self):
            return f"{counted(len(self), 'interaction')} of {users} with {items}"
        scale = f"from {self.ratings.min():g} to {self.ratings.max():g}"
        return f"{counted(len(self), 'rating')} {scale}, by {users} of {items}"

    def __getitem__(self, rows: Any) -> Self:
        if self.user_codes[rows].ndim != 1:
            raise TypeError("Interactions are indexed by a slice, a mask or a list of rows.")
        part = copy.copy(self)
        part.user_ids, part.user_codes = _occurring(self.user_ids, self.user_codes[rows])
        part.item_ids, part.item_codes = _occurring(self.item_ids, self.item_codes[rows])
        part.ratings, part.times = (None if each is None else each[rows] for each in (self.ratings, self.times))
        return part

    def with_features(self, users: Features | None = None, items: Features | None = None) -> Self:
        """Return these rows with side features for `TwoTower`: for each id a list of categories, or their weights."""
        rows = copy.copy(self)
        rows.user_features = self.user_features if users is None else users
        rows.item_features = self.item_features if items is None else items
        return rows

    def to_matrix(self) -> Any:
        """Return a SciPy CSR array of users by items, with the sum of each pair's ratings, or else its count."""
        from scipy.sparse import csr_array

        values = np.ones(len(self)) if self.ratings is None else self.ratings
        return csr_array((values, (self.user_codes, self.item_codes)), (len(self.user_ids), len(self.item_ids)))

    def split(
        self, test: float | None = None, by: Literal["random", "user", "time", "last"] = "random", seed: int = 0
    ) -> tuple[Self, Self]:
        """Return training rows and test rows, each in their present order.

        The share `test`, by default 0.2, is drawn from all rows ("random") or from those of each user ("user"), or is
        the latest ("time"). With "last" it is a count, by default 1, of each user's latest rows: by time, or without
        times by order. With "user" and "last", each user keeps a row for training.
        """
        if by not in ("random", "user", "time", "last"):
            raise InputError(f"Rows are split by 'random', 'user', 'time' or 'last', not {by!r}.")
        test = test if test is not None else 1 if by == "last" else 0.2
        if not (isinstance(test, Integral) and test > 0 if by == "last" else isinstance(test, Real) and 0 < test < 1):
            raise InputError(f"test must be {'a count' if by == 'last' else 'between 0 and 1'}, not {test!r}.")
        held_out = self._held_out(test, by, np.random.default_rng(seed))
        if held_out.all() or not held_out.any():
            raise InputError(f"Splitting {counted(len(self), 'row')} by {by} leaves one of the parts empty.")
        return self[~held_out], self[held_out]

    def _held_out(self, test: float, by: str, rng: np.random.Generator) -> np.ndarray:
        if by == "random":
            return rng.permutation(len(self)) < round(test * len(self))
        if by == "time":
            if self.times is None:
                raise InputError(
                    self._fault_in_times or "These rows have no times. Name their column: time= or --time."
                )
            # Rows of one moment stay together, so that all test rows are later than all training rows.
            return self.times > np.quantile(self.times, 1 - test, method="inverted_cdf")
        counts = np.bincount(self.user_codes)
        if by == "last":
            order, wanted = self.by_user_and_time(), np.full(len(counts), min(test, len(self)))
        else:
            # Rounded at random, so that users with few rows give their share too.
            order = np.lexsort((rng.random(len(self)), self.user_codes))
            wanted = np.floor(test * counts + rng.random(len(counts)))
        held_out = np.empty(len(self), bool)
        held_out[order] = np.arange(len(self)) >= np.repeat(counts.cumsum() - np.minimum(wanted, counts - 1), counts)
        return held_out

    def by_user_and_time(self) -> np.ndarray:
        """Return the row numbers ordered by user, and for each user by time, or without times as they are."""
        if self._fault_in_times:
            raise InputError(self._fault_in_times)
        return np.lexsort((self.user_codes,) if self.times is None else (self.times, self.user_codes))


def _occurring(ids: Ids, codes: np.ndarray) -> tuple[Ids, np.ndarray]:
    used, codes = renumbered(codes, len(ids))
    return Ids(map(ids.__getitem__, used.tolist())), codes
