"""What CSR and row-sparse arrays have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import borrow, from_numpy, settle, spec_of, to_numpy
from mxcy._tape import Scope
from mxcy.base import CSR, DENSE, MXNetError
from mxcy.context import Context, gpu, gpu_back_end
from mxcy.dense import NDArray
from mxcy.ops.binary import is_number
from mxcy.sparse.creation import array, is_scipy
from mxcy.sparse.matmul import matmul
from mxcy.sparse.parts import Parts

_Result = TypeVar("_Result")


class BaseSparseNDArray(NDArray):
    """An array that stores some of its entries, and is zero elsewhere.

    It may be made from any parts. Its first use sorts them and adds up repeated entries, or raises if they are
    malformed.
    """

    __slots__ = ()

    def _settle(self) -> None:
        if (waiting := self._unsettled) is not None:
            settle(self, waiting.canonical(self._spec))

    def _read(self, action: Callable[[Parts], _Result]) -> _Result:
        """Call `action` with views of the parts, which must not outlive it. Unsettled ones come as they were given."""
        if isinstance(given := self._unsettled, Parts):
            return action(given)
        return borrow(lambda views: action(Parts(*views)), (self,))

    def _copy_of(self, part: str) -> NDArray:
        return self._read(lambda parts: from_numpy(getattr(parts, part), self.context))

    @property
    def data(self) -> NDArray:
        """A copy of the stored values: one for each entry of a CSR array, or the rows of a row_sparse one."""
        return self._copy_of("data")

    @property
    def indices(self) -> NDArray:
        """A copy of the int64 indices: the columns of a CSR array's entries, or the rows of a row_sparse one."""
        return self._copy_of("indices")

    def check_format(self, full_check: bool = True) -> None:
        """Raise `MXNetError` if the parts do not fit the shape, or with `full_check` if an index is out of place."""
        self.wait_to_read()
        if isinstance(given := self._unsettled, Parts):
            given.check_shapes(self._spec)
            if full_check:
                given.check_ranges(self._spec)
                given.check_order(self._spec)

    def asnumpy(self) -> np.ndarray:
        """Return the values, zeros included, as a dense NumPy array."""
        with Scope(False, None):
            return to_numpy(self.tostype(DENSE))

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self._read(lambda parts: [part.copy() for part in parts if part is not None])
        return _restore, (self.shape, self.stype, self.context, *parts)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not is_everything(key):
            raise MXNetError(f"A {self.stype} array can only be assigned as a whole, with x[:] = value.")
        if is_number(value) and value == 0:
            value = self.zeros_like()
        elif is_scipy(value):
            value = array(value, self.context, self.dtype)
        elif not isinstance(value, NDArray):
            value = from_numpy(np.broadcast_to(np.asarray(value, self.dtype), self.shape), self.context)
        if value is not self:
            self._assign(value)

    # As in scipy.sparse

    @property
    def nnz(self) -> int:
        """The number of stored values, stored zeros included."""
        self._settle()
        return self._read(lambda parts: parts.data.size)

    @property
    def format(self) -> str:
        """SciPy's word for `stype`."""
        return self.stype

    toarray = asnumpy

    def tocsr(self, copy: bool = False) -> Any:
        """Return the matrix as a `CSRNDArray`. Without `copy`, one that already is one is returned itself."""
        return self if self.stype == CSR and not copy else self.tostype(CSR)

    def asscipy(self) -> Any:
        """Return a copy of the matrix as a `scipy.sparse.csr_matrix`."""
        import scipy.sparse

        matrix = self.tocsr()
        matrix._settle()
        return matrix._read(lambda parts: scipy.sparse.csr_matrix(tuple(parts), self.shape, copy=True))

    def ascupy(self) -> Any:
        """Return a copy of the matrix as a `cupyx.scipy.sparse.csr_matrix`, on its own GPU or else on the first."""
        with Scope(False, None):
            matrix = self.tocsr().as_in_context(self.context if self.context.device_type == "gpu" else gpu())
        return gpu_back_end().sharing.to_cupy_sparse(matrix)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if dtype is not None:
            return super().__array__(dtype, copy)
        # SciPy's operators convert the other operand first, and leave the work to it only if it stays one object.
        wrapped = np.empty((), object)
        wrapped[()] = self
        return wrapped

    def __matmul__(self, other: Any) -> Any:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return matmul(other, self)

    def matvec(self, other: Any) -> Any:
        """Return `self @ other`. With `rmatvec`, this lets the solvers of `scipy.sparse.linalg` take the matrix."""
        return matmul(self, other)

    def rmatvec(self, other: Any) -> Any:
        """Return the transpose times `other`."""
        return matmul(self, other, transpose_lhs=True)

    matmat, rmatmat = matvec, rmatvec


def is_everything(key: Any) -> bool:
    """Whether an index is `[:]` or `[...]`."""
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


def is_whole(part: Any, length: int) -> bool:
    """Whether what an index says about an axis selects all of it, in order."""
    return isinstance(part, range) and part == range(length)


def _restore(shape: tuple[int, ...], stype: str, ctx: Context, *parts: np.ndarray) -> Any:
    return Parts(*parts).array(spec_of(shape, parts[0].dtype, stype, ctx))
