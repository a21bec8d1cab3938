"""Arrays that store some of their rows."""

from typing import Any

import numpy as np

from mxcy._core.array import from_numpy, set_array_class
from mxcy._core.dispatch import invoke
from mxcy.base import DENSE, ROW_SPARSE
from mxcy.dense import NDArray
from mxcy.dense.indexing import parts_of, select
from mxcy.ops.indexing import Take
from mxcy.ops.sparse import Retain
from mxcy.sparse.array import BaseSparseNDArray, is_everything, is_whole


class RowSparseNDArray(BaseSparseNDArray):
    """An array whose row `indices[i]` is `data[i]`, and whose other rows are zero."""

    __slots__ = ()

    def retain(self, indices: NDArray, out: Any = None, name: str | None = None) -> "RowSparseNDArray":
        """Return an array that stores the rows `indices` of this one, and is zero elsewhere."""
        return invoke(Retain(), (self, indices), out)

    def __getitem__(self, key: Any) -> Any:
        """Return the selected values as a dense array, by NumPy's rules. `x[:]` is the array itself."""
        if is_everything(key):
            return self
        parts, shape = parts_of(key, self.shape), select(key, self.shape).shape
        rows, *others = (part for part in parts if part is not None)
        if all(map(is_whole, others, self.shape[1:])):
            ids = np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else np.ravel(rows)
            return Take()(self, from_numpy(ids, self.context)).reshape(shape)
        if len(parts) == 2:
            return self.tocsr()[key].tostype(DENSE).reshape(shape)
        return super().__getitem__(key)


set_array_class(ROW_SPARSE, RowSparseNDArray)
