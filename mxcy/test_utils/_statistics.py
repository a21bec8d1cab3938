"""Checks of random generators, which are functions from a count to that many samples."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy.test_utils._comparing import values_of

__all__ = ["chi_square_check", "gen_buckets_probs_with_ppf", "mean_check", "var_check", "verify_generator"]

_Generator = Callable[[int], Any]


def gen_buckets_probs_with_ppf(ppf: Callable[[float], Any], nbuckets: int) -> tuple[list[Any], list[float]]:
    """Return equally likely intervals, and their probabilities, from a distribution's quantile function."""
    return list(itertools.pairwise(ppf(at / nbuckets) for at in range(nbuckets + 1))), [1 / nbuckets] * nbuckets


def mean_check(generator: _Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the samples' mean is within three standard errors of `mu`."""
    return bool(abs(values_of(generator(nsamples)).mean(dtype=float) - mu) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: _Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the samples' variance is within three standard errors of that of a normal distribution."""
    error = sigma**2 * math.sqrt(2 / (nsamples - 1))
    return bool(abs(values_of(generator(nsamples)).var(dtype=float, ddof=1) - sigma**2) < 3 * error)


def chi_square_check(
    generator: _Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return Pearson's p-value, and the observed and expected counts. A bucket is a value or [low, high)."""
    from scipy.special import chdtrc

    if len(buckets) != len(probs):
        raise ValueError(f"There are {len(buckets)} buckets and {len(probs)} probabilities.")
    samples = np.sort(values_of(generator(nsamples)).astype(float), axis=None)
    edges = np.asarray(buckets, float).reshape(len(buckets), -1)
    ends = samples.searchsorted(edges[:, -1], "right" if edges.shape[1] == 1 else "left")
    observed, expected = ends - samples.searchsorted(edges[:, 0]), nsamples * np.asarray(probs, float)
    statistic = ((observed - expected) ** 2 / np.maximum(expected, 1e-30)).sum()
    return float(chdtrc(max(1, len(buckets) - 1), statistic)), observed, np.rint(expected).astype(np.int64)


def verify_generator(
    generator: _Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Return the p-values of `nrepeat` `chi_square_check`s. Fail if under the share `success_rate` exceed `alpha`."""
    checks = [chi_square_check(generator, buckets, probs, nsamples) for _ in range(nrepeat)]
    values = [value for value, _, _ in checks]
    if sum(value > alpha for value in values) < success_rate * nrepeat:
        raise AssertionError(f"The p-values are {values}. The last counts were {checks[-1][1]}, not {checks[-1][2]}.")
    return values
