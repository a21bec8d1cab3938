"""Interactions in a model's own codes: what it trains on, and what its rankings are checked against."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mxcy.recommend import metrics
from mxcy.recommend._top_k import Scorer, top_k

BITS_PER_PAIR = 64
FEWEST_BITS = 1 << 28
RANKING_METRICS = {
    "ndcg": metrics.ndcg,
    "recall": metrics.recall,
    "precision": metrics.precision,
    "map": metrics.mean_average_precision,
}


def matrix_of(users: np.ndarray, items: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Any:
    """Return a SciPy CSR array with the sum of each pair's values. A sum of zero stays stored."""
    from scipy.sparse import csr_array

    return csr_array((values.astype(np.float32, copy=False), (users, items)), shape)


def stored_matrix(state: dict[str, Any], name: str, shape: tuple[int, int]) -> Any:
    """Return the CSR array that `matrix_state` took apart. SciPy trusts its indices, so they are checked."""
    from scipy.sparse import csr_array

    data, indices, indptr = (state[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    if data.dtype != np.float32 or indices.dtype.kind != "i" or indptr.dtype.kind != "i":
        raise ValueError(f"the matrix {name!r} has the wrong data types")
    matrix = csr_array((data, indices, indptr), shape)
    if (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"the rows of the matrix {name!r} are out of order")
    matrix.check_format()
    return matrix


def matrix_state(name: str, matrix: Any) -> dict[str, np.ndarray]:
    return {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


@dataclass
class Pairs:
    """Rows of `users`, `items` and `values`. The CSR array `seen` has all pairs known so far, which include these."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    seen: Any
    # What a model has computed from the rows, and needs again in each epoch.
    derived: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.users)

    def only(self, rows: np.ndarray) -> "Pairs":
        """Return some rows, as if there were no others."""
        parts = self.users[rows], self.items[rows], self.values[rows]
        return Pairs(*parts, matrix_of(*parts, self.seen.shape))

    def _own_part(self, rank: int, ranks: int) -> "Pairs | None":
        """Return the rows that one rank trains on, unless a model has added something of its own that is about all.

        `seen` stays whole, since negatives depend on it.
        """
        if self.derived or type(self) is not Pairs:
            return None
        if (rank, ranks) not in self._parts:
            users, items, values = (each[rank::ranks].copy() for each in (self.users, self.items, self.values))
            self._parts[rank, ranks] = Pairs(users, items, values, self.seen)
        return self._parts[rank, ranks]

    @functools.cached_property
    def _parts(self) -> dict[tuple[int, int], "Pairs"]:
        return {}

    def batches(self, size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the row numbers, shuffled, in parts of `size`."""
        return np.split(rng.permutation(len(self)), range(size, len(self), size))

    def groups(self, size: int, group: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield `batches` that are filled up to a multiple of `group`, and weights that are 0 for the filling."""
        for rows in self.batches(size, rng):
            length = -(-len(rows) // group) * group
            yield np.resize(rows, length), (np.arange(length) < len(rows)).astype(np.float32)

    @functools.cached_property
    def popularity(self) -> np.ndarray:
        """How many users have seen each item."""
        return np.bincount(self.seen.indices, minlength=self.seen.shape[1])

    def has_seen(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Return whether each user has seen each item. In large data, about one unseen pair in 64 passes for seen."""
        places = self._places(users, items)
        return (self._bits.take(places >> 3) >> (places.astype(np.uint8) & 7) & 1).view(bool)

    def _places(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        # An odd stride spreads the users' rows over the bits when those are fewer than the pairs.
        return (users.astype(np.int64) * (self.seen.shape[1] | 1) + items) & (self._bit_count - 1)

    @functools.cached_property
    def _bit_count(self) -> int:
        # A bit for each pair, if that is little. Otherwise pairs share bits.
        wanted = min(self.seen.shape[0] * (self.seen.shape[1] | 1), max(BITS_PER_PAIR * self.seen.nnz, FEWEST_BITS))
        return max(8, 1 << (wanted - 1).bit_length())

    @functools.cached_property
    def _bits(self) -> np.ndarray:
        entries, bits = self.seen.tocoo(), np.zeros(self._bit_count // 8, np.uint8)
        places = self._places(entries.row, entries.col)
        np.bitwise_or.at(bits, places >> 3, np.uint8(1) << (places.astype(np.uint8) & 7))
        return bits


@dataclass
class Truth:
    """What `users` should be recommended: their rows of `relevant`, of `counts` items with the unknown ones."""

    users: np.ndarray
    relevant: Any
    counts: np.ndarray
    seen: Any

    def figures(self, score: Scorer, k: int) -> dict[str, float]:
        """Return the metrics of the first `k` unseen items."""
        items, sums = self.seen.shape[1], dict.fromkeys(RANKING_METRICS, 0.0)
        entries = self.relevant.tocoo()
        keys = np.append(entries.row.astype(np.int64) * items + entries.col, np.iinfo(np.int64).max)
        for users, codes, _ in top_k(score, self.users, items, k, self.seen):
            ranked = users[:, None].astype(np.int64) * items + codes
            hits = (keys[np.searchsorted(keys, ranked)] == ranked) & (codes >= 0)
            # With fewer items than k, the ranks that stay empty are misses.
            hits = np.pad(hits, ((0, 0), (0, min(k, max(items, self.counts[users].max())) - hits.shape[1])))
            for name, metric in RANKING_METRICS.items():
                share = hits.shape[1] / k if name == "precision" else 1
                sums[name] += share * metric(hits, self.counts[users]) * len(users)
        return {f"{name}@{k}": total / len(self.users) for name, total in sums.items()}
