"""Seeding, and the distributions that NumPy lacks or spells otherwise."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy import random as _generators
from mxcy.context import Context, current_context
from mxcy.numpy import random as _numpy
from mxcy.numpy._operands import (
    Array,
    ArrayLike,
    Lengths,
    as_real,
    context_of,
    converted,
    dtype_or_default,
    into,
    lengths_of,
)
from mxcy.numpy._shapes import shape
from mxcy.ops.binary import is_number

__all__ = ["bernoulli", "normal_n", "seed", "uniform_n"]

Size = Lengths | None
Kind = DTypeLike | None


def seed(seed: int, ctx: Context | str = "all") -> None:
    """Make the random operators that follow repeatable. See `mx.random.seed`."""
    _generators.seed(seed, ctx)


def bernoulli(
    prob: ArrayLike = None,
    logit: ArrayLike = None,
    size: Size = None,
    dtype: Kind = None,
    ctx: Context | None = None,
    out: Array | None = None,
) -> Array:
    """Draw 1 with the probability `prob`, or `sigmoid(logit)`, and else 0."""
    if (prob is None) == (logit is None):
        raise ValueError("bernoulli takes one of prob and logit.")
    if is_number(prob) and not 0 <= prob <= 1:
        raise ValueError(f"prob must be between 0 and 1, not {prob}.")
    with ctx or context_of((prob, logit, out)) or current_context() as ctx:
        chances = (as_real(prob) if logit is None else as_real(nd.sigmoid(as_real(logit)))).as_in_ctx(ctx)
    size = size if size is not None else (chances if out is None else out).shape
    drawn = _numpy.uniform(size=size, ctx=ctx) < chances
    if drawn.shape != lengths_of(size):
        raise ValueError(f"Probabilities of the shape {chances.shape} do not broadcast to size={size}.")
    return into(out, converted(drawn, dtype_or_default(dtype) if out is None else out.dtype))


def _batch(draw: Callable[..., Array], first: ArrayLike, second: ArrayLike, batch_shape: Size, *others: Any) -> Array:
    batch = () if batch_shape is None else lengths_of(batch_shape)
    return draw(first, second, batch + np.broadcast_shapes(shape(first), shape(second)), *others)


def uniform_n(
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    batch_shape: Size = None,
    dtype: Kind = None,
    ctx: Context | None = None,
) -> Array:
    """Like `np.random.uniform`, in `batch_shape` followed by the shape of the parameters."""
    return _batch(_numpy.uniform, low, high, batch_shape, dtype, ctx)


def normal_n(
    loc: ArrayLike = 0.0,
    scale: ArrayLike = 1.0,
    batch_shape: Size = None,
    dtype: Kind = None,
    ctx: Context | None = None,
) -> Array:
    """Like `np.random.normal`, in `batch_shape` followed by the shape of the parameters."""
    return _batch(_numpy.normal, loc, scale, batch_shape, dtype, ctx)
