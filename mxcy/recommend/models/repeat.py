"""What a user buys, plays or visits again."""

import numpy as np

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.closed_form import ClosedForm, Weights
from mxcy.recommend.models.options import option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.serving.scores import Scores


class Repeat(Recommender, ClosedForm, name="repeat"):
    """Scores a user's own items by their rows, which count less as they age. Ask it with `keep_seen=True`.

    A row counts half after the share `memory` of the time that a typical user's rows span. Without times, and for a
    stranger, age is counted in rows. Items that the user has not seen follow, by their popularity.
    """

    memory: float | None = option(
        None, 1e-6, search=(0.03, 0.08, 0.16, 0.33, 0.7, 2.0), start=0.33, help="a half-life, as a share of a history"
    )

    sequential = ranks_repeats = True

    def learn(self, examples: Feedback) -> Weights:
        """Return how many rows, and how much time, the history of a typical row spans."""
        timeline = examples.timeline
        lengths = np.diff(timeline.indptr)
        firsts, lasts, lengths = (
            timeline.indptr[:-1][lengths > 0],
            timeline.indptr[1:][lengths > 0] - 1,
            lengths[lengths > 0],
        )
        spans = timeline.times[lasts] - timeline.times[firsts] if len(timeline.times) else lengths
        return {"spans": np.array([np.average(each, weights=lengths) for each in (lengths, spans)], np.float32)}

    def shapes(self) -> dict[str, tuple[int | None, ...]]:
        """Return that of the two spans."""
        return {"spans": (2,)}

    def scores(self, histories: Histories) -> Scores:
        """Return the decayed counts, and for the other items a number below 0 that grows with their popularity."""
        timeline = histories.timeline()
        sums = self._sums(timeline, timeline.weights * np.exp2(-self._ages(timeline) / self.setting["memory"]))
        return self.dense(np.where(sums > 0, sums, -1 / (1 + self._counts)))

    def signals(self, histories: Histories) -> list[Scores]:
        """Return the counts at several half-lives, in time and in rows."""
        timeline = histories.timeline()
        ages, rows = self._ages(timeline), timeline.recency / self.weights["spans"][0]
        decays = [ages / 0.3, ages / 0.08, ages / 0.02, 0 * ages, rows / 0.2]
        return [self.dense(self._sums(timeline, timeline.weights * np.exp2(-each))) for each in decays]

    def likeness(self, codes: np.ndarray) -> Scores:
        """Refuse: counts say nothing of likeness."""
        raise InputError("repeat only counts a user's items, and knows nothing of their likeness. Use item-knn or als.")

    def _ages(self, timeline: Timeline) -> np.ndarray:
        """Return how long before its user's latest each row was, in typical histories."""
        rows, span = self.weights["spans"]
        if not (len(timeline.times) and span):
            return timeline.recency / rows
        return (timeline.times[np.arange(len(timeline.times)) + timeline.recency] - timeline.times) / span

    def _sums(self, timeline: Timeline, values: np.ndarray) -> np.ndarray:
        # However old, an own item goes before one that the user has not seen.
        sums = np.zeros((len(timeline.indptr) - 1, len(self.items)), np.float32)
        np.add.at(sums, (timeline.users, timeline.items), np.maximum(values, 1e-30).astype(np.float32))
        return sums
