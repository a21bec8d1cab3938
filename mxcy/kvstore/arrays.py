"""Summing the arrays of several contexts, and picking rows."""

import functools
import operator
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy._core.array import borrow, from_numpy, from_parts
from mxcy._core.dispatch import invoke
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError
from mxcy.context import Context, gpu_back_end, same_memory
from mxcy.dense import NDArray
from mxcy.dense.indexing import are_ids_on_gpu
from mxcy.ops.elementwise import AddN
from mxcy.ops.sparse import Retain


def seen_from(ctx: Context, array: NDArray) -> NDArray:
    """Return an array on `ctx` with the memory of `array`. CPU contexts share the host, so only a GPU copies."""
    if not same_memory(ctx, array.context):
        return array.detach().copyto(ctx)
    return array if array.context == ctx else array._view(array._spec.replace(ctx=ctx))


def total(arrays: Sequence[NDArray], ctx: Context) -> NDArray:
    """Return the sum on `ctx`, sparse if all the arrays are. The sum of one array shares its memory."""
    terms = tuple([seen_from(ctx, array) for array in arrays])
    if len(terms) > 1 and terms[0].stype != CSR and all(term.stype == terms[0].stype for term in terms):
        return invoke(AddN(), terms)
    return functools.reduce(operator.add, terms)


def checksum(array: NDArray) -> int:
    """Return the CRC-32 of the values that an array stores."""
    return borrow(lambda parts: zlib.crc32(parts if array.stype == DENSE else parts[0]), (array,))


def checked_rows(row_ids: Any, count: int, owner: str) -> np.ndarray:
    """Return ids of any shape as a flat int64 array, once all of them name one of `count` rows."""
    ids = np.asarray(row_ids).ravel()
    if ids.dtype.kind not in "iuf":
        raise TypeError(f"{owner}: row ids must be numbers, not {ids.dtype}.")
    if ids.dtype.kind == "f":
        ids = ids.astype(np.float64)  # In a narrower type, `count` would be rounded.
    good = (ids >= 0) & (ids < count) & (ids == np.floor(ids))
    if not good.all():
        at = good.argmin()
        raise MXNetError(f"{owner}: the row id {ids[at]:.17g} at position {at} is not a whole number in [0, {count}).")
    return ids.astype(np.int64)


def ids_for(table: NDArray, row_ids: Any, owner: str) -> Any:
    """Do what `checked_rows` does. If both are on GPUs, the table's device checks the ids, and the host never waits."""
    if not are_ids_on_gpu(row_ids) or table.context.device_type != "gpu":
        return checked_rows(row_ids, len(table), owner)
    ids = row_ids.detach().as_in_context(table.context)
    gpu_back_end().check_ids(ids, len(table), owner)
    return ids


def rows_of(array: NDArray, ids: Any) -> NDArray:
    """Return a row_sparse array with only the given rows of a dense or row_sparse one. `ids_for` gives the ids."""
    if isinstance(ids, NDArray):
        return invoke(Retain(), (array, ids))
    rows = np.unique(ids)
    if array.stype == DENSE and array.context.device_type != "gpu":
        picked = borrow(lambda values: values[rows], (array,))
        return from_parts(array._spec.replace(stype=ROW_SPARSE), picked, rows)
    return invoke(Retain(), (array, from_numpy(rows, array.context)))
