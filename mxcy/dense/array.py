"""The array class."""

import functools
import importlib
import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import Array, Spec, from_numpy, from_parts, set_array_class, to_numpy
from mxcy._core.dispatch import invoke, invoke_all, is_recording, shortcut
from mxcy._tape import Leaf, Scope, filled, propagate
from mxcy.base import CSR, DENSE, MXNetError, as_dtype
from mxcy.context import Context, gpu_back_end
from mxcy.dense import dlpack, indexing
from mxcy.dense._generated import OperatorMethods
from mxcy.ops import binary
from mxcy.ops.arithmetic import Arithmetic
from mxcy.ops.binary import Function, is_number
from mxcy.ops.elementwise import CastStorage, Convert, Copy, Stretch
from mxcy.ops.matrix import BatchDot, Dot
from mxcy.ops.rearranging import split_v2
from mxcy.ops.shape import BroadcastLike, ExpandDims, Flatten, Reshape, Reshaping, Squeeze, Transpose
from mxcy.ops.slicing import SliceAssign, SliceAssignScalar
from mxcy.ops.view import View
from mxcy.util import is_np_shape

_ALL = slice(None)


@functools.lru_cache(maxsize=4096)
def _items(spec: Spec, count: int | None) -> Spec:
    """Return the spec of `count` items along the first axis, or of one item without that axis."""
    return spec.replace(spec.shape[1:] or (1,) if count is None else (count, *spec.shape[1:]))


@functools.lru_cache(maxsize=4096)
def _reshaped(spec: Spec, codes: tuple[int, ...], reverse: bool) -> Spec:
    try:
        return Reshape(codes, reverse).infer((spec,))[0]
    except MXNetError as error:
        # Where 0 cannot be a code it is a length, and () is the shape with no axes.
        if min(codes, default=0) >= 0 and math.prod(codes) == spec.size:
            return spec.replace(codes, stype=DENSE)
        raise ValueError(str(error)) from None


@functools.cache
def _numpy_handles() -> Any:
    return importlib.import_module("mxcy.numpy._handles")


def _names_one_value(key: Any, ndim: int) -> bool:
    parts = [part for part in (key if isinstance(key, tuple) else (key,)) if part is not ...]
    return len(parts) == ndim and all(isinstance(part, int | np.integer) for part in parts)


