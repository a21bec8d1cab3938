"""The two parameters of a growing table: its rows, and the ids that they belong to."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import initializer
from mxcy import ndarray as nd
from mxcy._core.array import from_numpy
from mxcy._tape import Scope
from mxcy.base import ROW_SPARSE
from mxcy.context import Context, cpu
from mxcy.gluon._changes import Watchers
from mxcy.gluon._id_map import IdMap
from mxcy.gluon.parameter import Parameter, _Deferred, context_list
from mxcy.ndarray import NDArray
from mxcy.optimizer._rows import drop_rows, put_rows, with_length

# Rows are initialized this many at a time, so that a rule such as Xavier's gives all of them one scale.
FIRST_ROWS = 1024


class GrowingRows(Parameter):
    """A matrix with a row_sparse gradient, whose number of rows follows what is needed or loaded.

    An `Updater` adds itself to `_row_keepers`, and is told through `_renew_rows` which rows start afresh.
    """

    def __init__(self, name: str, shape: tuple[int, int], dtype: DTypeLike, init: Any) -> None:
        super().__init__(name, shape=shape, dtype=dtype, init=init, grad_stype=ROW_SPARSE)
        self._block_shape = shape
        self._row_keepers = Watchers()
        self._plan = _Deferred([], initializer.create(init or "uniform"), initializer.create("uniform"))

    def _fill(self, plan: _Deferred) -> None:
        self._plan, self._shape = plan, self._block_shape
        super()._fill(plan)

    def _check_fits(self, data: NDArray) -> None:
        if data.shape[1:] != self._block_shape[1:] or not len(data):
            raise ValueError(f"Parameter {self.name!r} has rows of {self._block_shape[1]}, which {data.shape} has not.")

    def set_data(self, data: Any) -> None:
        """Take a copy of `data`, which may have any number of rows."""
        data = data if isinstance(data, NDArray) else from_numpy(np.asarray(data, self._dtype), cpu())
        self._check_fits(data)
        with Scope(False, None):
            self._spread(data.copy(), self.list_ctx())

    def _fresh_rows(self, count: int, ctx: Context) -> NDArray:
        length, width = self._block_shape
        rows = nd.zeros((count, width), ctx, self._dtype)
        for first in range(0, count, length):
            block = Parameter(self.name, "null", self._block_shape, self._dtype)
            block._fill(self._plan._replace(contexts=[ctx]))
            rows[first : first + length] = block.data(ctx).as_nd_ndarray()[: count - first]
        return rows

    def grow(self, length: int) -> None:
        """Add initialized rows. The arrays are new, but keep their places on the tape and their gradients so far."""
        with Scope(False, None):
            first = self._arrays[0]
            added = self._fresh_rows(length - len(first), first.context)
            grown = [nd.concat(array, added.as_in_context(array.context), dim=0) for array in self._arrays]
            for old, new in zip(self._arrays, grown):
                new._source = old._source
                leaf = new._source[0]
                leaf.specs[0] = new._spec
                if leaf.grad is not None:
                    leaf.grad = with_length(leaf.grad, length)
        self._shape, self._arrays, self._only = grown[0].shape, grown, grown[0] if len(grown) == 1 else None
        self._watchers.notify()

    def renew(self, rows: np.ndarray) -> None:
        """Initialize `rows` again, and drop their gradients and optimizer states."""
        with Scope(False, None):
            values = self._fresh_rows(len(rows), self._arrays[0].context)
            for array in self._arrays:
                put_rows(array, rows, values)
                if array.grad is not None:
                    drop_rows(array.grad, rows)
            for keeper in self._row_keepers:
                keeper._renew_rows(self, rows, values)


class SavedIds(Parameter):
    """An `IdMap` as a parameter, so that it is saved and loaded with the rows. Its values are made on request."""

    def __init__(self, name: str, id_map: IdMap) -> None:
        super().__init__(name, shape=(0, 3), dtype=np.int64, allow_deferred_init=True, differentiable=False)
        self.map, self._first_capacity = id_map, id_map.capacity
        self._contexts: list[Context] = []

    def initialize(
        self, init: Any = None, ctx: Any = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Start with no ids."""
        if force_reinit or not self._contexts:
            self.map.reset(self._first_capacity)
            self._contexts = context_list(ctx)

    def list_ctx(self) -> list[Context]:
        """Return the contexts of the rows. The map itself is on the host."""
        return list(self._contexts)

    def reset_ctx(self, ctx: Any) -> None:
        """Follow the rows to other contexts."""
        self._contexts = context_list(ctx)

    def list_data(self) -> list[NDArray]:
        """Return a copy of the map as it is saved, for each context."""
        matrix = self.map.to_matrix()
        return [from_numpy(matrix, ctx) for ctx in self._contexts] or super().list_data()

    def cast(self, dtype: DTypeLike) -> None:
        """Leave the ids as they are, since they are no weights."""

    def _check_fits(self, data: NDArray) -> None:
        try:
            self.map.check_matrix(data.asnumpy())
        except ValueError as error:
            raise ValueError(f"Parameter {self.name!r}: {error}.") from None

    def _spread(self, array: NDArray, contexts: list[Context]) -> None:
        self.map.load_matrix(array.asnumpy())
        self._contexts = contexts
