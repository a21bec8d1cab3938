"""Greedy matching, in rounds that each settle many pairs."""

import math
from typing import Any

import numpy as np

from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.boxes import BipartiteMatching


def _pairs(scores: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that a greedy search pairs, the best pair first.

    It takes every score that is the best of both its row and its column, whatever it took before.
    """
    open_scores = np.where(scores > threshold, scores, -np.inf)
    rows, columns = np.arange(scores.shape[0]), np.arange(scores.shape[1])
    partners = np.full(len(rows), -1)
    while open_scores.size:
        choices, places = open_scores.argmax(1), np.arange(len(rows))
        has_choice = open_scores[places, choices] > -np.inf
        is_mutual = has_choice & (open_scores.argmax(0)[choices] == places)
        partners[rows[is_mutual]] = columns[choices[is_mutual]]
        waiting, free = has_choice & ~is_mutual, np.delete(np.arange(len(columns)), choices[is_mutual])
        rows, columns, open_scores = rows[waiting], columns[free], open_scores[waiting][:, free]
    paired = np.flatnonzero(partners >= 0)
    paired = paired[np.argsort(-scores[paired, partners[paired]], kind="stable")]
    return paired, partners[paired]


@numpy_kernel(BipartiteMatching)
def bipartite_matching(op: BipartiteMatching, data: np.ndarray) -> Any:
    *batch, height, width = data.shape
    count, sign = math.prod(batch), -1 if op.is_ascend else 1
    of_rows, of_columns = np.full((count, height), -1), np.full((count, width), -1)
    for at, scores in enumerate(data.reshape(count, height, width)):
        rows, columns = (
            each[: op.topk if op.topk > 0 else None] for each in _pairs(sign * scores, sign * op.threshold)
        )
        of_rows[at, rows], of_columns[at, columns] = columns, rows
    return of_rows.reshape(*batch, height), of_columns.reshape(*batch, width)
