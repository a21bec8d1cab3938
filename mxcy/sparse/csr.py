"""Matrices in compressed sparse rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Spec, from_numpy, from_parts, set_array_class, unfilled
from mxcy._core.dispatch import is_recording
from mxcy._tape import Scope, is_tracked
from mxcy.base import CSR
from mxcy.dense import NDArray
from mxcy.dense.indexing import parts_of
from mxcy.ops.indexing import Take
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Slice
from mxcy.ops.sparse import SliceCsr, TakeColumns, TransposeCsr
from mxcy.sparse.array import BaseSparseNDArray, is_everything, is_whole


class _Deferred(NamedTuple):
    """The contents of a transpose until something other than `@` needs them."""

    source: "CSRNDArray"

    def canonical(self, spec: Spec) -> Any:
        with Scope(False, None):
            return TransposeCsr()(self.source)


class CSRNDArray(BaseSparseNDArray):
    """A matrix whose row `i` has the values `data[indptr[i]:indptr[i + 1]]`, in the columns that `indices` names."""

    __slots__ = ("_made_from",)

    @property
    def indptr(self) -> NDArray:
        """A copy of the int64 offsets at which the rows start, and the last one ends."""
        return self._copy_of("indptr")

    def transpose(self, *order: Any, axes: Sequence[int] | None = None, out: Any = None, name: Any = None) -> Any:
        """Return the transpose as a CSR matrix. `nd.transpose` gives a dense one.

        Its entries are put in order when they are first needed, which for `matrix.T @ dense` is never.
        """
        if order and axes is not None:
            raise TypeError("transpose takes the order of the axes only once.")
        if out is not None:
            return self.transpose(*order, axes=axes).copyto(out)
        if Transpose(order[0] if len(order) == 1 else order or axes).order(2) == [0, 1]:
            return self.copy()
        tracked = is_recording() and is_tracked(self)
        if not tracked and (source := self._transpose_of) is not None:
            return source.copy()
        with Scope(False, None):
            snapshot = self.copy()
        if tracked:
            result = TransposeCsr()(self)
        else:
            result = unfilled(self._spec.replace(self.shape[::-1]))
            result._unsettled = _Deferred(snapshot)
        result._made_from = snapshot
        return result

    @property
    def _transpose_of(self) -> "CSRNDArray | None":
        """The matrix that `transpose` made this one from, unless a write has followed the one that computed it."""
        return getattr(self, "_made_from", None) if self._version <= 1 else None

    def __getitem__(self, key: Any) -> Any:
        """Select rows and columns as a CSR matrix, in which an integer leaves an axis of the length 1.

        Pairs of a row and a column, as in `x[2, 3]` and `x[[0, 1], [4, 2]]`, give their values as a dense array.
        """
        if is_everything(key):
            return self
        parts = parts_of(key, self.shape)
        rows, columns = parts[0], parts[-1]
        if rows is None or columns is None or len(parts) != 2:
            raise IndexError("A CSR matrix always has two axes, so None cannot add one.")
        if not isinstance(rows, range) and not isinstance(columns, range):
            # A column of rows against a row of columns, as `numpy.ix_` makes them, is a block and not a list of pairs.
            if np.shape(rows)[1:] != (1,) or np.shape(columns)[:-1] not in ((), (1,)):
                return self._values_at(rows, columns)
            rows, columns = np.ravel(rows), np.ravel(columns)
        if is_whole(columns, self.shape[1]):
            return self._along(0, rows)
        return (self if is_whole(rows, len(self)) else self._along(0, rows))._along(1, columns)

    def _along(self, axis: int, part: int | range | np.ndarray) -> "CSRNDArray":
        if isinstance(part, np.ndarray):
            if part.ndim != 1:
                raise IndexError(f"A CSR matrix takes a list of rows or columns, not the shape {part.shape}.")
            return (TakeColumns() if axis else Take())(self, from_numpy(part, self.context))
        span = range(part, part + 1) if isinstance(part, int) else part
        bounds = [(None,) * axis + (bound,) for bound in (span.start, None if span.stop < 0 else span.stop, span.step)]
        return (Slice if span.step == 1 else SliceCsr)(*bounds)(self)

    def _values_at(self, rows: int | np.ndarray, columns: int | np.ndarray) -> NDArray:
        try:
            rows, columns = np.broadcast_arrays(np.atleast_1d(rows), columns)
        except ValueError:
            shapes = f"{np.shape(rows)} and {np.shape(columns)}"
            raise IndexError(f"Index arrays of the shapes {shapes} do not broadcast.") from None
        picked = self._along(0, rows.ravel())
        marks = from_parts(picked._spec, np.ones(rows.size), columns.ravel(), np.arange(rows.size + 1))
        values = (picked * marks).astype(np.uint8 if self.dtype is np.bool_ else self.dtype, copy=False)
        return values.sum(axis=1).astype(self.dtype, copy=False).reshape(rows.shape)


set_array_class(CSR, CSRNDArray)
