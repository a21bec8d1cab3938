"""Interactions in a model's own codes: what it trains on. Whether a row is a positive is decided here."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.matrices import matrix_of, merged, row_numbers, totals, with_values
from mxcy.recommend.data.splits import Split
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError

BITS_PER_PAIR, FEWEST_BITS = 64, 1 << 28
# An epoch of an update replays this many earlier pairs for each new one, so that the new ones keep their proportion.
REPLAY, FEWEST_REPLAYED = 4, 1024


class Polarity(NamedTuple):
    """What a model's training data has settled for all later rows, histories and tests.

    A row is a positive if its rating is at least `min_rating`, or without that above 0. If no training row had such a
    rating, `all_positive` is true and ratings carry no sign. With `by_ratings`, a rating is the weight of a row that
    has no other, and `weighted` says whether rows had weights of either kind.
    """

    min_rating: float | None = None
    all_positive: bool = False
    by_ratings: bool = False
    weighted: bool = False

    @classmethod
    def of(cls, ratings: np.ndarray | None, min_rating: float | None) -> "Polarity":
        """Return the polarity of training rows, without weights."""
        if ratings is None and min_rating is not None:
            raise InputError("These rows have no ratings for min_rating to go by.")
        return cls(min_rating, min_rating is None and ratings is not None and not (ratings > 0).any())

    def strengths(self, ratings: np.ndarray | None, weights: np.ndarray | None, count: int) -> np.ndarray:
        """Return the weight of each positive, and 0 for each other row."""
        strengths = np.ones(count, np.float32) if weights is None else weights.astype(np.float32)
        if ratings is None or self.all_positive:
            return strengths
        if self.by_ratings and weights is None:
            strengths = np.maximum(ratings, 0, dtype=np.float32)
        return strengths * (ratings > 0 if self.min_rating is None else ratings >= self.min_rating)

    def confidence(self, seen: csr_array) -> csr_array:
        """Return the positives among summed strengths: 1 for each, or if rows are `weighted` `log2(1 + strength)`."""
        values = np.log2(1 + np.maximum(seen.data, 0)) if self.weighted else seen.data > 0
        return without_zeros(with_values(seen, values))


class Pairs(NamedTuple):
    """What an epoch trains on. `weights` is None if all rows weigh the same, and otherwise has the mean 1."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray | None
    weights: np.ndarray | None

    def take(self, rows: np.ndarray | slice) -> "Pairs":
        ratings, weights = (None if each is None else each[rows] for each in self[2:])
        return Pairs(self.users[rows], self.items[rows], ratings, weights)

    def shuffled(self, size: int, rng: np.random.Generator, group: int = 1) -> Iterator["Pairs"]:
        """Yield batches of `size`. They are filled up to a multiple of `group` with rows that weigh nothing."""
        rng.shuffle(order := np.arange(len(self.users), dtype=np.min_scalar_type(-len(self.users) - 1)))
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            batch = self.take(np.resize(rows, len(rows) + -len(rows) % group))
            if group > 1:
                real = (np.arange(len(batch.users)) < len(rows)).astype(np.float32)
                batch = batch._replace(weights=real if batch.weights is None else real * batch.weights)
            yield batch


