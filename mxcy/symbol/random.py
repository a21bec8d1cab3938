"""Symbols of random values. They are drawn anew each time that the graph runs."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.ndarray import random as _arrays
from mxcy.ndarray._sampling import Sampler
from mxcy.symbol import _internal

__all__ = list(_arrays.__all__)

_sampler = Sampler(_internal)
exponential = _sampler.exponential
gamma = _sampler.gamma
generalized_negative_binomial = _sampler.generalized_negative_binomial
negative_binomial = _sampler.negative_binomial
normal = _sampler.normal
poisson = _sampler.poisson
randint = _sampler.randint
randn = _sampler.randn
uniform = _sampler.uniform

shuffle = _internal._shuffle
exponential_like = _internal._random_exponential_like
gamma_like = _internal._random_gamma_like
generalized_negative_binomial_like = _internal._random_generalized_negative_binomial_like
negative_binomial_like = _internal._random_negative_binomial_like
normal_like = _internal._random_normal_like
poisson_like = _internal._random_poisson_like
uniform_like = _internal._random_uniform_like


def multinomial(
    data: Any,
    shape: int | Sequence[int] | None = None,
    get_prob: bool = False,
    dtype: DTypeLike = "int32",
    **kwargs: Any,
) -> Any:
    """Draw `shape` positions along the last axis of `data`, in proportion to its values. See `nd.random`."""
    return _sampler.multinomial(data, shape, get_prob, dtype=dtype, **kwargs)
