"""Greedy matching, without sorting the scores."""

import math
from typing import Any

import numpy as np

from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.boxes import BipartiteMatching


def _pairs(scores: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that a greedy search pairs, the best pair first.

    It takes every score that is the best of both its row and its column, whatever it took before. A chain from a row to
    its best column, and on to that one's best row, ends at such a score, so each pair costs a few scans of a line.
    """
    open_scores = np.where(scores > threshold, scores, -np.inf)
    lines, partners = (open_scores, open_scores.T), np.full(len(scores), -1)
    shorter = int(scores.shape[1] < scores.shape[0])
    for start in range(scores.shape[shorter]):
        chain = [start]
        while chain:
            side = (shorter + len(chain) - 1) % 2
            line = lines[side][chain[-1]]
            if line[best := line.argmax()] == -np.inf:
                break
            if len(chain) == 1 or best != chain[-2]:
                chain.append(best)
                continue
            row, column = (chain.pop(), chain.pop())[:: -1 if side else 1]
            partners[row] = column
            open_scores[row] = open_scores[:, column] = -np.inf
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
