"""Making dense arrays."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import from_numpy
from mxcy._core.dispatch import invoke
from mxcy.context import Context, current_context
from mxcy.dense import NDArray
from mxcy.ops.elementwise import Ones, Zeros

__all__ = ["array", "ones", "zeros"]


def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Return an array with a copy of the given values."""
    return from_numpy(np.asarray(source_array, dtype or np.float32), ctx or current_context())


def zeros(shape: int | tuple[int, ...], ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Return an array of zeros."""
    return invoke(Zeros(shape, ctx, dtype), ())


def ones(shape: int | tuple[int, ...], ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Return an array of ones."""
    return invoke(Ones(shape, ctx, dtype), ())
