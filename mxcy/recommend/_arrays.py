"""Moving data between NumPy and a model's context."""

from typing import Any

import numpy as np

import mxcy as mx


def to_ndarray(values: Any, ctx: mx.Context) -> Any:
    """Return a NumPy array, a SciPy matrix or an NDArray as an NDArray on `ctx`, in the same data type."""
    if isinstance(values, mx.nd.NDArray):
        return values.as_in_context(ctx)
    return mx.nd.array(values, ctx, values.dtype)


def viewed(array: mx.nd.NDArray) -> np.ndarray:
    """Return an array's values to be read at once, without a copy if they are dense and on the host."""
    return np.from_dlpack(array) if array.stype == "default" and array.context == mx.cpu() else array.asnumpy()
