"""The array class of `mx.np`."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import from_numpy
from mxcy.base import DENSE
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.numpy import _indexing, _products, _reductions, _shapes, _sorting, _ufuncs
from mxcy.numpy._handles import adopt, apply, as_nd, as_numpy, set_numpy_class, shortcut
from mxcy.numpy._host import on_host
from mxcy.numpy._operands import Array, ArrayLike, Axes, check_order, into
from mxcy.ops import binary, unary
from mxcy.ops.binary import Function, is_number
from mxcy.ops.elementwise import Convert, Copy
from mxcy.ops.ufuncs import Compare, CompareWithScalar

Method = Callable[[Any, Any], Any]
Kind = DTypeLike | None
# NumPy's give complex eigenvalues, and square factors.
_UNLIKE_NUMPYS = ("eig", "eigvals", "svd")
_OPERANDS = (NDArray, int, float, np.ndarray, list, tuple, range)


def _is_operand(value: Any) -> bool:
    return isinstance(value, _OPERANDS) or is_number(value)


def _operator(function: Callable[..., Array], reflected: bool = False) -> Method:
    def method(self: Array, other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        return function(other, self) if reflected else function(self, other)

    return method


def _in_place(function: Callable[..., Array]) -> Method:
    return lambda self, other: function(self, other, self) if _is_operand(other) else NotImplemented


def _operators(function: Callable[..., Array], forms: Function | None = None) -> tuple[Method, Method, Method]:
    """Return the plain, the reflected and the in-place method. With `forms`, floats take the quick way."""
    plain, reflected, in_place = _operator(function), _operator(function, True), _in_place(function)
    if forms is None:
        return plain, reflected, in_place
    return (
        shortcut(forms.broadcasting, forms.with_scalar, plain),
        shortcut(forms.broadcasting, forms.scalar_first, reflected, reflected=True),
        shortcut(forms.broadcasting, forms.with_scalar, in_place, in_place=True),
    )


def _comparison(function: Callable[..., Array]) -> Any:
    test = function.__name__
    return shortcut(Compare(test), functools.partial(CompareWithScalar, test), _operator(function))


def _own_version(function: Any) -> Any:
    """Return `mx.np`'s function of the same name and meaning as one of NumPy's, or None."""
    is_linalg = "linalg" in getattr(function, "__module__", "")
    own = vars(sys.modules["mxcy.numpy.linalg" if is_linalg else "mxcy.numpy"]).get(function.__name__)
    return own if inspect.isfunction(own) and function.__name__ not in _UNLIKE_NUMPYS else None


def _for_numpy(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Answer a call of one of NumPy's functions. Arguments that `mx.np`'s refuses are left to NumPy, on the host."""
    if own := _own_version(function):
        # From these on, MXNet's parameters are not in NumPy's order.
        positional = own.__code__.co_varnames[: min(len(args), own.__code__.co_argcount)]
        if not {"keepdims", "out", "normed"}.intersection(positional):
            with contextlib.suppress(TypeError, ValueError, NotImplementedError):
                return own(*args, **kwargs)
    return on_host(function, *args, **kwargs)


