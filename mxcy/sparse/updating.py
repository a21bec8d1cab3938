"""Reading and writing the rows that an optimizer's step is about, with other operators, and so on any device."""

from typing import Any

from mxcy._core.array import borrow
from mxcy._core.dispatch import invoke
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.context import gpu_back_end
from mxcy.dense.array import NDArray, zeros_of
from mxcy.ops.elementwise import as_type, stored_as
from mxcy.ops.indexing import Put, Take
from mxcy.ops.optimizer import SgdUpdate
from mxcy.ops.real import at_least_single
from mxcy.sparse.parts import Parts


class StepRows:
    """The rows that a row_sparse gradient stores, or all rows. They are read as dense arrays, in float32 or wider."""

    def __init__(self, grad: Any, lazy: bool = True) -> None:
        _refuse_csr(grad)
        self._grad = grad
        self.is_lazy, self._on_gpu = lazy and grad.stype != DENSE, grad.context.device_type == "gpu"
        self._padded = gpu_back_end().PaddedRows(grad) if self.is_lazy and self._on_gpu else None
        self.ids = grad.indices if self.is_lazy and not self._on_gpu else None

    @property
    def grad(self) -> NDArray:
        """The gradient's rows."""
        return self.read(self._grad) if self.ids is None else at_least_single(self._grad.data)

    def read(self, array: NDArray) -> NDArray:
        """Return the rows of a weight or state. The result may be the array itself."""
        _refuse_csr(array)
        if array.shape[:1] != self._grad.shape[:1]:
            raise MXNetError(f"A gradient of {self._grad.shape} does not belong to an array of {array.shape}.")
        if self._padded:
            return at_least_single(self._padded.read(array))
        return at_least_single(stored_as(array, DENSE) if self.ids is None else Take()(array, self.ids))

    def write(self, array: NDArray, rows: NDArray) -> None:
        """Overwrite the rows of a weight or state."""
        _refuse_csr(array)
        if self._padded:
            self._padded.write(array, as_type(rows, array.dtype))
        elif self._on_gpu and array.stype == DENSE:
            gpu_back_end().overwrite(array, as_type(rows, array.dtype))
        elif self.ids is None:
            array._assign(rows)
        elif rows.size and array.stype == DENSE:
            matrix = array.reshape((len(array), -1))
            invoke(Put(), (matrix, self.ids, as_type(rows, array.dtype).reshape((len(rows), -1))), matrix)
        elif rows.size:
            # A step that changes nothing still makes the array store every row.
            invoke(SgdUpdate(0.0), (array, zeros_of(array._spec)), array)
            borrow(lambda ids, values, parts: parts[0].__setitem__(ids, values), (self.ids, rows), (array,))

    def spread(self, rows: NDArray) -> NDArray:
        """Return rows as an array that is stored like the gradient."""
        if self.ids is None:
            return self._padded.spread(rows) if self._padded else rows
        return Parts(rows.asnumpy(), self.ids.asnumpy()).array(self._grad._spec.replace(dtype=rows.dtype))


def _refuse_csr(array: NDArray) -> None:
    if array.stype == CSR:
        raise MXNetError("An optimizer takes dense and row_sparse arrays. Convert a CSR one with tostype.")
