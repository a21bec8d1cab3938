"""The second of two stages: the rows that describe candidates to a click model, and the scores that it gives them."""

from collections.abc import Callable, Sequence

import numpy as np

from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.serving.rules import Mask
from mxcy.recommend.serving.scores import Best, Scores

Columns = dict[str, np.ndarray]
# The click model gets this many pairs at a time.
PAIRS_AT_ONCE = 1 << 15


class Candidates:
    """The best `count` items of the `first` stage under the `usual` mask, which any item is measured against.

    So an item is described alike under all rules, and by a first stage that has been trained anew on more rows.
    """

    def __init__(self, first: Scores, count: int, usual: Mask) -> None:
        self.first, self.count = first, count
        self.codes, self._scores = first.best(count, usual)
        filled = self.codes >= 0
        sizes, own = np.maximum(filled.sum(axis=1), 1), np.where(filled, self._scores, 0).astype(float)
        self._means = own.sum(axis=1) / sizes
        self._spreads = np.sqrt((filled * (own - self._means[:, None]) ** 2).sum(axis=1) / sizes)

    def standing(self, rows: np.ndarray, codes: np.ndarray) -> Columns:
        """Return how many candidates beat each pair, and how far its score is above theirs."""
        scores, spreads = np.nan_to_num(self.first.at(rows, codes)), self._spreads[rows]
        # A first stage may round a score differently in a list and alone.
        ranks = (self._scores[rows] > (scores + 1e-3 * spreads)[:, None]).sum(axis=1)
        return {"rank": np.log1p(ranks), "score": np.clip((scores - self._means[rows]) / (spreads + 1e-12), -99, 99)}


class RerankedScores(Scores):
    """What `score` gives pairs of a query's row and an item's code. A ranking has only the first stage's best."""

    def __init__(self, candidates: Candidates, score: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self._candidates, self._score = candidates, score

    def best(self, k: int, mask: Mask) -> Best:
        codes, _ = self._candidates.first.best(max(k, self._candidates.count), mask)
        scores, filled = np.full(codes.shape, -np.inf, np.float32), codes >= 0
        scores[filled] = self.at(np.nonzero(filled)[0], codes[filled])
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(codes, order, 1), np.take_along_axis(scores, order, 1)

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        parts = (slice(start, start + PAIRS_AT_ONCE) for start in range(0, len(rows), PAIRS_AT_ONCE))
        return np.concatenate([np.empty(0, np.float32), *(self._score(rows[part], codes[part]) for part in parts)])


def feature_columns(features: FeatureMatrix) -> list[str]:
    """Return the columns that some features came from. Those that name none are in the column ""."""
    return sorted({_column_of(name) for name in features.names})


def feature_cells(features: FeatureMatrix, columns: Sequence[str]) -> list[np.ndarray]:
    """Return for each column the cell of each id, and then an empty one for a stranger. Cells name features by code."""
    owners, found = np.array(list(map(_column_of, features.names)), object), []
    for column in columns:
        codes = np.flatnonzero(owners == column)
        own = features.matrix[:, codes]
        words, bounds = np.array([f"f{code}" for code in codes], object)[own.indices].tolist(), own.indptr.tolist()
        found.append(np.array([*("|".join(words[a:b]) for a, b in zip(bounds, bounds[1:])), ""], object))  # noqa: RUF007
    return found


def _column_of(feature: str) -> str:
    return feature.partition("=")[0] if "=" in feature else ""
