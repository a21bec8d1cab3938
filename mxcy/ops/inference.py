"""Partly known shapes and data types. A rule states what must hold, and so infers in every direction."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, Self

import numpy as np

from mxcy.base import MXNetError


class Pending(Exception):
    """A rule needs a fact that is not known yet. Inference goes on elsewhere, and tries the rule again."""


class _Unknown(int):
    """A length that is not known. Arithmetic on it is unknown too, and a decision that depends on it is pending."""

    def _absorb(self, other: object) -> Self:
        return self

    def _postpone(self, *other: object) -> NoReturn:
        raise Pending

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _postpone
    __hash__ = int.__hash__

    def __neg__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return "?"


UNKNOWN: int = _Unknown(-1)


class Shape:
    """A shape of which some lengths, or even the number of axes, may be unknown. Reads like a tuple."""

    __slots__ = ("dims", "label")

    def __init__(self, label: str, dims: Iterable[int] | None = None) -> None:
        self.label = label
        self.dims = None if dims is None else tuple(dims)

    def require(self, *dims: int) -> None:
        """Merge in what a rule knows, or raise if it contradicts what was known."""
        known = self.dims
        if known is None:
            self.dims = dims
        elif len(known) != len(dims) or any(
            a is not UNKNOWN and b is not UNKNOWN and a != b for a, b in zip(known, dims)
        ):
            raise MXNetError(f"{self.label} has the shape {known}, where {dims} is needed.")
        else:
            self.dims = tuple(b if a is UNKNOWN else a for a, b in zip(known, dims))

    @property
    def complete(self) -> bool:
        return self.dims is not None and not any(length is UNKNOWN for length in self.dims)

    @property
    def size(self) -> int:
        return math.prod(self)

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    def __len__(self) -> int:
        return len(self[:])

    def __getitem__(self, key: int | slice) -> Any:
        if self.dims is None:
            raise Pending
        try:
            return self.dims[key]
        except IndexError:
            raise MXNetError(f"{self.label} has the shape {self.dims}, which has too few axes.") from None


class Type:
    """A data type that may be unknown."""

    __slots__ = ("dtype", "label")

    def __init__(self, label: str, dtype: np.dtype | None = None) -> None:
        self.label = label
        self.dtype = dtype

    def require(self, dtype: Any) -> None:
        """Merge in what a rule knows. None says nothing."""
        if dtype is None:
            return
        if self.dtype is not None and self.dtype != dtype:
            raise MXNetError(
                f"{self.label} is {self.dtype}, where {np.dtype(dtype)} is needed. Convert it with astype."
            )
        self.dtype = np.dtype(dtype)


def same_shape(*shapes: Shape) -> None:
    # Forwards, which gathers all that is known and blames the later of two that differ, and then back.
    known = None
    for shape in (*shapes, *reversed(shapes)):
        if known is not None:
            shape.require(*known)
        known = shape.dims


def same_type(*types: Type) -> None:
    known = next((each.dtype for each in types if each.dtype is not None), None)
    for each in types:
        each.require(known)


def axis_of(axis: int, ndim: int) -> int:
    """Return `axis` counted from the front."""
    if not -ndim <= axis < ndim:
        raise MXNetError(f"axis {axis} is outside an array of {ndim} axes.")
    return axis % ndim


def require_real(*types: Type) -> None:
    """Raise for a data type that is known, and is not floating point."""
    for each in types:
        if each.dtype is not None and each.dtype.kind != "f":
            raise MXNetError(f"{each.label} must be of a floating-point type, not {each.dtype}.")
