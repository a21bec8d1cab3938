"""Counts of which item follows which."""

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.matrices import dense_product, matrix_of, with_values
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.models.item_to_item import ItemToItem
from mxcy.recommend.models.options import option
from mxcy.recommend.serving.scores import Scores
from mxcy.recommend.threads import derived

# Only this many of a history's latest items vote.
VOTERS = 50
# Added to an item's count, so that one pair of rare items is not taken for a rule.
PRIOR_COUNT = 5


class Transitions(ItemToItem, name="transitions"):
    """Counts how often an item comes within `window` rows after another, by 1 over their distance.

    The latest item of a history votes with 1, and each earlier one `decay` times as much as the next. Pairs in the
    other order count `backward` times as much, and the counts are divided by the follower's popularity to the power of
    `damping`.
    """

    decay: float | None = option(
        None, 0.0, 1.0, search=(0.1, 0.3, 0.5, 0.7, 0.85, 0.97), start=0.7, help="how much each earlier item counts"
    )
    backward: float | None = option(
        None, 0.0, search=(0.0, 0.3, 0.6, 1.0), start=0.6, help="how much pairs in the other order count"
    )
    damping: float | None = option(
        None, 0.0, 1.0, search=(0.0, 0.15, 0.3, 0.5), start=0.15, help="how much popular items are lowered"
    )
    window: int = option(10, 1, 100, help="how far a context may be")

    sequential = True

    def similarities(self, feedback: Feedback) -> csr_array:
        """Return the weighted counts."""
        if (key := ("transitions", self.window)) not in feedback.derived:
            feedback.derived[key] = _followers(feedback.timeline, self.window, feedback.shape[1])
        forward, counts = feedback.derived[key], feedback.popularity + PRIOR_COUNT
        both = (forward + self.setting["backward"] * forward.T).tocsr()
        leaders = np.repeat(np.sqrt(counts), np.diff(both.indptr))
        return with_values(both, both.data / (leaders * counts[both.indices] ** self.setting["damping"]))

    def votes(self, histories: Histories) -> csr_array:
        """Return the latest items of each history, by their recency."""
        return _decayed(histories.timeline(VOTERS), self.setting["decay"], len(self.items))

    def signals(self, histories: Histories) -> list[Scores]:
        """Return the votes of the last item alone and with a fast and a slow decay, forwards and backwards."""
        timeline, items = histories.timeline(VOTERS), len(self.items)
        last, fast, slow = (_decayed(timeline, decay, items) for decay in (0.0, 0.6, 0.92))
        pairs = [(votes, self._similarities) for votes in (last, fast, slow)] + [(fast, self._transposed)]
        return [self.dense(dense_product(*pair)) for pair in pairs]

    @derived
    def _transposed(self) -> SparseRows:
        return SparseRows(csr_array(self.weights["similarities"].T))


def _followers(timeline: Timeline, window: int, items: int) -> csr_array:
    total, later, weights = csr_array((items, items), dtype=np.float32), timeline.recency, np.log2(1 + timeline.weights)
    for distance in range(1, window + 1):
        rows = np.flatnonzero(later >= distance)
        pairs = timeline.items[rows], timeline.items[rows + distance]
        total += matrix_of(*pairs, weights[rows + distance] / distance, (items, items))
    return total


def _decayed(timeline: Timeline, decay: float, items: int) -> csr_array:
    values = (np.log2(1 + timeline.weights) * decay**timeline.recency).astype(np.float32)
    kept = timeline._replace(weights=values).where(values > 1e-3 * np.log2(1 + timeline.weights))
    return csr_array((kept.weights, kept.items, kept.indptr), (len(kept.indptr) - 1, items))