class ndarray(NDArray):
    """An array with NumPy's indexing, broadcasting and methods, on any context, and with autograd.

    Make one with `array`, `zeros` and the like. `as_nd_ndarray` gives the same memory as one of `mx.nd`'s arrays.
    """

    __slots__ = ()
    __module__ = "mxcy.numpy"
    __array_priority__ = 1001.0
    _is_numpy = True

    @property
    def dtype(self) -> np.dtype:
        """The data type of the values."""
        return self._spec.dtype

    @property
    def itemsize(self) -> int:
        """The bytes of one value."""
        return self._spec.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all values."""
        return self._spec.nbytes

    # Reading

    def item(self, *args: Any) -> Any:
        """Return the only value, or the one at a position, as a Python number."""
        return self.asnumpy().item(*args)

    def tolist(self) -> Any:
        """Return the values as nested lists of Python numbers."""
        return self.asnumpy().tolist()

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"Only an integer with no axes is an index, and this is {self._spec}.")
        return self.item()

    def __repr__(self) -> str:
        text = np.array2string(self.asnumpy(), separator=", ", prefix="array(")
        notes = [f"shape={self.shape}"] * (self.size == 0 and self.ndim > 1)
        notes += [f"dtype={self.dtype}"] * (self.dtype not in (np.float32, np.bool_))
        notes += [f"ctx={self.ctx}"] * (self.ctx.device_type == "gpu")
        return f"array({', '.join([text, *notes])})"

    def __str__(self) -> str:
        return str(self.asnumpy()) + f" @{self.ctx}" * (self.ctx.device_type == "gpu" and self.ndim > 0)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and self.size == 1 else format(str(self), spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.asnumpy(), self.ctx)

    # NumPy's functions

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "at" and isinstance(inputs[0], NDArray):
            return NotImplemented
        if method != "__call__":
            return on_host(getattr(ufunc, method), *inputs, **kwargs)
        if len(kwargs.get("out", ())) == 1:
            (kwargs["out"],) = kwargs["out"]
        return _for_numpy(ufunc, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return _for_numpy(function, args, kwargs)

    # Copies and conversions

    def as_np_ndarray(self) -> Self:
        """Return this array."""
        return self

    def as_nd_ndarray(self) -> NDArray:
        """Return an NDArray on the same memory, and with the same gradient."""
        return as_nd(self)

    def _alike(self, other: NDArray) -> Any:
        return as_numpy(other)

    def copy(self, order: str = "C") -> Self:
        """Return a copy on the same context."""
        check_order(order)
        return apply(Copy(), self)

    def copyto(self, other: NDArray | Context) -> Any:
        """Copy the values into an array of the same shape, or into a new one on a context. Return the copy."""
        return apply(Convert(self.dtype, other), self) if isinstance(other, Context) else super().copyto(other)

    def as_in_ctx(self, ctx: Context) -> Self:
        """Return this array if it is on `ctx`, and else a copy that is."""
        return self if ctx == self._spec.ctx else self.copyto(ctx)

    def astype(  # type: ignore[override]
        self, dtype: DTypeLike, order: str = "K", casting: str = "unsafe", subok: bool = True, copy: bool = True
    ) -> Self:
        """Return the values as `dtype`. Without `copy`, an array that already has it is returned itself."""
        check_order(order)
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):  # type: ignore[arg-type]
            raise TypeError(f"{self.dtype} cannot become {np.dtype(dtype)} by the rule {casting!r}.")
        return adopt(super().astype(dtype, copy))

    def tostype(self, stype: str) -> Any:
        """Return a copy in the storage type `stype`. Sparse arrays are those of `nd.sparse`."""
        return self.copy() if stype == DENSE else super().tostype(stype)

    # Autograd

    @property
    def grad(self) -> Any:
        """The gradient array that `attach_grad` made, or None."""
        return as_numpy(super().grad)

    def detach(self) -> Self:
        """Return an array on the same memory through which no gradient flows."""
        return adopt(self._view(self._spec))

    # Shapes and positions

    __getitem__ = _indexing.get
    __setitem__ = _indexing.put

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: ArrayLike) -> bool:
        return bool(_reductions.any(self == value))

    def fill(self, value: float) -> None:
        """Overwrite every value."""
        self[...] = value

    def reshape(self, *shape: Any, order: str = "C") -> Self:  # type: ignore[override]
        """Return a view in another shape, given as one sequence or as separate lengths. One of them may be -1."""
        return _shapes.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    reshape_view = reshape

    def flatten(self, order: str = "C") -> Self:  # type: ignore[override]
        """Return a copy of the values along one axis."""
        return _shapes.ravel(self, order).copy()

    def transpose(self, *axes: Any) -> Self:  # type: ignore[override]
        """Return a copy with the axes in the given order, as one sequence or as separate axes, or else reversed."""
        return _shapes.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    @property
    def T(self) -> Self:
        """A copy with the axes reversed. An array with fewer than two axes is returned itself."""
        return _shapes.transpose(self)

    def sort(self, axis: int = -1, kind: str | None = None, order: None = None) -> None:  # type: ignore[override]
        """Sort along `axis`, in place."""
        into(self, _sorting.sort(self, axis, kind, order))

    def take(self, indices: ArrayLike, axis: int | None = None, mode: str = "raise") -> Self:  # type: ignore[override]
        """See `take`."""
        return _indexing.take(self, indices, axis, mode)

    def clip(self, min: ArrayLike = None, max: ArrayLike = None, out: Array = None) -> Self:  # type: ignore[override]
        """See `clip`."""
        return _ufuncs.clip(self, min, max, out)

    # These have `out` before `keepdims`, as NumPy's methods do, and the functions have not.

    def sum(self, axis: Axes = None, dtype: Kind = None, out: Array = None, keepdims: bool = False) -> Self:  # type: ignore[override]
        """See `sum`."""
        return _reductions.sum(self, axis, dtype, keepdims, None, out)

    def max(self, axis: Axes = None, out: Array = None, keepdims: bool = False) -> Self:  # type: ignore[override]
        """See `max`."""
        return _reductions.max(self, axis, keepdims, out)

    def min(self, axis: Axes = None, out: Array = None, keepdims: bool = False) -> Self:  # type: ignore[override]
        """See `min`."""
        return _reductions.min(self, axis, keepdims, out)

    def all(self, axis: Axes = None, out: Array = None, keepdims: bool = False) -> Self:
        """See `all`."""
        return _reductions.all(self, axis, keepdims, out)

    def any(self, axis: Axes = None, out: Array = None, keepdims: bool = False) -> Self:
        """See `any`."""
        return _reductions.any(self, axis, keepdims, out)

    # Arithmetic

    __add__, __radd__, __iadd__ = _operators(_ufuncs.add, binary.ADD)
    __sub__, __rsub__, __isub__ = _operators(_ufuncs.subtract, binary.SUBTRACT)
    __mul__, __rmul__, __imul__ = _operators(_ufuncs.multiply, binary.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _operators(_ufuncs.divide, binary.DIVIDE)
    __mod__, __rmod__, __imod__ = _operators(_ufuncs.mod, binary.MODULO)
    __pow__, __rpow__, __ipow__ = _operators(_ufuncs.power, binary.POWER)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(_ufuncs.floor_divide)
    __matmul__, __rmatmul__, __imatmul__ = _operators(_products.matmul)
    __and__, __rand__, __iand__ = _operators(_ufuncs.bitwise_and)
    __or__, __ror__, __ior__ = _operators(_ufuncs.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(_ufuncs.bitwise_xor)
    __eq__, __ne__ = _comparison(_ufuncs.equal), _comparison(_ufuncs.not_equal)
    __gt__, __ge__ = _comparison(_ufuncs.greater), _comparison(_ufuncs.greater_equal)
    __lt__, __le__ = _comparison(_ufuncs.less), _comparison(_ufuncs.less_equal)
    __hash__ = NDArray.__hash__
    __abs__, __invert__, __pos__ = _ufuncs.abs, _ufuncs.invert, _ufuncs.positive
    __ceil__, __floor__, __round__, __trunc__ = _ufuncs.ceil, _ufuncs.floor, _ufuncs.around, _ufuncs.trunc

    def __neg__(self) -> Self:
        return apply(unary.negative, self)


# The methods that are functions of `mx.np` with the array as their first argument.
for _module, _names in (
    (_indexing, "diagonal nonzero trace"),
    (_products, "dot"),
    (_reductions, "argmax argmin cumsum mean prod ptp std var"),
    (_shapes, "ravel repeat squeeze swapaxes"),
    (_sorting, "argsort"),
    (_ufuncs, "round"),
):
    for _name in _names.split():
        setattr(ndarray, _name, getattr(_module, _name))


def _restore(values: np.ndarray, ctx: Context) -> Array:
    return adopt(from_numpy(values, ctx))


set_numpy_class(ndarray)