class NDArray(Array, Arithmetic, OperatorMethods):
    """An array of values on one context.

    Operators return at once and compute in the background. Reading the values waits for them, and raises the error
    if computing them failed.
    """

    __slots__ = ()
    # NumPy's scalars and arrays leave mixed arithmetic to this class.
    __array_priority__ = 1000.0
    _is_numpy = False

    _apply = staticmethod(invoke)
    _apply_all = staticmethod(invoke_all)

    def __init__(self, handle: Any = None, writable: bool = True) -> None:
        """MXNet's constructor wraps a handle of its C library. There are none here, so this always raises."""
        super().__init__()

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

    # Sharing memory

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.capsule_of(self, writing=True, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (dlpack.CUDA, self.context.device_id) if self.context.device_type == "gpu" else dlpack.CPU

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.context.device_type != "gpu" or self.stype != DENSE:
            raise AttributeError("Only a dense array on a GPU has __cuda_array_interface__.")
        return gpu_back_end().sharing.array_interface(self)

    def to_dlpack_for_read(self) -> Any:
        """Return a DLPack capsule on this array's memory, once pending writes are done. It is only to be read."""
        return dlpack.capsule_of(self, writing=False)

    def to_dlpack_for_write(self) -> Any:
        """Return a DLPack capsule on this array's memory, once pending reads and writes are done."""
        return dlpack.capsule_of(self, writing=True)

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

    def as_np_ndarray(self) -> Any:
        """Return an `mx.np` array on the same memory, and with the same gradient. A sparse array stays as it is."""
        return _numpy_handles().as_numpy(self)

    def as_nd_ndarray(self) -> "NDArray":
        """Return this array. An `mx.np` array gives an NDArray on the same memory, and with the same gradient."""
        return self

    def _alike(self, other: "NDArray") -> Any:
        """Return `other` as an `mx.np` array if this is one, and else as it is."""
        return other

    def tostype(self, stype: str) -> Any:
        """Return a copy in the storage type `stype`."""
        return invoke(CastStorage(stype), (self,))

    # Views

    def _window(self, shape: tuple[int, ...], start: int = 0) -> "NDArray":
        """Return the values from flat position `start` on as `shape`, on the same memory."""
        spec = self._spec
        if is_recording() or spec.stype != DENSE:
            view = invoke(View(shape, start), (self,))
            if view._source and spec.stype == DENSE:
                view._source[0].whole = weakref.ref(self)
            return view
        return self._view(spec.replace(shape), start * spec.dtype.itemsize)

    def reshape(self, *lengths: Any, shape: Any = None, reverse: bool = False) -> "NDArray":
        """Return a view of the values in another shape, given as one sequence or as separate lengths.

        The shape may hold the codes 0, -1, -2, -3 and -4, which `nd.reshape` explains, as it does `reverse`.
        """
        if (shape is None) == (not lengths):
            raise TypeError("reshape takes the new shape once: as a sequence, as separate lengths, or as shape=.")
        if shape is None:
            shape = lengths[0] if len(lengths) == 1 else lengths
        if type(shape) is not tuple:
            shape = tuple(shape) if np.iterable(shape) else (shape,)
        spec = _reshaped(self._spec, shape, reverse)
        return self._window(spec.shape) if is_recording() or self._spec.stype != DENSE else self._view(spec)

    def _reshape_by(self, op: Reshaping, inplace: bool) -> "NDArray":
        return self._window(op.infer((self._spec,))[0].shape) if inplace else invoke(op, (self,))

    def flatten(self, inplace: bool = False) -> "NDArray":
        """Return a matrix in which all axes after the first are merged: a copy, or with `inplace` a view."""
        return self._reshape_by(Flatten(), inplace)

    def expand_dims(self, axis: int, inplace: bool = False) -> "NDArray":
        """Add an axis of the length 1 at the position `axis`, in a copy or with `inplace` in a view."""
        return self._reshape_by(ExpandDims(axis), inplace)

    def squeeze(self, axis: int | Sequence[int] | None = None, inplace: bool = False) -> "NDArray":
        """Drop the axes `axis`, or all of the length 1, in a copy or with `inplace` in a view."""
        return self._reshape_by(Squeeze(axis), inplace)

    def transpose(self, *order: Any, axes: Sequence[int] | None = None, out: Any = None, name: Any = None) -> Any:
        """Return a copy with the axes in the given order, as one sequence or as separate axes, or else reversed."""
        if order and axes is not None:
            raise TypeError("transpose takes the order of the axes only once.")
        return invoke(Transpose(order[0] if len(order) == 1 else order or axes), (self,), out)

    @property
    def T(self) -> Any:
        """A copy with the axes reversed. An array with fewer than two axes is returned itself."""
        return self if self.ndim < 2 else self.transpose()

    def broadcast_like(self, other: "NDArray", lhs_axes: Any = None, rhs_axes: Any = None) -> Any:  # type: ignore[override]
        """Repeat the axes of the length 1 to the shape of `other`, or only `lhs_axes` to its `rhs_axes`."""
        return invoke(BroadcastLike(lhs_axes, rhs_axes), (self, other))

    split_v2 = split_v2

    # Indexing

    def __getitem__(self, key: Any) -> Any:
        spec = self._spec
        if spec.nbytes and spec.shape and not is_recording():
            length = spec.shape[0]
            if type(key) is int and -length <= key < length and (spec.ndim > 1 or not is_np_shape()):
                return self._view(_items(spec, None), key % length * (spec.nbytes // length))
            if type(key) is slice and key.step is None:
                begin, end, _ = key.indices(length)
                return self._view(_items(spec, max(0, end - begin)), begin * (spec.nbytes // length))
        result = indexing.get(self, key)
        return result._window(()) if is_np_shape() and _names_one_value(key, spec.ndim) else result

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is slice and key == _ALL:
            key = ...
        if type(value) is type(self) is NDArray and (key is ... or type(key) is int) and not is_recording():
            target = self if key is ... else self[key]
            if value._spec is target._spec:
                target._assign(value)
                return
        indexing.put(self, key, value)

    def slice_assign(self, rhs: "NDArray", begin: Any, end: Any, step: Any) -> Self:
        """Overwrite the values that `slice` selects with `rhs`, and return this array."""
        return invoke(SliceAssign(begin, end, step), (self, rhs), self)

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> Self:
        """Overwrite the values that `slice` selects with the number `value`, and return this array."""
        return invoke(SliceAssignScalar(begin, end, step, value), (self,), self)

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
        if isinstance(other, NDArray):
            lhs, rhs = (other, self) if reflected else (self, other)
            return invoke(lhs._form(function, rhs), (lhs, rhs), out)
        if is_number(other):
            return invoke((function.scalar_first if reflected else function.with_scalar)(other), (self,), out)
        if isinstance(other, np.ndarray):
            raise TypeError("An NDArray does not combine with a NumPy array. Convert one with nd.array or asnumpy.")
        return NotImplemented

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, NDArray):
            return NotImplemented
        if other.ndim <= 2:
            return invoke(Dot(), (self, other))
        if self.ndim < 2:
            return (self._window((1, *self.shape)) @ other).squeeze(-2, inplace=True)
        batch = np.broadcast_shapes(self.shape[:-2], other.shape[:-2])
        stacks = (x if x.shape[:-2] == batch else Stretch(batch + x.shape[-2:])(x) for x in (self, other))
        return invoke(BatchDot(), tuple(stacks))

    __add__ = shortcut(binary.ADD.broadcasting, Arithmetic.__add__)
    __sub__ = shortcut(binary.SUBTRACT.broadcasting, Arithmetic.__sub__)
    __mul__ = shortcut(binary.MULTIPLY.broadcasting, Arithmetic.__mul__)
    __truediv__ = shortcut(binary.DIVIDE.broadcasting, Arithmetic.__truediv__)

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
