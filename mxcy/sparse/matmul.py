"""The `@` operator with a sparse operand. It follows SciPy, and so differs from `dot` in a few storage types."""

from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy._tape import is_tracked
from mxcy.base import CSR, DENSE, ROW_SPARSE
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.ops.matrix import Dot
from mxcy.sparse import creation


def matmul(lhs: Any, rhs: Any, transpose_lhs: bool = False) -> Any:
    """Return `lhs @ rhs`. One is a sparse NDArray, and the other may also be NumPy's or SciPy's.

    A NumPy operand gives a NumPy result.
    """
    if isinstance(lhs, NDArray) and isinstance(rhs, NDArray):
        return _product(lhs, rhs, transpose_lhs, None)
    ctx = (lhs if isinstance(lhs, NDArray) else rhs).context
    operands = [
        each if isinstance(each, NDArray) or creation.is_scipy(each) else np.asarray(each) for each in (lhs, rhs)
    ]
    if any(np.dtype(each.dtype).kind == "O" for each in operands):
        return NotImplemented
    dtype = np.result_type(*(each.dtype for each in operands))
    lhs, rhs = (_as_array(each, ctx, dtype) for each in operands)
    if any(isinstance(each, np.ndarray) for each in operands):
        return _product(lhs, rhs, transpose_lhs, DENSE).asnumpy()
    return _product(lhs, rhs, transpose_lhs, None)


def _as_array(operand: Any, ctx: Context, dtype: np.dtype) -> NDArray:
    if isinstance(operand, np.ndarray):
        return from_numpy(operand.astype(dtype, copy=False), ctx)
    return operand.astype(dtype, copy=False) if isinstance(operand, NDArray) else creation.array(operand, ctx, dtype)


def _product(lhs: Any, rhs: Any, transpose_lhs: bool, stype: str | None) -> Any:
    if not {lhs.ndim, rhs.ndim} <= {1, 2} or lhs.shape[0 if transpose_lhs else -1] != rhs.shape[0]:
        raise ValueError(f"The shapes {lhs.shape[:: -1 if transpose_lhs else 1]} and {rhs.shape} cannot be multiplied.")
    if lhs.stype == ROW_SPARSE and lhs.ndim == 2:
        lhs = lhs.tocsr()
    if lhs.stype != CSR and rhs.stype == ROW_SPARSE and rhs.ndim == 2:
        rhs = rhs.tocsr()
    if rhs.stype == CSR:
        stype = CSR if lhs.stype == CSR else DENSE
    elif lhs.stype == CSR and (source := lhs._transpose_of) is not None:
        if is_tracked(lhs):
            stype = stype or ROW_SPARSE
        else:
            lhs, transpose_lhs = source, not transpose_lhs
    return Dot(transpose_lhs, False, stype)(lhs, rhs)
