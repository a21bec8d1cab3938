"""How popular each item has been lately."""

from typing import NamedTuple

import numpy as np

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.matrices import totals
from mxcy.recommend.data.state import State

# Unless a half-life is given, it is the time in which a typical row's item gets this many rows, since fewer are noise.
# It stays within these shares of the time that the training rows span.
ROWS_IN_A_HALF_LIFE, HALF_LIFE_SHARES = 10, (1 / 32, 1 / 4)


class Trend(NamedTuple):
    """The `counts` of each item's positives as of `now`, where a row counts half as much after each `half_life`."""

    counts: np.ndarray
    now: float
    half_life: float

    @classmethod
    def of(cls, feedback: Feedback, half_life: float | None = None) -> "Trend | None":
        """Return the trend of some rows, if they have different times."""
        if feedback.times is None or not (span := float(np.ptp(feedback.times))):
            return None
        counts = totals(feedback.items, feedback.shape[1]).astype(np.float64)
        share = float(np.clip(ROWS_IN_A_HALF_LIFE * counts.sum() / np.square(counts).sum(), *HALF_LIFE_SHARES))
        start = cls(np.zeros(0, np.float32), float(feedback.times.max()), half_life or share * span)
        return start.updated(feedback)

    def updated(self, feedback: Feedback) -> "Trend":
        """Return the trend after more rows. Without times, those count as the latest."""
        times = np.full(len(feedback), self.now) if feedback.times is None else feedback.times
        now = max(self.now, float(times.max()))

        def weights(run: slice) -> np.ndarray:
            return np.log2(1 + feedback.strengths[run]) * np.exp2((times[run] - now) / self.half_life)

        counts = totals(feedback.items, feedback.shape[1], weights)
        counts[: len(self.counts)] += self.counts * np.float32(2 ** ((self.now - now) / self.half_life))
        return Trend(counts, now, self.half_life)

    def state(self, name: str) -> State:
        return {f"{name}_{part}": value for part, value in self._asdict().items()}

    @classmethod
    def stored(cls, state: State, name: str, items: int) -> "Trend | None":
        """Return what `state` gave to a file, if anything, or raise ValueError."""
        if f"{name}_counts" not in state:
            return None
        trend = cls(state[f"{name}_counts"], float(state[f"{name}_now"]), float(state[f"{name}_half_life"]))
        if (trend.counts.shape, trend.counts.dtype) != ((items,), np.float32) or not trend.half_life > 0:
            raise ValueError("its recent counts are not those of its items")
        return trend
