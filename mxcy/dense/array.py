"""The array class."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import Array, Spec, from_numpy, from_parts, set_array_class, to_numpy
from mxcy._core.dispatch import invoke, invoke_all, is_recording
from mxcy._tape import Leaf, Scope, filled, propagate
from mxcy.base import CSR, DENSE, MXNetError, as_dtype
from mxcy.context import Context
from mxcy.dense._generated import OperatorMethods
from mxcy.ops import binary
from mxcy.ops.arithmetic import Arithmetic
from mxcy.ops.binary import Function, is_number
from mxcy.ops.elementwise import CastStorage, Convert, Copy
from mxcy.ops.view import View


class NDArray(Array, Arithmetic, OperatorMethods):
    """An array of values on one context.

    Operators return at once and compute in the background. Reading the values waits for them, and raises the error
    if computing them failed.
    """

    __slots__ = ()
    # NumPy's scalars and arrays leave mixed arithmetic to this class.
    __array_priority__ = 1000.0

    _apply = staticmethod(invoke)
    _apply_all = staticmethod(invoke_all)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._spec.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._spec.ndim

    @property
    def size(self) -> int:
        """The number of values."""
        return self._spec.size

    @property
    def dtype(self) -> Any:
        """The NumPy type of the values, such as `numpy.float32`."""
        return self._spec.dtype.type

    @property
    def stype(self) -> str:
        """The storage type: "default", "row_sparse" or "csr"."""
        return self._spec.stype

    @property
    def context(self) -> Context:
        """Where the array lives."""
        return self._spec.ctx

    ctx = context

    # Reading

    def asnumpy(self) -> np.ndarray:
        """Return a copy of the values as a NumPy array."""
        return to_numpy(self)

    def asscalar(self) -> Any:
        """Return the only value."""
        if self.size != 1:
            raise ValueError(f"An array of the shape {self.shape} is not a scalar.")
        return self.asnumpy().flat[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Converting an NDArray copies it. Use numpy.from_dlpack to share its memory.")
        return np.asarray(self.asnumpy(), dtype)

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"An array of the shape {self.shape} is neither true nor false.")
        return self.size == 1 and bool(self.asscalar())

    def __float__(self) -> float:
        return float(self.asscalar())

    def __int__(self) -> int:
        return int(self.asscalar())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("An array with no axes has no length.")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"\n{self.asnumpy()}\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return from_numpy, (self.asnumpy(), self.context)

    # Copies and conversions

    def copy(self) -> Self:
        """Return a copy on the same context."""
        return invoke(Copy(), (self,))

    def copyto(self, other: "NDArray | Context") -> "NDArray":
        """Copy the values into an array of the same shape, or into a new one on a context. Return the copy."""
        if isinstance(other, Context):
            return invoke(Convert(self.dtype, other), (self,))
        if not isinstance(other, NDArray):
            raise TypeError(f"copyto takes an NDArray or a Context, not {type(other).__name__}.")
        other._assign(self)
        return other

    def _assign(self, source: "NDArray") -> None:
        """Overwrite the values with those of an array of the same shape, of any data and storage type."""
        spec = self._spec
        if source._spec.stype != spec.stype:
            invoke(CastStorage(spec.stype), (source,), self)
        else:
            invoke(Convert(spec.dtype, spec.ctx), (source,), self)

    def as_in_context(self, context: Context) -> "NDArray":
        """Return this array if it is on `context`, and else a copy that is."""
        return self if context == self.context else self.copyto(context)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> Self:
        """Return the values as `dtype`. Without `copy`, an array that already has it is returned itself."""
        return self if not copy and as_dtype(dtype) == self.dtype else invoke(Convert(dtype), (self,))

    def tostype(self, stype: str) -> Any:
        """Return a copy in the storage type `stype`."""
        return invoke(CastStorage(stype), (self,))

    # Views

    def _window(self, shape: tuple[int, ...], start: int = 0) -> "NDArray":
        """Return the values from flat position `start` on as `shape`, on the same memory."""
        spec = self._spec
        if is_recording() or spec.stype != DENSE:
            return invoke(View(shape, start), (self,))
        return self._view(spec.replace(shape), start * spec.dtype.itemsize)

    def reshape(self, shape: tuple[int, ...]) -> "NDArray":
        """Return a view of the values in another shape."""
        if math.prod(shape) != self.size:
            raise MXNetError(f"{self.shape} cannot become {shape}.")
        return self._window(tuple(shape))

    def __iter__(self) -> Iterator["NDArray"]:
        return (self[row] for row in range(len(self)))

    # Autograd

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Give the array a gradient of zeros, which `backward` overwrites ("write") or adds to ("add").

        `stype` is the gradient's storage type, by default the array's own.
        """
        with Scope(False, None):
            Leaf(self, None if grad_req == "null" else zeros_of(self._spec.replace(stype=stype)), grad_req)

    @property
    def grad(self) -> Any:
        """The gradient array that `attach_grad` made, or None."""
        return getattr(self._source[0], "grad", None) if self._source else None

    def detach(self) -> Self:
        """Return an array on the same memory through which no gradient flows."""
        return self._view(self._spec)

    def backward(self, out_grad: "NDArray | None" = None, retain_graph: bool = False, train_mode: bool = True) -> None:
        """Differentiate the sum of this array, weighted by `out_grad`. See `autograd.backward`."""
        with Scope(False, train_mode):
            propagate((self,), (out_grad,), retain_graph)

    # Arithmetic

    def _combine(self, function: Function, other: Any, reflected: bool = False, out: "NDArray | None" = None) -> Any:
        if type(other) is type(self) is NDArray and not reflected:
            return invoke(function.broadcasting, (self, other), out)
        if isinstance(other, NDArray):
            lhs, rhs = (other, self) if reflected else (self, other)
            return invoke(lhs._form(function, rhs), (lhs, rhs), out)
        if is_number(other):
            return invoke((function.scalar_first if reflected else function.with_scalar)(other), (self,), out)
        if isinstance(other, np.ndarray):
            raise TypeError("An NDArray does not combine with a NumPy array. Convert one with nd.array or asnumpy.")
        return NotImplemented

    def __eq__(self, other: object) -> Any:
        return self._combine(binary.EQUAL, other)

    def __ne__(self, other: object) -> Any:
        return self._combine(binary.NOT_EQUAL, other)

    __hash__ = Array.__hash__

    def __iadd__(self, other: Any) -> Self:
        return self._combine(binary.ADD, other, out=self)

    def __isub__(self, other: Any) -> Self:
        return self._combine(binary.SUBTRACT, other, out=self)

    def __imul__(self, other: Any) -> Self:
        return self._combine(binary.MULTIPLY, other, out=self)

    def __itruediv__(self, other: Any) -> Self:
        return self._combine(binary.DIVIDE, other, out=self)

    def __imod__(self, other: Any) -> Self:
        return self._combine(binary.MODULO, other, out=self)


def zeros_of(spec: Spec) -> Any:
    """Return an array of zeros of any storage type."""
    if spec.stype == DENSE:
        return filled(spec, 0)
    indptr = np.zeros(spec.shape[0] + 1, np.int64) if spec.stype == CSR else None
    return from_parts(spec, np.empty((0,) if spec.stype == CSR else (0, *spec.shape[1:])), np.empty(0), indptr)


set_array_class(DENSE, NDArray)
