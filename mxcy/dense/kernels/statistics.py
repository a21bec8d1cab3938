"""Running sums and histograms."""

from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.dense.kernels.adapters import computing_type, numpy_kernel
from mxcy.ops.statistics import CumSum, Histogram


@numpy_kernel(CumSum)
def cumsum(op: CumSum, data: np.ndarray) -> np.ndarray:
    """Only a GPU comes here."""
    dtype = computing_type(data.dtype if op.dtype is None else op.dtype)
    if op._backwards:
        return np.flip(np.cumsum(np.flip(data, op.axis), op.axis, dtype), op.axis)
    return np.cumsum(data, op.axis, dtype)


@numpy_kernel(Histogram)
def histogram(op: Histogram, data: np.ndarray, bins: Any = None) -> tuple[np.ndarray, np.ndarray]:
    if bins is None:
        return np.histogram(data.astype(np.float64), op.bin_cnt or 1, op.range)  # type: ignore[arg-type]
    if not (bins[1:] >= bins[:-1]).all():
        raise MXNetError("the edges of the bins must rise.")
    return np.histogram(data, bins)
