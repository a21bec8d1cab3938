"""Item-based nearest neighbours."""

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.matrices import strongest_products, totals, with_values
from mxcy.recommend.models.item_to_item import ItemToItem
from mxcy.recommend.models.options import option

BM25_K1, BM25_B = 1.2, 0.75
RP3_BETA = 0.3
WEIGHTINGS = "cosine", "bm25", "rp3beta"


class ItemKNN(ItemToItem, name="item-knn"):
    """Each item of a history adds its similarity to its nearest `neighbors`: the items with the same users.

    "cosine" compares the items' columns, "bm25" does that with less weight for users who have many items, and "rp3beta"
    is the chance of a walk from item to user to item, lowered for popular targets (Paudel et al., 2017). `shrink` is
    added to the denominator, which lowers the similarities that rest on few users.
    """

    weighting: str | None = option(None, choices=WEIGHTINGS, search=WEIGHTINGS, start="bm25", help="the similarity")
    neighbors: int | None = option(
        None, 1, 2**16, search=(20, 50, 100, 250, 600), start=100, help="how many neighbours each item keeps"
    )
    shrink: float | None = option(
        None, 0.0, search=(0.0, 10.0, 50.0, 250.0), start=10.0, help="lowers similarities that rest on few users"
    )

    def similarities(self, feedback: Feedback) -> csr_array:
        """Return the strongest similarities of each item."""
        left = right = positives = feedback.positives
        counts, lengths = np.maximum(feedback.popularity, 1e-12), np.maximum(positives.sum(axis=1), 1e-12)
        if (weighting := self.setting["weighting"]) == "bm25":
            left = right = with_values(positives, _bm25(positives, counts))
        if weighting == "rp3beta":
            right = with_values(positives, positives.data / np.repeat(lengths, np.diff(positives.indptr)))
            scales = counts, counts**RP3_BETA
        else:
            norms = np.sqrt(totals(left.indices, len(counts), lambda run: np.square(left.data[run]))) + 1e-12
            scales = norms, norms
        return strongest_products(left.T.tocsr(), right, self.setting["neighbors"], scales, self.setting["shrink"])


def _bm25(positives: csr_array, counts: np.ndarray) -> np.ndarray:
    """Return the weight of each pair, where an item is a document and its users are the terms, with the mean 1."""
    lengths = np.diff(positives.indptr)
    weights = (BM25_K1 * (1 - BM25_B + BM25_B * counts / counts.mean()))[positives.indices]
    weights += positives.data
    np.divide(positives.data, weights, out=weights)
    weights *= np.repeat(np.log1p((len(counts) - lengths + 0.5) / (lengths + 0.5), dtype=np.float32), lengths)
    weights /= weights.mean()
    return weights
