"""Two stages in one ranking: several signals name candidates, and a small network reranks them."""

from collections.abc import Mapping, Sequence

import numpy as np

from mxcy.recommend.data.reranker import rerank
from mxcy.recommend.serving._blend import describe, fuse
from mxcy.recommend.serving._ranking import narrowed, select
from mxcy.recommend.serving.rules import Mask
from mxcy.recommend.serving.scores import Best, Scores

# Each signal names this many items. Those that stand highest in all the lists together are the candidates.
NAMED, CANDIDATES = 100, 200
# It is asked for this many more, so that rules that drop only a few need no second search.
SPARE = 20
# A signal gives each candidate a score relative to the user's best, a rank, and the score itself.
FEATURES_OF_A_SIGNAL = 3


class BlendedScores(Scores):
    """An item's score depends on the user and the item alone, and not on which other items a request allows.

    It is described by each of the `signals`, measured against the best items under the `usual` mask, and by its row
    of `about_items` and the user's of `about_users`. Where signals tie, the lower of `ties` is a candidate first.
    """

    def __init__(
        self,
        signals: Sequence[Scores],
        usual: Mask,
        about_users: np.ndarray,
        about_items: np.ndarray,
        ties: np.ndarray,
        reranker: Mapping[str, np.ndarray],
    ) -> None:
        self._signals, self._usual, self._ties, self._reranker = signals, usual, ties, reranker
        self._about_users, self._about_items = about_users, about_items
        self._lists = [signal.best(NAMED + SPARE, usual) for signal in signals]

    def best(self, k: int, mask: Mask) -> Best:
        codes = self.candidates(max(k, CANDIDATES), mask)
        scores = np.where(codes < 0, -np.inf, rerank(self._reranker, self.features_of_lists(codes)))
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(codes, order, 1), np.take_along_axis(scores, order, 1).astype(np.float32)

    def at(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return rerank(self._reranker, self._features(rows.astype(np.int32), codes.astype(np.int32)))

    def candidates(self, count: int, mask: Mask) -> np.ndarray:
        """Return each query's candidates, by reciprocal rank fusion (Cormack et al., 2009)."""
        fused = np.zeros((len(mask.rows), len(self._ties)), np.float32)
        for signal, usual in zip(self._signals, self._lists):
            codes, scores = self._named(signal, usual, count * NAMED // CANDIDATES, mask)
            fuse(fused, np.ascontiguousarray(codes), np.ascontiguousarray(scores))
        return select(fused, count, mask, self._ties)[0]

    def features_of_lists(self, codes: np.ndarray) -> np.ndarray:
        """Return the features of a matrix of candidates."""
        rows = np.repeat(np.arange(len(codes), dtype=np.int32), codes.shape[1])
        return self._features(rows, np.maximum(codes, 0).ravel()).reshape(*codes.shape, -1)

    def _named(self, signal: Scores, usual: Best, count: int, mask: Mask) -> Best:
        if self._usual.seen is None or (mask.seen is self._usual.seen and not mask.only_seen):
            codes, scores = map(np.ascontiguousarray, usual)
            codes, scores = narrowed(codes, scores, count, mask, len(self._ties))
            if codes[:, -1].min() >= 0:
                return codes, scores
        return signal.best(count, mask)

    def _features(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        first, others = FEATURES_OF_A_SIGNAL * len(self._signals), self._about_items.shape[1]
        features = np.empty((len(rows), first + others + self._about_users.shape[1]), np.float32)
        for at, (signal, (_, best)) in enumerate(zip(self._signals, self._lists)):
            scores = np.ascontiguousarray(signal.at(rows, codes), np.float32)
            describe(features[:, FEATURES_OF_A_SIGNAL * at :], scores, rows, np.ascontiguousarray(best[:, :NAMED]))
        features[:, first : first + others], features[:, first + others :] = (
            self._about_items[codes],
            self._about_users[rows],
        )
        return features
