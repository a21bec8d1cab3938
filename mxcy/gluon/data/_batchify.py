"""Joining samples into a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import CSR, DENSE, DTYPES
from mxcy.ndarray import NDArray
from mxcy.sparse.creation import is_scipy
from mxcy.util import as_chosen


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples into an array of their data type. Tuples give a list of arrays, and dicts a dict.

    CSR rows, SciPy's too, give a CSR matrix.
    """
    first = data[0]
    if isinstance(first, tuple):
        return [default_batchify_fn(column) for column in zip(*data, strict=True)]
    if isinstance(first, Mapping):
        return {key: default_batchify_fn([sample[key] for sample in data]) for key in first}
    if isinstance(first, NDArray):
        are_rows = all(row.stype == CSR and row.shape[0] == 1 for row in data)
        return nd.concat(*data, dim=0) if are_rows else first._alike(nd.stack(*data))
    if is_scipy(first):
        return default_batchify_fn([nd.array(row.reshape(1, -1) if row.ndim == 1 else row) for row in data])
    return _array_of(np.asarray(data))


def rows_of(column: Any, rows: np.ndarray) -> Any:
    """Return `default_batchify_fn` of some rows of a list or an array."""
    if type(column) in (np.ndarray, np.memmap) and column.dtype.kind in "fiub":
        return _array_of(column.take(rows, axis=0))
    if isinstance(column, NDArray) and column.stype in (DENSE, CSR) and column.ndim > 1:
        return column[rows]
    return default_batchify_fn([column[at] for at in rows.tolist()])


def _array_of(values: np.ndarray) -> NDArray:
    if values.dtype.kind not in "fiub":
        raise TypeError(f"Samples of {values.dtype} do not make an array. Transform them, or pass a batchify_fn.")
    widen = values.dtype not in DTYPES and np.can_cast(values.dtype, np.int64)
    return as_chosen(nd.array(values, dtype=np.int64 if widen else values.dtype))
