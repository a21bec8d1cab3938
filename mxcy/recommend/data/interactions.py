"""Rows of users and items, as a user has them."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, sparray

from mxcy.recommend.data import splits
from mxcy.recommend.data.features import Features
from mxcy.recommend.data.ids import Id, Ids, encode, occurring
from mxcy.recommend.data.splits import Split
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted

LARGEST_RATING = 1e15
Coded = tuple[Ids, np.ndarray]


class Interactions:
    """Rows of a user and an item, each optionally with a rating, a time and a weight.

    Ids are texts, UUIDs or whole numbers. `user_ids` and `item_ids` are the distinct ones in order of first
    appearance, and `user_codes` and `item_codes` are each row's positions among them. A row is a positive if its
    rating is above 0, or at least `min_rating`. Indexing with a slice, a mask or row numbers gives those rows.
    """

    def __init__(
        self,
        users: Iterable[Id],
        items: Iterable[Id],
        ratings: ArrayLike | None = None,
        times: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        min_rating: float | None = None,
    ) -> None:
        self._fill(encode(users), encode(items))
        self.ratings = self._numbers(ratings, "rating", -LARGEST_RATING, LARGEST_RATING)
        self.weights = self._numbers(weights, "weight", 0, LARGEST_RATING)
        self.times = self._numbers(None if times is None else seconds(times), "time", -1e300, 1e300)
        self.min_rating = min_rating

    @classmethod
    def from_codes(cls, users: Coded, items: Coded) -> Self:
        """Return rows whose ids are encoded already: each side is its distinct ids, and each row's code."""
        rows = cls.__new__(cls)
        rows._fill(users, items)
        return rows

    @classmethod
    def from_matrix(cls, matrix: sparray) -> Self:
        """Return the entries of a SciPy matrix that are not zero. Ids are the numbers of its rows and columns."""
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
            raise InputError(
                f"The matrix needs rows of real numbers, and is {matrix.dtype} of the shape {matrix.shape}."
            )
        if not getattr(matrix, "has_canonical_format", False) or matrix.format != "csr":
            # CSR has an entry for each row, even for an empty one.
            matrix = matrix.tocsr(copy=True) if matrix.shape[0] <= 8 * matrix.nnz else matrix.tocoo(copy=True)
            matrix.sum_duplicates()
        entries = matrix.tocoo()
        filled = slice(None) if entries.data.all() else entries.data != 0
        return cls(entries.row[filled], entries.col[filled], entries.data[filled])

    def _fill(self, users: Coded, items: Coded) -> None:
        (self.user_ids, self.user_codes), (self.item_ids, self.item_codes) = users, items
        if len(self.item_codes) != len(self):
            raise InputError(f"There are {len(self):,} users for {len(self.item_codes):,} items.")
        self.ratings = self.times = self.weights = self.min_rating = None
        self.user_features: Features = {}
        self.item_features: Features = {}
        self.context: dict[str, np.ndarray] = {}
        # The options that the source was read with, so that a model can read more like it.
        self.columns: State = {}
        # What is wrong with a column of times that nobody named is only raised by what needs them.
        self.fault_in_times = ""
        # How `split` made these rows, which is how a model validates on them.
        self.split_by: Split | None = None

    def _numbers(self, values: ArrayLike | None, what: str, lowest: float, highest: float) -> np.ndarray | None:
        if values is None:
            return None
        try:
            numbers = np.array(values, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The {what}s are not numbers ({error}). read_interactions also reads text.") from None
        if numbers.shape != (len(self),):
            raise InputError(f"{counted(len(self), 'row')} cannot have {what}s of the shape {numbers.shape}.")
        if len(self) and not lowest <= numbers.min() <= numbers.max() <= highest:
            at = int(((numbers >= lowest) & (numbers <= highest)).argmin())
            raise InputError(f"The {what} at position {at} is {numbers[at]}.")
        return numbers

    def __len__(self) -> int:
        return len(self.user_codes)

    def __repr__(self) -> str:
        users, items = counted(len(self.user_ids), "user"), counted(len(self.item_ids), "item")
        if self.ratings is None or not len(self):
            return f"{counted(len(self), 'interaction')} of {users} with {items}"
        scale = f"from {self.ratings.min():g} to {self.ratings.max():g}"
        return f"{counted(len(self), 'rating')} {scale}, by {users} of {items}"

    def __getitem__(self, rows: slice | ArrayLike) -> Self:
        index = rows if isinstance(rows, slice) else np.asarray(rows) if np.size(rows) else slice(0)
        if self.user_codes[index].ndim != 1:
            raise TypeError("Interactions are indexed by a slice, a mask or a list of rows.")
        part = copy.copy(self)
        part.user_ids, part.user_codes = occurring(self.user_ids, self.user_codes[index])
        part.item_ids, part.item_codes = occurring(self.item_ids, self.item_codes[index])
        columns = self.ratings, self.times, self.weights
        part.ratings, part.times, part.weights = (None if each is None else each[index] for each in columns)
        part.context = {name: column[index] for name, column in self.context.items()}
        return part

    def with_features(self, users: Features | None = None, items: Features | None = None) -> Self:
        """Return these rows with side features: for each id a list of categories, or their weights."""
        rows = copy.copy(self)
        rows.user_features = self.user_features if users is None else users
        rows.item_features = self.item_features if items is None else items
        return rows

    def with_context(self, columns: Mapping[str, Iterable[object]]) -> Self:
        """Return these rows with columns that describe the moment of each, for a two-stage model."""
        rows = copy.copy(self)
        rows.context = {name: np.fromiter(column, object) for name, column in columns.items()}
        for name, column in rows.context.items():
            if len(column) != len(self):
                cause = f"The context {name!r} has {counted(len(column), 'value')} for {counted(len(self), 'row')}"
                raise InputError(f"{cause}. Rows that a reader leaves out must be removed from the table first.")
        return rows

    def to_matrix(self) -> csr_array:
        """Return a SciPy CSR array of users by items, with the sum of each pair's ratings, or else its count."""
        values = np.ones(len(self)) if self.ratings is None else self.ratings
        return csr_array((values, (self.user_codes, self.item_codes)), (len(self.user_ids), len(self.item_ids)))

    def split(self, test: float | None = None, by: Split = "random", seed: int = 0) -> tuple[Self, Self]:
        """Return training rows and test rows, each in their present order.

        The share `test`, by default 0.2, is drawn from all pairs ("random") or from those of each user ("user"), or
        is the latest ("time"). With "last" it is a count, by default 1, of each user's latest rows: by time, or without
        times by order. With "user" and "last", each user keeps a row for training. Copies of a row stay together.
        """
        size = splits.checked_size(test, by)
        times = self.checked_times() if by in ("time", "last") else None
        if by == "time" and times is None:
            raise InputError("These rows have no times. Name their column: time= or --time.")
        return self._parts(splits.held_out(by, size, seed, self.user_codes, self._pairs(), times), by)

    def random_folds(self, folds: int, seed: int = 0) -> Iterator[tuple[Self, Self]]:
        """Yield training and test rows, so that each row is tested once."""
        numbers = splits.fold_of(self._pairs(), folds, seed)
        return (self._parts(numbers == fold, "random") for fold in range(folds))

    def checked_times(self) -> np.ndarray | None:
        """Return `times`, or raise the error that kept a column of them from being read."""
        if self.fault_in_times:
            raise InputError(self.fault_in_times)
        return self.times

    def _pairs(self) -> np.ndarray:
        return splits.pair_keys(self.user_codes, self.item_codes)

    def _parts(self, held: np.ndarray, by: Split) -> tuple[Self, Self]:
        if held.all() or not held.any():
            raise InputError(f"Splitting {counted(len(self), 'row')} by {by} leaves one of the parts empty.")
        train, test = self[~held], self[held]
        train.split_by = by
        return train, test


def seconds(times: ArrayLike) -> ArrayLike:
    """Return dates as seconds since 1970 in UTC, and anything else as it is."""
    dtype = getattr(times, "dtype", None)
    dtype = dtype if dtype is not None and hasattr(dtype, "kind") else np.asarray(times).dtype
    if dtype.kind != "M":
        return times
    # pandas gives times with a zone as datetime64, in UTC, only if it is asked for that type.
    return (np.asarray(times, getattr(dtype, "base", "M8[us]")) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
