"""Each user's positives in order of time."""

from typing import NamedTuple

import numpy as np

from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.data.state import State


class Timeline(NamedTuple):
    """User u has the rows from `indptr[u]` up to `indptr[u + 1]`, oldest first. `times` is empty if there are none."""

    indptr: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, users: np.ndarray, items: np.ndarray, weights: np.ndarray, times: np.ndarray, count: int) -> "Timeline":
        """Sort the rows of `count` users. Those of one moment, or without times, keep their order."""
        order = np.lexsort((times, users)) if len(times) else np.argsort(users, kind="stable")
        indptr = np.append(0, np.bincount(users, minlength=count).cumsum())
        return cls(indptr, items[order], weights[order], times[order] if len(times) else times)

    @property
    def users(self) -> np.ndarray:
        """The user of each row."""
        return row_numbers(self.indptr)

    @property
    def recency(self) -> np.ndarray:
        """How many rows of the same user follow each row."""
        return np.repeat(self.indptr[1:], np.diff(self.indptr)) - np.arange(len(self.items)) - 1

    def where(self, kept: np.ndarray) -> "Timeline":
        """Return the same users with some of their rows."""
        indptr, times = np.append(0, kept.cumsum())[self.indptr], self.times[kept] if len(self.times) else self.times
        return Timeline(indptr, self.items[kept], self.weights[kept], times)

    def followed_by(self, later: "Timeline") -> "Timeline":
        """Return the rows of both. Rows that lack times where these have some count as the latest."""
        times = later.times if len(later.times) else np.full(len(later.items), self.times.max(initial=0))
        times = np.r_[self.times, times] if len(self.times) else self.times
        rows = np.r_[self.users, later.users], np.r_[self.items, later.items], np.r_[self.weights, later.weights]
        return self.of(*rows, times, len(later.indptr) - 1)

    def take(self, users: np.ndarray, latest: int | None = None) -> "Timeline":
        """Return the rows of some users, or only the `latest` of each."""
        ends = self.indptr[users + 1]
        lengths = ends - self.indptr[users] if latest is None else np.minimum(ends - self.indptr[users], latest)
        indptr = np.append(0, lengths.cumsum())
        rows = np.arange(indptr[-1]) + np.repeat(ends - indptr[1:], lengths)
        return Timeline(
            indptr, self.items[rows], self.weights[rows], self.times[rows] if len(self.times) else self.times
        )

    def state(self) -> State:
        return {f"timeline_{name}": part for name, part in self._asdict().items()}

    @classmethod
    def stored(cls, state: State, shape: tuple[int, int]) -> "Timeline":
        """Return what `state` gave to a file, or raise ValueError."""
        indptr, items, weights, times = parts = cls(*(state[f"timeline_{name}"] for name in cls._fields))
        is_typed = [each.dtype for each in parts] == [np.int64, np.int32, np.float32, np.float64]
        is_shaped = indptr.shape == (shape[0] + 1,) and items.shape == weights.shape == (indptr[-1],)
        if not (is_typed and is_shaped and times.shape in ((0,), items.shape) and not indptr[0]):
            raise ValueError("its histories have the wrong types or lengths")
        if (np.diff(indptr) < 0).any() or items.min(initial=0) < 0 or items.max(initial=0) >= shape[1]:
            raise ValueError("its histories are out of order, or have unknown items")
        return parts
