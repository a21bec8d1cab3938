"""The operators that MXNet keeps under `contrib`."""

import functools
import math

from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.ndarray._adamw import *  # noqa: F403
from mxcy.ndarray._control_flow import cond as cond
from mxcy.ndarray._control_flow import foreach as foreach
from mxcy.ndarray._control_flow import while_loop as while_loop
from mxcy.ndarray._generated_contrib import *  # noqa: F403
from mxcy.ndarray._zipfian import zipfian
from mxcy.ndarray.random import uniform


def rand_zipfian(
    true_classes: NDArray, num_sampled: int, range_max: int, ctx: Context | None = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Draw `num_sampled` classes below `range_max`, with replacement, where class 0 is the most frequent.

    Class c has the probability log((c + 2) / (c + 1)) / log(range_max + 1). Return the classes in int64, and in
    float64 how often each of `true_classes`, and each class that was drawn, is expected in such a sample.
    """
    ctx = ctx or true_classes.context
    return zipfian(true_classes.as_in_context(ctx), num_sampled, range_max, functools.partial(uniform, ctx=ctx))


def isnan(data: NDArray) -> NDArray:
    """Return 1 where a value is NaN, and 0 elsewhere."""
    return data != data


def isinf(data: NDArray) -> NDArray:
    """Return 1 where a value is infinite, and 0 elsewhere."""
    return abs(data) == math.inf


def isfinite(data: NDArray) -> NDArray:
    """Return 1 where a value is neither infinite nor NaN, and 0 elsewhere."""
    return abs(data) < math.inf
