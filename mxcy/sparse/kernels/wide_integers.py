"""Sparse products of int64. The loops work in float64, so a sum that this could round is an error."""

from typing import Any

import numpy as np

from mxcy._core.kernel import PythonKernel
from mxcy.base import DENSE, MXNetError
from mxcy.ops.matrix import Dot

LARGEST_EXACT = 2**53


def _multiply(op: Dot, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    lhs, rhs = (array.astype(np.float64) for array in inputs)
    bounds = op(abs(lhs), abs(rhs))
    if (largest := (bounds if bounds.stype == DENSE else bounds.data).asnumpy().max(initial=0)) >= LARGEST_EXACT:
        raise MXNetError(
            f"dot: a sparse product of integers is exact only below 2**53, and a sum here may reach {largest:.3g}. "
            "Use dense arrays, or float64 if rounding will do."
        )
    outputs[0]._assign(op(lhs, rhs).astype(np.int64))


CHECKED_PRODUCT = PythonKernel(_multiply)
