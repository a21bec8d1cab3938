"""Histories as matrices of a few widths, so that little is padding and few shapes are compiled."""

from collections.abc import Iterator

import numpy as np

from mxcy.recommend.data.timeline import Timeline


def widths_for(lengths: np.ndarray, longest: int) -> np.ndarray:
    """Return for each length the next of 1, 2, 3, 4, 6, 8, 12, 16 and so on, or else `longest`."""
    powers = 1 << np.frexp(np.maximum(lengths, 1) - 1)[1]
    return np.minimum(np.where(4 * lengths <= 3 * powers, np.maximum(3 * powers // 4, 1), powers), longest)


def padded(firsts: np.ndarray, lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of runs of rows, each filled up with its first, and which of them are real."""
    is_real = np.arange(width) < lengths[:, None]
    return firsts[:, None] + np.arange(width) * is_real, is_real


def training_windows(
    timeline: Timeline, longest: int, tokens: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield what `padded` does for batches of about `tokens` rows that another row follows. Each comes once.

    A history with more than `longest` such rows is cut at other places in each epoch.
    """
    steps = np.maximum(np.diff(timeline.indptr) - 1, 0)
    shifts = np.where(steps > longest, rng.integers(longest, size=len(steps)), 0)
    counts = -(-(steps + shifts) // longest)
    users = np.repeat(np.arange(len(steps)), counts)
    begins = (np.arange(len(users)) - np.repeat(counts.cumsum() - counts, counts)) * longest - shifts[users]
    lengths = np.minimum(begins + longest, steps[users]) - np.maximum(begins, 0)
    firsts, widths, batches = timeline.indptr[users] + np.maximum(begins, 0), widths_for(lengths, longest), []
    for width in np.unique(widths).tolist():
        own = rng.permutation(np.flatnonzero(widths == width))
        rows = -(-len(own) // -(-len(own) * width // tokens))
        # Few heights make few shapes too.
        rows = int(widths_for(np.array(rows), 2**30))
        batches += [(own[start : start + rows], rows, width) for start in range(0, len(own), rows)]
    for at in rng.permutation(len(batches)).tolist():
        own, rows, width = batches[at]
        yield padded(np.resize(firsts[own], rows), np.pad(lengths[own], (0, rows - len(own))), width)
