"""Judging rankings against what users went on to do, beside the simple rules that a model has to beat."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend import metrics
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import row_numbers
from mxcy.recommend.serving.rules import Filter
from mxcy.recommend.serving.scores import DenseScores, Scores, batch_rows

Scorer = Callable[[Histories], Scores]
Figures = dict[str, float]


class Truth(NamedTuple):
    """What the users of `histories` should get: their rows of `relevant`, of `counts` items with the unknown ones."""

    histories: Histories
    relevant: csr_array
    counts: np.ndarray
    filter: Filter

    def hits(self, some: slice, codes: np.ndarray) -> np.ndarray:
        """Return which of the items for some of the users are relevant."""
        relevant, items = self.relevant[self.histories.rows[some]].sorted_indices(), self.relevant.shape[1]
        keys = np.append(row_numbers(relevant.indptr).astype(np.int64) * items + relevant.indices, 2**62)
        ranked = np.arange(len(codes))[:, None] * items + codes
        return (keys[np.searchsorted(keys, ranked)] == ranked) & (codes >= 0)

    def figures(
        self, score: Scorer, ks: Sequence[int], popularity: np.ndarray | None = None
    ) -> tuple[Figures, Figures]:
        """Return the metrics at each k, and their standard errors. Coverage and novelty need `popularity`."""
        items, counts = self.relevant.shape[1], self.counts[self.histories.rows]
        parts: dict[str, list[np.ndarray]] = {}
        shown = {k: np.zeros(items + 1, bool) for k in ks}
        for start in range(0, len(counts), step := batch_rows(items)):
            histories = self.histories.take(some := slice(start, start + step))
            codes, _ = self.filter.best(score(histories).best, max(ks), self.filter.mask(histories))
            hits = self.hits(some, codes)
            for k in ks:
                # With fewer items than k, the ranks that stay empty are misses.
                width = min(k, max(items, int(counts[some].max())))
                own = metrics.of_each_user(
                    np.pad(hits[:, :k], ((0, 0), (0, max(width - hits.shape[1], 0)))), counts[some]
                )
                own["precision"] *= width / k
                if popularity is not None:
                    own["novelty"] = _novelty(codes[:, :k], popularity / self.relevant.shape[0])
                shown[k][codes[:, :k]] = True
                for name, each in own.items():
                    parts.setdefault(f"{name}@{k}", []).append(each)
        values = {name: np.concatenate(each) for name, each in parts.items()}
        figures = {name: float(each.mean()) for name, each in values.items()}
        if popularity is not None:
            figures |= {f"coverage@{k}": float(marks[:-1].mean()) for k, marks in shown.items()}
        return figures, {name: metrics.standard_error(each) for name, each in values.items()}


def by_counts(counts: np.ndarray) -> Scorer:
    """Return the rule that ranks the same items for everyone."""
    return lambda histories: DenseScores(np.broadcast_to(counts, (len(histories.rows), len(counts))))


def by_own_counts(ties: np.ndarray) -> Scorer:
    """Return the rule that ranks each user's own items, the most frequent first."""
    return lambda histories: DenseScores(histories.seen().toarray(), ties)


def _novelty(codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the mean self-information of each list in bits: how few of the users have met its items."""
    bits = -np.log2(np.clip(shares, shares[shares > 0].min(initial=1), 1))[codes]
    return (bits * (codes >= 0)).sum(axis=1) / np.maximum((codes >= 0).sum(axis=1), 1)
