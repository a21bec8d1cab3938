"""The best items for many queries, computed in tiles so that memory does not grow with their product."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._arrays import to_ndarray
from mxcy.recommend._text import InputError

SCORES_IN_A_TILE = 1 << 20
ITEMS_IN_A_TILE = 1 << 14

# Returns the scores of some queries for a range of items, as a new array.
Scorer = Callable[[np.ndarray, slice], mx.nd.NDArray]


def checked_k(k: Any) -> int:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}.")
    return int(k)


def by_product(embed: Callable[[np.ndarray], Any], vectors: Any, bias: Any = None) -> Scorer:
    """Return the scorer that multiplies the queries' vectors with the items' `vectors`, and adds the items' `bias`."""

    def score(queries: np.ndarray, items: slice) -> Any:
        tile, offsets = vectors[items], None if bias is None else bias[items]
        return mx.nd.FullyConnected(embed(queries), tile, offsets, num_hidden=len(tile), no_bias=bias is None)

    return score


def top_k(
    score: Scorer, queries: np.ndarray, items: int, k: int, masked: Any = None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield some queries, the codes of their best `k` items, and those items' scores. Ties go to the lower code.

    The SciPy CSR array `masked` has in row q the items that query q must not get. If too few are left, codes are -1.
    """
    k, width = min(k, items), min(items, ITEMS_IN_A_TILE)
    height = max(1, SCORES_IN_A_TILE // max(width, k))
    for start in range(0, len(queries), height):
        some = queries[start : start + height]
        hidden = None if masked is None else masked[some].tocoo()
        tiles = [slice(first, min(first + width, items)) for first in range(0, items, width)]
        scores, codes = _best_of_tile(score(some, tiles[0]), tiles[0], k, hidden)
        for tile in tiles[1:]:
            more_scores, more_codes = _best_of_tile(score(some, tile), tile, k, hidden)
            scores, codes = np.hstack([scores, more_scores]), np.hstack([codes, more_codes])
            kept = np.argsort(-scores, kind="stable")[:, :k]
            scores, codes = np.take_along_axis(scores, kept, 1), np.take_along_axis(codes, kept, 1)
        yield some, np.where(scores == -np.inf, -1, codes), scores


def _best_of_tile(scores: Any, tile: slice, k: int, hidden: Any) -> tuple[np.ndarray, np.ndarray]:
    width = tile.stop - tile.start
    if hidden is not None and (inside := (hidden.col >= tile.start) & (hidden.col < tile.stop)).any():
        places = hidden.row[inside] * width + (hidden.col[inside] - tile.start)
        scores.reshape(-1)[to_ndarray(places, scores.context)] = -np.inf
    best, positions = mx.nd.topk(scores, k=min(k, width), ret_typ="both", dtype="int32")
    return best.asnumpy(), positions.asnumpy() + tile.start
