"""How a column of numbers is spread, which decides its features."""

import dataclasses

import numpy as np

from mxcy.recommend.data._tokens import Feature

FREQUENT = 10


@dataclasses.dataclass
class Scale:
    """How a column of numbers is spread. `counts` have a long tail. With `exact`, each number is also a category."""

    percentiles: list[float]
    counts: bool
    exact: bool

    def __post_init__(self) -> None:
        values = np.array(self.percentiles)
        are_ordered = values.shape == (99,) and values.dtype.kind in "if" and (values[:-1] <= values[1:]).all()
        if not (are_ordered and isinstance(self.counts, bool) and isinstance(self.exact, bool)):
            raise ValueError("the spread of a column of numbers makes no sense")

    @classmethod
    def fitted(cls, name: str, cells: np.ndarray, labels: np.ndarray) -> "Scale":
        values, labels = cells[~np.isnan(cells)], labels[~np.isnan(cells)]
        if not len(values):
            return cls([0.0] * 99, False, False)
        percentiles = np.percentile(values, np.arange(1, 100), method="lower")
        # Ages, years and times have no long tail.
        whole = bool((values == values.round()).all())
        counts = whole and bool(values.max() / 8 >= max(1, percentiles[49]))
        # An id may matter only together with another, which its own labels cannot show.
        distinct, sizes = np.unique(values, return_counts=True)
        repeats = _is_lumpy(distinct, sizes) if counts else 2 * len(distinct) <= len(values)
        like_id = whole and (name.endswith("id") or repeats)
        exact = like_id or _acts_as_id(values, np.searchsorted(percentiles[9::10], values), labels)
        return cls(percentiles.tolist(), counts, exact)

    @property
    def features(self) -> list[Feature]:
        """Those that have an id, beside the rank."""
        return [Feature.OCTAVE if self.counts else Feature.DECILE] + [Feature.EXACT] * self.exact


def _is_lumpy(distinct: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether most frequent numbers are far more frequent than a number next to them, as ids are and counts are not."""
    lower = np.where(np.diff(distinct) == 1, np.minimum(sizes[:-1], sizes[1:]), 0)
    stands_out = (sizes > 4 * np.minimum(np.append(0, lower), np.append(lower, 0)))[sizes >= FREQUENT]
    return len(stands_out) >= FREQUENT and bool(stands_out.mean() > 0.5)


def _acts_as_id(values: np.ndarray, buckets: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows with the same number agree on the label more than their decile explains, by five sigma."""
    residuals = labels - (np.bincount(buckets, labels) / np.maximum(1, np.bincount(buckets)))[buckets]
    return agreement(np.unique(values, return_inverse=True)[1], residuals) > 5


def agreement(groups: np.ndarray, residuals: np.ndarray) -> float:
    """Return by how many standard errors the residuals of rows in one group are more alike than by chance."""
    squared = residuals * residuals
    sizes, sums, squares, fourths = (np.bincount(groups, each) for each in (None, residuals, squared, squared**2))
    # Sums over pairs of rows in a group, which have the mean 0 if the group says nothing.
    alike, variance = ((sums**2 - squares) / sizes).sum(), 2 * ((squares**2 - fourths) / sizes**2).sum()
    return float(alike / np.sqrt(max(variance, 1e-9)))
