"""Batches from arrays in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mxcy._core.array import borrow, from_numpy, from_parts, spec_of
from mxcy.base import CSR, DENSE, changed_by_cast, one_of
from mxcy.context import current_context
from mxcy.io._batch import DataDesc, DataIter, positive
from mxcy.ndarray import NDArray
from mxcy.ops.indexing import Take

LAST_BATCH_HANDLES = ("pad", "discard", "roll_over")


class NDArrayIter(DataIter):
    """Batches of the rows of arrays, dense or CSR.

    `data` and `label` are each an array, a list of arrays, or a dict of named arrays. An NDArray keeps its data type.
    NumPy and SciPy values become float32, except integers that float32 would change, which become int64.

    `last_batch_handle` decides on the rows that do not fill a batch: "pad" adds the epoch's first rows and counts
    them in the batch's `pad`, "discard" leaves them out, and "roll_over" starts the next epoch with them.
    `shuffle` draws a new order for each epoch from `numpy.random`.
    """

    _waiting: np.ndarray  # The rows that this epoch has yet to hand out.

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        one_of("last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES)
        if DataDesc.get_batch_axis(layout) < 0:
            raise ValueError(f"The layout {layout!r} has no N to mark the axis of the batch.")
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        if not self.data:
            raise ValueError("NDArrayIter needs at least one array of data.")
        lengths = {name: array.shape[self._axis(array)] for name, array in self.data + self.label}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"All arrays must have the same number of rows, and these have {lengths}.")
        self.num_data = lengths[self.data[0][0]]
        self._order = np.arange(self.num_data)
        self._permutation = np.arange(self.num_data if shuffle else 0)
        self._start(self._order[:0])

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, shape and data type of each data array of a batch."""
        return [self._describe(name, array) for name, array in self.data]

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, shape and data type of each label array of a batch."""
        return [self._describe(name, array) for name, array in self.label]

    def reset(self) -> None:
        """Start the next epoch."""
        rolls_over = self.last_batch_handle == "roll_over" and self._exhausted
        self._start(self._waiting if rolls_over else self._waiting[:0])

    def hard_reset(self) -> None:
        """Start the next epoch, without the rows that would roll over."""
        self._start(self._waiting[:0])

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        missing = max(0, self.batch_size - len(self._waiting))
        if not len(self._waiting) or (missing and self.last_batch_handle != "pad"):
            self._exhausted = True
            return False
        self._rows, self._waiting = self._waiting[: self.batch_size], self._waiting[self.batch_size :]
        self._pad = missing
        if missing:
            self._rows = np.concatenate([self._rows, np.resize(self._order[:missing], missing)])
        return True

    def getdata(self) -> list[NDArray]:
        """Return the data arrays of the current batch."""
        return [_gather(array, self._rows, self._axis(array)) for _, array in self.data]

    def getlabel(self) -> list[NDArray]:
        """Return the label arrays of the current batch."""
        return [_gather(array, self._rows, self._axis(array)) for _, array in self.label]

    def getpad(self) -> int:
        """Return how many rows at the end of the current batch are padding."""
        return self._pad

    def _start(self, carried: np.ndarray) -> None:
        if self.shuffle:
            # Composing the permutations gives MXNet's order for the same NumPy seed.
            np.random.shuffle(self._permutation)
            self._order = self._order[self._permutation]
        self._waiting = np.concatenate([carried, self._order]) if len(carried) else self._order
        self._rows, self._pad, self._exhausted = self._order[:0], 0, False

    def _layout(self, array: NDArray) -> str:
        return self.layout if array.stype == DENSE and DataDesc.get_batch_axis(self.layout) < array.ndim else "N"

    def _axis(self, array: NDArray) -> int:
        return DataDesc.get_batch_axis(self._layout(array))

    def _describe(self, name: str, array: NDArray) -> DataDesc:
        axis = self._axis(array)
        shape = (*array.shape[:axis], self.batch_size, *array.shape[axis + 1 :])
        return DataDesc(name, shape, array.dtype, self._layout(array))


def _named(source: Any, name: str) -> list[tuple[str, NDArray]]:
    if source is None:
        return []
    if isinstance(source, Mapping):
        pairs = [(key, source[key]) for key in sorted(source)]
    elif not isinstance(source, list | tuple):
        pairs = [(name, source)]
    else:
        pairs = [(name if len(source) == 1 else f"_{at}_{name}", values) for at, values in enumerate(source)]
    return [(key, _as_array(key, values)) for key, values in pairs]


def _as_array(name: str, source: Any) -> NDArray:
    if isinstance(source, NDArray):
        array = source
    elif hasattr(source, "tocsr"):
        matrix = source.tocsr(copy=True)
        matrix.sum_duplicates()
        values = _narrowed(matrix.data)
        spec = spec_of(matrix.shape, values.dtype, CSR, current_context())
        if (array := from_parts(spec, values, matrix.indices, matrix.indptr)) is None:
            raise ValueError(f"The sparse matrix {name!r} has columns outside its shape.")
    else:
        array = from_numpy(_narrowed(np.asarray(source)), current_context())
    if not array.shape:
        raise TypeError(f"{name!r} has no rows. Pass an array, a list of arrays or a dict of arrays.")
    if array.stype not in (DENSE, CSR):
        raise TypeError(f"{name!r} is {array.stype}, and batches are dense or CSR. Convert it with tostype.")
    return array


def _narrowed(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "iu" or not changed_by_cast(values, np.float32).any():
        return values.astype(np.float32)
    if values.max() > np.iinfo(np.int64).max:
        raise ValueError(f"The integer {values.max()} does not fit into int64.")
    return values.astype(np.int64, copy=False)


def _gather(array: NDArray, rows: np.ndarray, axis: int) -> NDArray:
    if array.context.device_type == "gpu":
        return Take(axis=axis)(array.detach(), from_numpy(rows, array.context))
    if array.stype == DENSE:
        return from_numpy(borrow(lambda values: values.take(rows, axis), (array,)), array.context)

    def parts_of_rows(parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        values, columns, offsets = parts
        if len(rows) and (np.diff(rows) == 1).all():
            indptr = offsets[rows[0] : rows[-1] + 2]
            return values[indptr[0] : indptr[-1]].copy(), columns[indptr[0] : indptr[-1]].copy(), indptr - indptr[0]
        counts = offsets[rows + 1] - offsets[rows]
        indptr = np.concatenate([[0], counts.cumsum()])
        entries = np.repeat(offsets[rows] - indptr[:-1], counts) + np.arange(indptr[-1])
        return values[entries], columns[entries], indptr

    return from_parts(array._spec.replace((len(rows), array.shape[1])), *borrow(parts_of_rows, (array,)))
