"""A linear autoencoder in closed form."""

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.matrices import dense_product, ranked_matrix
from mxcy.recommend.messages import InputError, log
from mxcy.recommend.models.item_to_item import ItemToItem
from mxcy.recommend.models.options import option
from mxcy.recommend.serving._ranking import select
from mxcy.recommend.serving.rules import Mask

ROWS_AT_ONCE = 512


class EASE(ItemToItem, name="ease"):
    """Predicts each item from the others by ridge regression (Steck, 2019).

    It inverts a matrix of items by items, so only the `max_items` most popular take part, and the others rank by their
    popularity. Each keeps its `neighbors` weights of the largest magnitude.
    """

    regularization: float | None = option(
        None, 0.0, search=(3.0, 12.0, 50.0, 200.0, 800.0, 3200.0, 12800.0), start=200.0, help="the L2 penalty"
    )
    neighbors: int = option(1000, 1, 2**16, help="how many weights each item keeps")
    max_items: int = option(16384, 1, 2**16, help="how many of the most popular items get weights")

    def similarities(self, feedback: Feedback) -> csr_array:
        """Return the weights of the regressions."""
        items = np.sort(np.argsort(-feedback.popularity, kind="stable")[: self.max_items]).astype(np.int32)
        if len(items) < feedback.shape[1] and not self.history[-1].validation:
            log.info(f"ease takes the {len(items):,} most popular of {feedback.shape[1]:,} items. See max_items.")
        positives = feedback.positives[:, items]
        gram = dense_product(positives.T.tocsr(), positives)
        gram[np.diag_indices_from(gram)] += self.setting["regularization"]
        inverse, count = _inverse(gram), min(self.neighbors, len(items))
        columns, values = np.full((feedback.shape[1], count), -1, np.int32), np.zeros((feedback.shape[1], count), "f")
        for start in range(0, len(items), ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(items)), dtype=np.int32)
            # LAPACK has written one triangle.
            weights = np.where(np.arange(len(items)) <= rows[:, None], inverse[rows], inverse[:, rows].T)
            weights /= -inverse.diagonal()
            weights[rows - start, rows] = 0
            kept, _ = select(np.abs(weights), count, Mask(rows))
            columns[items[rows]], values[items[rows]] = items[kept], np.take_along_axis(weights, kept, 1)
        return ranked_matrix(columns, values, feedback.shape[1])


def _inverse(gram: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix in its own memory. Only the lower triangle of the result is set."""
    from scipy.linalg import lapack

    factor, fault = lapack.spotrf(gram.T, overwrite_a=True, clean=False)
    if fault:
        raise InputError("The Gram matrix of the items is singular. Raise regularization.")
    return lapack.spotri(factor, overwrite_c=True)[0].T
