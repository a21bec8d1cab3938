"""SciPy's sparse matrices: making them from rows, storing them, and multiplying them on all threads."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data import _products
from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.data.state import State

ROWS_AT_ONCE = 1 << 21


def matrix_of(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Return the matrix with the sum of each pair's values. A sum of zero stays stored."""
    return csr_array((values.astype(np.float32, copy=False), (rows, columns)), shape)


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """Return a matrix that shares another's pattern."""
    return csr_array((values.astype(np.float32, copy=False), matrix.indices, matrix.indptr), matrix.shape)


def row_numbers(indptr: np.ndarray) -> np.ndarray:
    """Return the row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def totals(codes: np.ndarray, count: int, values: Callable[[slice], np.ndarray] | None = None) -> np.ndarray:
    """Return for each of `count` codes the sum of its rows' `values`, or their number.

    It takes a run of rows at a time, since NumPy makes 64-bit copies of all that it counts.
    """
    runs = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(codes), ROWS_AT_ONCE))
    sums = (np.bincount(codes[run], values(run) if values else None, count) for run in runs)
    return sum(sums, np.zeros(count)).astype(np.float32)


def merged(old: csr_array, new: csr_array) -> csr_array:
    """Return the sum of a matrix and a later one, which may have more rows and columns. Zeros stay stored."""
    indptr = np.pad(old.indptr, (0, new.shape[0] - old.shape[0]), "edge")
    # SciPy drops the sums that are zero, and an imaginary part keeps them from being that.
    total = csr_array((old.data + np.complex64(1j), old.indices, indptr), new.shape) + csr_array(
        (new.data + np.complex64(1j), new.indices, new.indptr), new.shape
    )
    return with_values(total, np.ascontiguousarray(total.data.real))


def dense_product(left: csr_array, right: csr_array | SparseRows) -> np.ndarray:
    """Return `left @ right` as a dense array."""
    return _products.dense_product(SparseRows(left), right if isinstance(right, SparseRows) else SparseRows(right))


def strongest_products(
    left: csr_array, right: csr_array, count: int, scales: tuple[np.ndarray, np.ndarray], shrink: float = 0.0
) -> csr_array:
    """Return the `count` largest entries off the diagonal in each row of `left @ right`, without ever holding that.

    Entry (i, j) is first divided by `scales[0][i] * scales[1][j] + shrink`.
    """
    by_row, by_column = (np.ascontiguousarray(each, np.float32) for each in scales)
    count = min(count, right.shape[1])
    columns, values = _products.strongest(SparseRows(left), SparseRows(right), count, by_row, by_column, shrink)
    return ranked_matrix(columns, values, right.shape[1])


def ranked_matrix(columns: np.ndarray, values: np.ndarray, width: int) -> csr_array:
    """Return the matrix with the same number of `columns` and `values` in each row, less those of column -1."""
    filled = columns >= 0
    indptr = np.append(0, np.count_nonzero(filled, axis=1).cumsum()).astype(np.int32 if filled.size < 2**31 else int)
    return csr_array((values[filled], columns[filled], indptr), (len(columns), width))


def matrix_state(name: str, matrix: csr_array) -> dict[str, np.ndarray]:
    return {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def stored_matrix(state: State, name: str, shape: tuple[int, int]) -> csr_array:
    """Return the matrix that `matrix_state` took apart. SciPy trusts its indices, so they are checked."""
    data, indices, indptr = (state[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    if data.dtype != np.float32 or indices.dtype.kind != "i" or indptr.dtype.kind != "i":
        raise ValueError(f"the matrix {name!r} has the wrong data types")
    matrix = csr_array((data, indices, indptr), shape)
    if (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"the rows of the matrix {name!r} are out of order")
    matrix.check_format()
    return matrix
