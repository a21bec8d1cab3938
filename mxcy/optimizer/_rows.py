"""The states of a weight whose rows come and go. Any optimizer's will do: `create_state` says what a fresh row's is."""

from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy.ndarray import NDArray
from mxcy.ndarray.sparse import RowSparseNDArray, row_sparse_array
from mxcy.optimizer._base import rebuilt


def put_rows(array: NDArray, rows: np.ndarray, values: NDArray) -> None:
    array[rows] = values.as_in_context(array.context)


def with_length(sparse: Any, length: int) -> Any:
    """Return a row_sparse array with the same stored rows, among more rows in all."""
    shape = (length, *sparse.shape[1:])
    return row_sparse_array((sparse.data, sparse.indices), shape, sparse.context, sparse.dtype)


def drop_rows(sparse: Any, rows: np.ndarray) -> None:
    kept = np.setdiff1d(sparse.indices.asnumpy(), rows, assume_unique=True)
    sparse._assign(sparse.retain(from_numpy(kept, sparse.context)))


def carried_over(old: Any, fresh: Any, length: int) -> Any:
    """Return the state `fresh`, which was made for `length` rows, with all that `old` knows."""
    if isinstance(old, dict):
        return {key: carried_over(part, fresh.get(key), length) for key, part in old.items()}
    if isinstance(old, list | tuple) and fresh is not None:
        return rebuilt(old, (carried_over(*parts, length) for parts in zip(old, fresh)))
    if isinstance(old, RowSparseNDArray):
        return old if len(old) == length else with_length(old, length)
    if not isinstance(old, NDArray) or fresh is None or old.shape == fresh.shape:
        return old
    shared = min(len(old), len(fresh))
    fresh[:shared] = old[:shared].as_in_context(fresh.context)
    return fresh


def renew(state: Any, fresh: Any, rows: np.ndarray, length: int) -> None:
    """Overwrite `rows` of the state of a weight of `length` rows with `fresh`, which was made for those alone."""
    if isinstance(state, dict):
        state, fresh = [state[key] for key in fresh], list(fresh.values())
    if isinstance(state, list | tuple) and fresh is not None:
        for part, fresh_part in zip(state, fresh):
            renew(part, fresh_part, rows, length)
    elif isinstance(state, RowSparseNDArray):
        drop_rows(state, rows)
    elif isinstance(fresh, NDArray) and (state.shape[:1], fresh.shape[:1]) == ((length,), rows.shape):
        put_rows(state, rows, fresh)