@dataclasses.dataclass(eq=False)
class Feedback:
    """Rows of `users` and `items`, with the `strengths` that `polarity` gives them, in a matrix of `shape`.

    In an update these are the new rows, while `seen`, `positives` and `timeline` have the `earlier` ones too.
    """

    users: np.ndarray
    items: np.ndarray
    strengths: np.ndarray
    shape: tuple[int, int]
    polarity: Polarity = dataclasses.field(default_factory=Polarity)
    ratings: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    split_by: Split | None = None
    earlier: csr_array | None = None
    earlier_timeline: Timeline | None = None
    # Of several ranks, one trains on every n-th pair.
    share: slice | None = None

    def __len__(self) -> int:
        return len(self.users)

    def only(self, rows: np.ndarray) -> "Feedback":
        """Return some rows, as if there were no others."""
        names = "users", "items", "strengths", "ratings", "weights", "times"
        parts = {name: part[rows] for name in names if (part := getattr(self, name)) is not None}
        return dataclasses.replace(self, **parts)

    def own_part(self, rank: int, ranks: int) -> "Feedback":
        """Return what one rank trains on. The matrices stay whole, since negatives depend on them."""
        if (rank, ranks) not in self._parts:
            self._parts[rank, ranks] = part = dataclasses.replace(self, share=slice(rank, None, ranks))
            part.seen, part.positives = self.seen, self.positives
        return self._parts[rank, ranks]

    @functools.cached_property
    def derived(self) -> dict[object, Any]:
        """What a model has computed from these rows, and needs again in each epoch or trial."""
        return {}

    @functools.cached_property
    def _parts(self) -> dict[tuple[int, int], "Feedback"]:
        return {}

    @functools.cached_property
    def _own(self) -> csr_array:
        return matrix_of(self.users, self.items, self.strengths, self.shape)

    @functools.cached_property
    def seen(self) -> csr_array:
        """Every pair so far, with the sum of its rows' strengths. That is 0 for one that is no positive."""
        return self._own if self.earlier is None else merged(self.earlier, self._own)

    @functools.cached_property
    def positives(self) -> csr_array:
        """The confidence in every positive pair so far."""
        return self.polarity.confidence(self.seen)

    @functools.cached_property
    def popularity(self) -> np.ndarray:
        """The sum of each item's confidences: without weights, the number of its users."""
        return totals(self.positives.indices, self.shape[1], self.positives.data.__getitem__)

    @functools.cached_property
    def timeline(self) -> Timeline:
        """Every positive row so far."""
        kept = self.strengths > 0
        times = np.empty(0) if self.times is None else self.times[kept]
        own = Timeline.of(self.users[kept], self.items[kept], self.strengths[kept], times, self.shape[0])
        return own if self.earlier_timeline is None else self.earlier_timeline.followed_by(own)

    @property
    def repeats(self) -> float:
        """The share of the positive rows whose pair has come before."""
        return float(1 - np.count_nonzero(self._own.data) / (np.count_nonzero(self.strengths) or 1))

    def rated_rows(self) -> Pairs:
        """Return every row with its rating."""
        return self._shared(Pairs(self.users, self.items, self.ratings, self.weights))

    def positive_pairs(self, rng: np.random.Generator) -> Pairs:
        """Return each positive pair of these rows once, and in an update a sample of all the others."""
        everything = self.positives
        own = everything if self.earlier is None else self.polarity.confidence(self._own)
        pairs = [row_numbers(own.indptr), own.indices.astype(np.int32, copy=False), own.data]
        if self.earlier is not None:
            count = min(max(REPLAY * own.nnz, FEWEST_REPLAYED), everything.nnz - own.nnz)
            entries = rng.choice(everything.nnz, count, replace=False)
            replayed = everything.indptr.searchsorted(entries, "right") - 1, everything.indices[entries]
            pairs = [np.r_[a, b].astype(a.dtype) for a, b in zip(pairs, (*replayed, everything.data[entries]))]
        return self._shared(Pairs(pairs[0], pairs[1], None, pairs[2] if self.polarity.weighted else None))

    def _shared(self, pairs: Pairs) -> Pairs:
        if pairs.weights is not None:
            if not pairs.weights.any():
                raise InputError("Every row has the weight 0, so there is nothing to learn.")
            pairs = pairs._replace(weights=(pairs.weights / pairs.weights.mean()).astype(np.float32))
        return pairs if self.share is None else pairs.take(self.share)

    def is_positive(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return whether each pair is a positive. In large data, about one other pair in 64 passes for one."""
        places = self._places(users, items)
        return (self._bits.take(places >> 3) >> (places.astype(np.uint8) & 7) & 1).view(bool)

    def _places(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        # An odd stride spreads the users' rows over the bits when those are fewer than the pairs.
        return (users.astype(np.int64) * (self.shape[1] | 1) + items) & (self._bit_count - 1)

    @functools.cached_property
    def _bit_count(self) -> int:
        # A bit for each pair, if that is little. Otherwise pairs share bits.
        wanted = min(self.shape[0] * (self.shape[1] | 1), max(BITS_PER_PAIR * self.positives.nnz, FEWEST_BITS))
        return max(8, 1 << (wanted - 1).bit_length())

    @functools.cached_property
    def _bits(self) -> np.ndarray:
        bits = np.zeros(self._bit_count // 8, np.uint8)
        places = self._places(row_numbers(self.positives.indptr), self.positives.indices)
        np.bitwise_or.at(bits, places >> 3, np.uint8(1) << (places.astype(np.uint8) & 7))
        return bits


def without_zeros(matrix: csr_array) -> csr_array:
    """Return a matrix with no stored zeros, which is the same one if it has none."""
    if not matrix.data.all():
        (matrix := matrix.copy()).eliminate_zeros()
    return matrix
