"""Making sparse arrays."""

import sys
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import Spec, from_numpy, from_parts, spec_of
from mxcy._core.dispatch import is_recording
from mxcy._tape import Scope, is_tracked
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError, as_dtype, as_float32, changed_by_cast
from mxcy.context import Context, current_context
from mxcy.dense.array import NDArray, zeros_of
from mxcy.sparse.parts import Parts, from_coordinates

__all__ = ["array", "csr_matrix", "empty", "row_sparse_array", "zeros"]

ShapeLike = int | tuple[int, ...]


def csr_matrix(
    arg1: Any, shape: tuple[int, int] | None = None, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> Any:
    """Return a `CSRNDArray`.

    `arg1` is `(data, indices, indptr)`, `(data, (rows, columns))`, the shape `(m, n)` of a matrix of zeros, or a matrix
    of any kind. The data type is by default that of the values, or float32 if they have none.
    """
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(CSR, arg1, shape, ctx, dtype)
    if len(arg1) == 3:
        data, indices, indptr = _values(arg1[0], dtype), _indices(arg1[1], "indices"), _indices(arg1[2], "indptr")
        spec = _spec(CSR, shape or (indptr.size - 1, _extent(indices)), ctx, data.dtype)
        return Parts(data, indices, indptr).array(spec)
    if len(arg1) == 2 and len(arg1[1]) == 2:
        # As in MXNet, a list of values takes NumPy's data type in this form alone.
        data = _values(arg1[0] if isinstance(arg1[0], NDArray) else np.asarray(arg1[0]), dtype)
        rows, columns = _indices(arg1[1][0], "rows"), _indices(arg1[1][1], "columns")
        spec = _spec(CSR, shape or (_extent(rows), _extent(columns)), ctx, data.dtype)
        return from_coordinates(spec, data, rows, columns)
    raise ValueError("A tuple must be (data, indices, indptr), (data, (rows, columns)) or the shape (m, n).")


def row_sparse_array(
    arg1: Any, shape: tuple[int, ...] | None = None, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> Any:
    """Return a `RowSparseNDArray`.

    `arg1` is `(data, indices)`, the shape of an array of zeros, or an array of any kind. The data type is by default
    that of the values, or float32 if they have none.
    """
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(ROW_SPARSE, arg1, shape, ctx, dtype)
    if len(arg1) != 2:
        raise ValueError("A tuple must be (data, indices) or a shape.")
    data, indices = _values(arg1[0], dtype), _indices(arg1[1], "indices")
    spec = _spec(ROW_SPARSE, shape or (_extent(indices), *data.shape[1:]), ctx, data.dtype)
    return Parts(data.reshape(0, *spec.shape[1:]) if data.shape == (0,) else data, indices).array(spec)


def array(source_array: Any, ctx: Context | None = None, dtype: DTypeLike | None = None) -> Any:
    """Return a copy of a sparse array. A SciPy array or matrix, of any format, gives a `CSRNDArray`."""
    if is_scipy(source_array):
        return _from_scipy(source_array, ctx, dtype)
    if not isinstance(source_array, NDArray) or source_array.stype == DENSE:
        raise ValueError(
            f"Expected a sparse array, not a dense {type(source_array).__name__}. Use csr_matrix or row_sparse_array."
        )
    return _converted(source_array.stype, source_array, None, ctx, dtype)


def zeros(stype: str, shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> Any:
    """Return an array of the storage type `stype` that is zero everywhere."""
    return zeros_of(_spec(stype, shape, ctx, dtype))


def empty(stype: str, shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> Any:
    """Return an array of the storage type `stype` that stores nothing yet. It is the same as `zeros`."""
    return zeros(stype, shape, ctx, dtype)


def is_scipy(value: object) -> bool:
    """Whether `value` is one of SciPy's or CuPy's sparse arrays or matrices, of which there are none until imported."""
    return _is_sparse_of("scipy.sparse", value) or _is_sparse_of("cupyx.scipy.sparse", value)


def _is_sparse_of(module: str, value: object) -> bool:
    return module in sys.modules and sys.modules[module].issparse(value)


def _from_scipy(matrix: Any, ctx: Context | None, dtype: DTypeLike | None) -> Any:
    if _is_sparse_of("cupyx.scipy.sparse", matrix):
        matrix = matrix.get()  # Its parts are checked on the host, like any others.
    spec = _spec(CSR, matrix.shape, ctx, matrix.dtype if dtype is None else dtype)
    if matrix.format == "csr":
        # SciPy may keep spare room after the last entry.
        data, indices = matrix.data[: matrix.nnz], matrix.indices[: matrix.nnz]
        result = from_parts(spec, data, indices, matrix.indptr)
        return Parts(data, indices.astype(np.int64), matrix.indptr).canonical(spec) if result is None else result
    return _from_scipy(matrix.tocsr(), ctx, dtype)


def _converted(stype: str, source: Any, shape: Any, ctx: Context | None, dtype: DTypeLike | None) -> Any:
    if isinstance(source, tuple):
        source = zeros(stype, source, ctx, dtype)
    elif is_scipy(source):
        source = _from_scipy(source, ctx, dtype)
    elif not isinstance(source, NDArray):
        source = from_numpy(_values(source, dtype), ctx or current_context())
    if shape is not None and tuple(shape) != source.shape:
        raise ValueError(f"The shape {tuple(shape)} was asked for, and the source has {source.shape}.")
    with Scope(None if is_tracked(source) else False, None):
        result = source.tostype(stype).astype(source.dtype if dtype is None else dtype, copy=False)
        return result.as_in_context(ctx or current_context())


def _spec(stype: str, shape: Any, ctx: Context | None, dtype: DTypeLike | None) -> Spec:
    return spec_of(shape if np.iterable(shape) else (shape,), as_dtype(dtype), stype, ctx or current_context())


def _is_shape(parts: tuple[Any, ...]) -> bool:
    return all(isinstance(part, Integral) for part in parts)


def _values(source: Any, dtype: DTypeLike | None) -> np.ndarray:
    if isinstance(source, NDArray) and is_recording() and is_tracked(source):
        raise MXNetError(
            "No gradient flows back to the parts of a sparse array. Convert a whole array with tostype, "
            "or pass data.detach() if none is wanted."
        )
    dtype = getattr(source, "dtype", None) if dtype is None else dtype
    return as_float32(source) if dtype is None else np.asarray(source, as_dtype(dtype))


def _indices(source: Any, name: str) -> np.ndarray:
    given = np.asarray(source)
    if given.dtype.kind != "i" and (changed := given[changed_by_cast(given, np.int64)]).size:
        raise MXNetError(f"{name} must hold whole numbers below 2**63, and holds {changed[0]}.")
    return np.asarray(given, np.int64)


def _extent(indices: np.ndarray) -> int:
    if not indices.size:
        raise ValueError("With no entries, the shape does not follow from the indices. Give shape=.")
    return max(0, int(indices.max()) + 1)
