"""Random arrays in any storage type."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import CSR, DENSE, ROW_SPARSE, as_dtype
from mxcy.context import Context
from mxcy.test_utils._making import assign_each

__all__ = [
    "create_sparse_array",
    "create_sparse_array_zd",
    "rand_ndarray",
    "rand_sparse_ndarray",
    "shuffle_csr_column_indices",
]

_Modifier = Callable[[Any], Any] | None


def _places(rows: int, columns: int, density: float, distribution: str) -> np.ndarray:
    """Return the flat positions of a matrix's entries, in order."""
    count, rng = round(rows * columns * density), np.random.default_rng(np.random.randint(2**31))
    if distribution == "uniform":
        return np.sort(rng.choice(rows * columns, count, replace=False))
    if count < rows:
        raise ValueError(f"A power law needs an entry in each of the {rows} rows, and the density gives {count}.")
    extras = np.minimum(2 ** np.arange(1, rows + 1).clip(max=62), columns) - 1
    lengths = 1 + np.diff(np.minimum(extras.cumsum(), count - rows), prepend=0)
    return np.concatenate([row * columns + np.arange(length) for row, length in enumerate(lengths)])


def rand_sparse_ndarray(
    shape: Sequence[int],
    stype: str,
    density: float | None = None,
    dtype: Any = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Any = None,
    modifier_func: _Modifier = None,
    shuffle_csr_indices: bool = False,
    ctx: Context | None = None,
) -> tuple[Any, tuple[Any, ...]]:
    """Return a sparse array and its parts: (indptr, indices, data) for CSR, and NumPy's (data, indices) for row_sparse.

    It stores about the share `density` of its entries or rows, or the rows `rsp_indices`. Values are `data_init` or
    uniform in [0, 1), and pass through `modifier_func`. The `distribution` of a CSR array is "uniform", or "powerlaw",
    in which each row is twice as full as the one before until the entries are spent.
    """
    density = np.random.random() if density is None else density
    if not 0 <= density <= 1:
        raise ValueError(f"density is from 0 to 1, not {density}.")
    if (stype, distribution or "uniform") not in ((CSR, "uniform"), (CSR, "powerlaw"), (ROW_SPARSE, "uniform")):
        raise ValueError(f"There are no {stype!r} arrays with the distribution {distribution or 'uniform'!r}.")

    def values(*dims: int) -> np.ndarray:
        drawn = np.random.random(dims) if data_init is None else np.full(dims, data_init)
        return assign_each(drawn, modifier_func).astype(as_dtype(dtype))

    if stype == ROW_SPARSE:
        chosen = np.flatnonzero(np.random.random(shape[0]) < density) if rsp_indices is None else rsp_indices
        rows = np.unique(np.asarray(chosen, np.int64))
        parts = values(len(rows), *shape[1:]), rows
        return nd.sparse.row_sparse_array(parts, tuple(shape), ctx, as_dtype(dtype)), parts
    rows, columns = np.divmod(_places(shape[0], shape[1], density, distribution or "uniform"), max(1, shape[1]))
    if shuffle_csr_indices:
        columns = columns[np.lexsort((np.random.random(len(rows)), rows))]
    entries = values(len(rows)), columns, np.searchsorted(rows, np.arange(shape[0] + 1))
    matrix = nd.sparse.csr_matrix(entries, (shape[0], shape[1]), ctx, as_dtype(dtype))
    return matrix, (matrix.indptr, matrix.indices, matrix.data)


def rand_ndarray(
    shape: Any,
    stype: str = "default",
    density: float | None = None,
    dtype: Any = None,
    modifier_func: _Modifier = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Context | None = None,
) -> Any:
    """Return a dense array of normal values, or the array of `rand_sparse_ndarray`."""
    if stype == DENSE:
        return nd.array(assign_each(np.random.standard_normal(shape), modifier_func), ctx, as_dtype(dtype))
    options = distribution, None, None, modifier_func, shuffle_csr_indices, ctx
    return rand_sparse_ndarray(shape, stype, density, dtype, *options)[0]


def create_sparse_array(
    shape: Sequence[int],
    stype: str,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: _Modifier = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> Any:
    """Return the array of `rand_sparse_ndarray`."""
    options = data_init, rsp_indices, modifier_func, shuffle_csr_indices
    return rand_sparse_ndarray(shape, stype, density, dtype, None, *options)[0]


def create_sparse_array_zd(
    shape: Sequence[int],
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Any = None,
    dtype: Any = None,
    modifier_func: _Modifier = None,
    shuffle_csr_indices: bool = False,
) -> Any:
    """`create_sparse_array`, where a `density` of 0 overrules `rsp_indices`."""
    rows = rsp_indices if density else None
    return create_sparse_array(shape, stype, data_init, rows, dtype, modifier_func, density, shuffle_csr_indices)


def shuffle_csr_column_indices(csr: Any) -> None:
    """Shuffle the column indices within each row of a SciPy CSR matrix, in place. The values stay where they are."""
    for begin, end in zip(csr.indptr, csr.indptr[1:]):
        np.random.shuffle(csr.indices[begin:end])
    csr.has_sorted_indices = csr.has_canonical_format = False
