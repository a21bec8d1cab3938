"""Choosing the grid of an activation from the values that it takes on sample data."""

import math

import numpy as np

from mxcy.ops.int8 import LARGEST_CODE

_BINS = 4096
# The divergence can favour a tight grid that cuts off much, if the values are few and discrete, as pixels are.
_MOST_CLIPPED = 0.01


class Observed:
    """The range of all values so far, and a histogram of their magnitudes. Zero is on every grid, and is left out."""

    def __init__(self, name: str) -> None:
        self.name, self.low, self.high = name, 0.0, 0.0
        self._counts, self._top = np.zeros(_BINS, np.int64), 0.0

    def add(self, values: np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise ValueError(f"{self.name} is not finite on the calibration data.")
        self.low, self.high = float(values.min(initial=self.low)), float(values.max(initial=self.high))
        self._top = self._top or self._extent
        while self._top < self._extent:
            self._counts, self._top = np.pad(self._counts.reshape(-1, 2).sum(1), (0, _BINS // 2)), 2 * self._top
        if self._top:
            self._counts += np.histogram(np.abs(values[values != 0]), _BINS, (0, self._top))[0]

    @property
    def _extent(self) -> float:
        return max(-self.low, self.high)

    def grid(self, by_entropy: bool) -> np.ndarray:
        """Return the step and the code of zero: for the whole range, or for the part that loses the least."""
        limit = self._threshold() if by_entropy and self._top else math.inf
        low, high = max(self.low, -limit), min(self.high, limit)
        step = max((high - low) / LARGEST_CODE, 1e-30) if high > low else 1
        return np.array([step, round(-low / step)], np.float32)

    def _threshold(self) -> float:
        levels = round(LARGEST_CODE * self._extent / (self.high - self.low))
        used = int(np.flatnonzero(self._counts)[-1]) + 1
        least = np.searchsorted(self._counts.cumsum(), (1 - _MOST_CLIPPED) * self._counts.sum()) + 1
        candidates = range(used, max(levels, least) - 1, -8)
        return (
            min(candidates, key=lambda kept: _divergence(self._counts, kept, levels), default=used) / _BINS * self._top
        )


def _divergence(counts: np.ndarray, kept: int, levels: int) -> float:
    """Return the Kullback-Leibler divergence of `levels` codes over the first `kept` bins from the clipped values."""
    clipped = counts[:kept].astype(np.float64)
    clipped[-1] += counts[kept:].sum()
    filled, level = clipped > 0, np.arange(kept) * levels // kept
    coded = (np.bincount(level, counts[:kept]) / np.maximum(1, np.bincount(level, filled)))[level][filled]
    truth, coded = clipped[filled] / clipped.sum(), np.maximum(coded / coded.sum(), 1e-12)
    return float(np.sum(truth * np.log(truth / coded)))
