"""The scores of all items for a batch of queries, in the three forms that models give them."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

import mxcy as mx
from mxcy.ndarray import NDArray
from mxcy.recommend.data.arrays import to_ndarray
from mxcy.recommend.serving._ranking import select
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.index import Index
from mxcy.recommend.serving.rules import Mask

# A batch of queries has about this many dense scores.
SCORES_IN_A_BATCH, ITEMS_IN_A_TILE = 1 << 22, 1 << 14
# The codes of the best items of each query, which are -1 where too few are allowed, and their scores.
Best = tuple[np.ndarray, np.ndarray]


class Scores(ABC):
    @abstractmethod
    def best(self, k: int, mask: Mask) -> Best:
        """Return at most `k` items for each query."""

    @abstractmethod
    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the score of each pair of a query's row and an item's code."""


class DenseScores(Scores):
    """A matrix on the host. Of two equal scores, the item with the lower of `ties` wins."""

    def __init__(self, matrix: np.ndarray, ties: np.ndarray | None = None) -> None:
        self.matrix, self.ties = np.ascontiguousarray(matrix, np.float32), ties

    def best(self, k: int, mask: Mask) -> Best:
        return select(self.matrix, k, mask, self.ties)

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return self.matrix[rows, codes]


class ProductScores(Scores):
    """Those of `queries` in a catalogue, plus each query's offset. They are never all computed."""

    def __init__(self, queries: np.ndarray, catalogue: Catalogue | Index, offsets: np.ndarray | None = None) -> None:
        self.queries, self.catalogue, self.offsets = np.ascontiguousarray(queries, np.float32), catalogue, offsets

    def best(self, k: int, mask: Mask) -> Best:
        codes, scores = self.catalogue.best(self.queries, k, mask)
        if self.offsets is not None:
            scores += self.offsets[:, None]
        return codes, scores

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        scores = self.catalogue.scores_at(self.queries, rows, codes)
        return scores if self.offsets is None else scores + self.offsets[rows]


class ShiftedScores(Scores):
    """Other scores times a positive `scale`, plus a `shift`."""

    def __init__(self, scores: Scores, scale: float, shift: float) -> None:
        self._scores, self._scale, self._shift = scores, scale, shift

    def best(self, k: int, mask: Mask) -> Best:
        codes, scores = self._scores.best(k, mask)
        return codes, scores * self._scale + self._shift

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return self._scores.at(rows, codes) * self._scale + self._shift


class TiledScores(Scores):
    """A new NDArray for each range of the items: on a GPU, or where their vectors must not all be held at once."""

    def __init__(self, score: Callable[[np.ndarray], NDArray], items: int) -> None:
        self._score = score
        self._tiles = [range(first, min(first + ITEMS_IN_A_TILE, items)) for first in range(0, items, ITEMS_IN_A_TILE)]

    def best(self, k: int, mask: Mask) -> Best:
        pairs = mask.seen_pairs()
        parts = [self._best_of(tile, k, mask, *pairs) for tile in self._tiles]
        scores, codes = (np.hstack([each.asnumpy() for each in side]) for side in zip(*parts))
        kept = np.argsort(-scores, kind="stable")[:, :k]
        scores, codes = np.take_along_axis(scores, kept, 1), np.take_along_axis(codes, kept, 1)
        return np.where(scores > -np.inf, codes, np.int32(-1)), scores.astype(np.float32, copy=False)

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(codes, return_inverse=True)
        tiles = np.split(distinct.astype(np.int32), range(ITEMS_IN_A_TILE, len(distinct), ITEMS_IN_A_TILE))
        return np.hstack([self._score(tile).asnumpy() for tile in tiles])[rows, places]

    def _best_of(self, tile: range, k: int, mask: Mask, rows: np.ndarray, seen: np.ndarray) -> tuple[NDArray, NDArray]:
        scores = self._score(np.arange(tile.start, tile.stop, dtype=np.int32))
        if mask.allowed is not None:
            offsets = np.where(mask.allowed[None, tile.start : tile.stop], np.float32(0), -np.inf)
            scores = mx.nd.broadcast_add(scores, to_ndarray(offsets, scores.context))
        inside = (seen >= tile.start) & (seen < tile.stop)
        flat, scores = (
            scores.reshape(-1),
            mx.nd.full(scores.shape, -np.inf, scores.context) if mask.only_seen else scores,
        )
        if inside.any():
            places = to_ndarray(rows[inside].astype(np.int64) * len(tile) + (seen[inside] - tile.start), scores.context)
            scores.reshape(-1)[places] = flat.take(places) if mask.only_seen else -np.inf
        best, positions = mx.nd.topk(scores, k=min(k, len(tile)), ret_typ="both", dtype="int32")
        return best, positions + tile.start


def batch_rows(items: int) -> int:
    """Return how many queries make a batch."""
    return max(SCORES_IN_A_BATCH // items, 16)
