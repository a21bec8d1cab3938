"""Sparse parts as a user gave them: what is wrong with them, and their canonical form."""

from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Spec, from_parts, unfilled
from mxcy.base import MXNetError


class Parts(NamedTuple):
    """The NumPy arrays behind a sparse array. A row_sparse one has no `indptr`."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray | None = None

    def array(self, spec: Spec) -> Any:
        """Return an array with a copy of the parts. Those that are not canonical are kept until its first use."""
        array = from_parts(spec, *self)
        if array is None:
            array = unfilled(spec)
            indptr = None if self.indptr is None else self.indptr.copy()
            array._unsettled = Parts(self.data.astype(spec.dtype), self.indices.copy(), indptr)
        return array

    def check_shapes(self, spec: Spec) -> None:
        needed = {"indices": (self.indices.size,), "data": (self.indices.size, *spec.shape[1:])}
        if self.indptr is not None:
            needed |= {"data": (self.indices.size,), "indptr": (spec.shape[0] + 1,)}
        for name, shape in needed.items():
            if (found := getattr(self, name).shape) != shape:
                raise _malformed(spec, f"{name} has the shape {found}, where {shape} is needed")

    def check_ranges(self, spec: Spec) -> None:
        indices, indptr = self.indices, self.indptr
        if indptr is not None:
            if indptr[0] != 0 or indptr[-1] != indices.size:
                ends = f"from {indptr[0]} to {indptr[-1]}"
                raise _malformed(spec, f"indptr runs {ends}, and must run from 0 to the {indices.size} entries")
            if (falls := np.flatnonzero(indptr[1:] < indptr[:-1])).size:
                raise _malformed(spec, f"indptr falls after position {falls[0]}")
        axis, limit = ("row", spec.shape[0]) if indptr is None else ("column", spec.shape[1])
        if (outside := np.flatnonzero((indices < 0) | (indices >= limit))).size:
            at = outside[0]
            raise _malformed(spec, f"{axis} {indices[at]} at position {at} of indices is outside [0, {limit})")

    def check_order(self, spec: Spec) -> None:
        stalls = np.flatnonzero(self.indices[1:] <= self.indices[:-1]) + 1
        if self.indptr is not None:
            stalls = np.setdiff1d(stalls, self.indptr)
        if stalls.size:
            at = stalls[0]
            where = f"{self.indices[at]} follows {self.indices[at - 1]} at position {at}"
            raise _malformed(spec, f"indices must ascend without repeats, and {where}")

    def canonical(self, spec: Spec) -> Any:
        """Return an array with the entries sorted and the repeated ones added up, or raise if there can be none."""
        self.check_shapes(spec)
        self.check_ranges(spec)
        if self.indptr is None:
            return from_parts(spec, *_summed(self.data, self.indices))
        rows = np.repeat(np.arange(spec.shape[0]), np.diff(self.indptr))
        return from_coordinates(spec, self.data, rows, self.indices)


def from_coordinates(spec: Spec, data: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> Any:
    """Return the CSR array with `data[i]` at `(rows[i], columns[i])`, which are int64. Repeated places add up."""
    if not data.shape == rows.shape == columns.shape == (data.size,):
        shapes = f"{data.shape}, {rows.shape} and {columns.shape}"
        raise _malformed(spec, f"the values, rows and columns have the shapes {shapes}, and need one length")
    for axis, indices, limit in zip(("row", "column"), (rows, columns), spec.shape):
        if (outside := indices[(indices < 0) | (indices >= limit)]).size:
            raise _malformed(spec, f"{axis} {outside[0]} is outside [0, {limit})")
    height, width = spec.shape
    data, places = _summed(data, rows * width + columns)
    return from_parts(spec, data, places % max(1, width), np.searchsorted(places, np.arange(height + 1) * width))


def _summed(data: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return np.add.reduceat(data[order], starts) if starts.size < keys.size else data[order], keys[starts]


def _malformed(spec: Spec, cause: str) -> MXNetError:
    return MXNetError(f"The {spec.stype} array of the shape {spec.shape} is malformed: {cause}.")
