"""What a recommender is asked about: the pasts of some users, who may be strangers."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.feedback import Feedback, Polarity, without_zeros
from mxcy.recommend.data.matrices import matrix_of
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.threads import derived


class Past:
    """All that some users have done: the summed strengths in `seen`, and for sequential models their `timeline`.

    With `known`, row u is the model's user u. `ratings` has those that a stranger gave, in the pattern of `seen`.
    """

    ratings: np.ndarray | None = None

    def __init__(self, seen: csr_array, polarity: Polarity, timeline: Timeline | None, known: bool = True) -> None:
        self.seen, self.polarity, self.timeline, self.known = seen, polarity, timeline, known

    @classmethod
    def of(cls, feedback: Feedback, sequential: bool) -> "Past":
        return cls(feedback.seen, feedback.polarity, feedback.timeline if sequential else None)

    @classmethod
    def of_strangers(cls, rows: Timeline, polarity: Polarity, width: int, ratings: np.ndarray | None = None) -> "Past":
        """Return the pasts of users who are not the model's. Their `rows` may have some that are no positives."""
        if len(rows.indptr) == 2:
            items, places = np.unique(rows.items, return_inverse=True)
            sums = np.bincount(places, rows.weights).astype(np.float32)
            seen = csr_array((sums, items, np.array([0, len(items)], np.int32)), (1, width))
        else:
            seen = matrix_of(rows.users, rows.items, rows.weights, (len(rows.indptr) - 1, width))
        past = cls(seen, polarity, rows if rows.weights.all() else rows.where(rows.weights > 0), known=False)
        if ratings is not None:
            sums, counts = (
                matrix_of(rows.users, rows.items, each, seen.shape) for each in (ratings, np.ones(len(ratings)))
            )
            past.ratings = sums.data / counts.data
        return past

    @derived
    def rows(self) -> SparseRows:
        return SparseRows(self.seen)

    def everyone(self) -> "Histories":
        return Histories(self, np.arange(self.seen.shape[0], dtype=np.int32))


class Histories(NamedTuple):
    """The users in some `rows` of a `past`."""

    past: Past
    rows: np.ndarray

    @property
    def users(self) -> np.ndarray | None:
        """The users' codes, or None if they are strangers."""
        return self.rows if self.past.known else None

    def take(self, some: slice | np.ndarray) -> "Histories":
        """Return some of these users."""
        return Histories(self.past, np.ascontiguousarray(self.rows[some]))

    def seen(self) -> csr_array:
        """Return the users' rows of `Past.seen`."""
        seen, rows = self.past.seen, self.rows
        if len(rows) != 1:
            return seen[rows]
        # SciPy takes a slice in half the time of a list.
        return seen if seen.shape[0] == 1 else seen[rows[0] : rows[0] + 1]

    def strengths(self) -> csr_array:
        """Return for each user the summed weights of the positives with each item."""
        return without_zeros(self.seen())

    def positives(self) -> csr_array:
        """Return the rows that `Feedback.positives` would have for these users."""
        return self.past.polarity.confidence(self.seen())

    def timeline(self, latest: int | None = None) -> Timeline:
        """Return the users' positives in order, or the `latest` of each. Only `sequential` models keep them."""
        assert self.past.timeline is not None
        return self.past.timeline.take(self.rows, latest)
