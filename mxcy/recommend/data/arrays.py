"""Moving data between NumPy and a model's context."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy.ndarray import NDArray

VALUES_IN_A_PIECE = 1 << 20
# A network scores this many rows at a time.
PREDICTION_ROWS = 1 << 12


def to_ndarray(values: np.ndarray | csr_array | NDArray, ctx: mx.Context) -> NDArray:
    """Return a NumPy array, a SciPy matrix or an NDArray as an NDArray on `ctx`, in the same data type."""
    if isinstance(values, NDArray):
        return values.as_in_context(ctx)
    return mx.nd.array(values, ctx, values.dtype)


def viewed(array: NDArray) -> np.ndarray:
    """Return an array's values to be read at once, without a copy if they are dense and on the host."""
    return np.from_dlpack(array) if array.stype == "default" and array.context == mx.cpu() else array.asnumpy()


def pieces_of(parameter: mx.gluon.Parameter) -> Iterator[np.ndarray]:
    """Yield a parameter's values to be read at once: whole, or if they are on several ranks a few rows at a time."""
    if not parameter.is_sharded:
        yield viewed(parameter.data())
        return
    rows, step = parameter.shape[0], max(1, VALUES_IN_A_PIECE // math.prod(parameter.shape[1:]))
    for start in range(0, rows, step):
        ids = to_ndarray(np.arange(start, min(start + step, rows)), parameter.list_ctx()[0])
        yield cast(mx.nd.sparse.RowSparseNDArray, parameter.row_sparse_data(ids)).data.asnumpy()
