"""Reading and writing the rows that an optimizer's step is about, with other operators, and so on any device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import borrow
from mxcy._core.dispatch import invoke
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.context import gpu_back_end
from mxcy.dense.array import NDArray, zeros_of
from mxcy.ops.elementwise import as_type, stored_as
from mxcy.ops.indexing import Put, Take
from mxcy.ops.operator import OPERATORS
from mxcy.ops.optimizer import SgdUpdate
from mxcy.ops.real import at_least_single
from mxcy.ops.terms import NOISE, NORM, Term, computed, fused, steps_to
from mxcy.sparse.parts import Parts


def _to_half_grid(values: Term, noise: Term) -> Term:
    """Round up or down to float16's values, with odds that leave the mean as it is."""
    exponent = Term("floor", Term("log2", abs(values))).at_least(-14).at_most(15)
    spacing = Term("power", 2, exponent - 10)
    below = Term("floor", values / spacing)
    return (below + (values / spacing - below > noise)) * spacing


class StepRows:
    """The rows that a row_sparse gradient stores, or all rows. They are read as dense arrays, in float32 or wider.

    With `stochastic`, float16 values are rounded at random. A float16 state of squares then holds minus their roots,
    since the squares would leave its range.
    """

    def __init__(self, grad: Any, lazy: bool = True, stochastic: bool = False) -> None:
        _refuse_csr(grad)
        self._grad, self.stochastic = grad, stochastic
        self.is_lazy, self._on_gpu = lazy and grad.stype != DENSE, grad.context.device_type == "gpu"
        self._padded = gpu_back_end().PaddedRows(grad) if self.is_lazy and self._on_gpu else None
        self.ids = grad.indices if self.is_lazy and not self._on_gpu else None

    @property
    def grad(self) -> NDArray:
        """The gradient's rows."""
        return self.read(self._grad) if self.ids is None else at_least_single(self._grad.data)

    def read(self, array: NDArray, squares: bool = False) -> NDArray:
        """Return the rows of a weight or state. The result may be the array itself."""
        _refuse_csr(array)
        if array.shape[:1] != self._grad.shape[:1]:
            raise MXNetError(f"A gradient of {self._grad.shape} does not belong to an array of {array.shape}.")
        if self._padded:
            rows = at_least_single(self._padded.read(array))
        else:
            rows = at_least_single(stored_as(array, DENSE) if self.ids is None else Take()(array, self.ids))
        return fused(lambda s: (s < 0).choose(s * s, s), rows)[0] if squares and array.dtype == np.float16 else rows

    def write(self, array: NDArray, rows: NDArray, squares: bool = False) -> None:
        """Overwrite the rows of a weight or state."""
        _refuse_csr(array)
        if self.stochastic and array.dtype == np.float16 and rows.size:
            noise = invoke(OPERATORS["_random_uniform"](shape=rows.shape, ctx=rows.context), ())
            (rows,) = fused(lambda s, u: _to_half_grid(-s.sqrt() if squares else s, u), rows, noise)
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


def stepped(step: Callable[..., Sequence[Term]], *rows: NDArray) -> tuple[NDArray, ...]:
    """Do what `fused` does, for a formula that may hold norms and noise."""
    known, first = {Term(""): each for each in rows}, rows[0]
    results = step(*known)
    for term in steps_to(results, known):
        if term.primitive == NOISE:
            draw = OPERATORS["_random_normal"](shape=(first.size,), ctx=first.context, dtype=first.dtype)
            known[term] = invoke(draw, ())._window(first.shape) if first.size else first
        elif term.primitive == NORM:
            operand: Any = term.operands[0]
            if operand not in known:
                (known[operand],) = computed([operand], known)
            known[term] = known[operand].norm().reshape(shape=(1,) * first.ndim)
    return computed(results, known)


def _refuse_csr(array: NDArray) -> None:
    if array.stype == CSR:
        raise MXNetError("An optimizer takes dense and row_sparse arrays. Convert a CSR one with tostype.")
