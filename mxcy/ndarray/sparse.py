"""Sparse arrays. The operators here are the same functions as in `nd`: each one picks its kernel by storage type."""

import operator
from collections.abc import Callable
from typing import Any

from mxcy.dense import NDArray
from mxcy.ndarray._generated import *  # noqa: F403
from mxcy.ndarray._generated_internal import _sparse_adagrad_update, _sparse_retain
from mxcy.ops import binary as _binary
from mxcy.sparse import BaseSparseNDArray as BaseSparseNDArray
from mxcy.sparse import CSRNDArray as CSRNDArray
from mxcy.sparse import RowSparseNDArray as RowSparseNDArray
from mxcy.sparse.creation import *  # noqa: F403

adagrad_update = _sparse_adagrad_update
retain = _sparse_retain


def _combine(function: _binary.Function, plain: Callable[[Any, Any], Any], lhs: Any, rhs: Any) -> Any:
    if isinstance(lhs, NDArray) and isinstance(rhs, NDArray) and lhs.shape == rhs.shape:
        return function.same_shape(lhs, rhs)
    return plain(lhs, rhs)


def add(lhs: Any, rhs: Any) -> Any:
    """Return `lhs + rhs`, for arrays or numbers. Arrays of one shape give what `elemwise_add` does."""
    return _combine(_binary.ADD, operator.add, lhs, rhs)


def subtract(lhs: Any, rhs: Any) -> Any:
    """Return `lhs - rhs`, for arrays or numbers. Arrays of one shape give what `elemwise_sub` does."""
    return _combine(_binary.SUBTRACT, operator.sub, lhs, rhs)


def multiply(lhs: Any, rhs: Any) -> Any:
    """Return `lhs * rhs`, for arrays or numbers. Arrays of one shape give what `elemwise_mul` does."""
    return _combine(_binary.MULTIPLY, operator.mul, lhs, rhs)


def divide(lhs: Any, rhs: Any) -> Any:
    """Return `lhs / rhs`, for arrays or numbers. Arrays of one shape give what `elemwise_div` does."""
    return _combine(_binary.DIVIDE, operator.truediv, lhs, rhs)
