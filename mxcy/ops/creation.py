"""Operators that make ranges, identity matrices and constants."""

import math
from typing import Annotated

import numpy as np

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.attributes import SCALAR, DType, Ints, Kind
from mxcy.ops.inference import UNKNOWN, Shape, Type
from mxcy.ops.operator import Stepwise, register

# As exact as a `Scalar`, but part of the binding, since it decides the shape. An equal `Kind` would be `SCALAR`.
Exact = Annotated[float, Kind(lambda value: SCALAR.convert(value), "float")]


class Creating(Stepwise):
    inputs = ()

    def dtypes(self, out: Type) -> None:
        out.require(self.attributes["dtype"])


@register("_arange")
class Arange(Creating):
    """Count from `start` up to `stop` by `step`, and give each value `repeat` times.

    With no `stop`, count from 0 up to `start`, or with `infer_range` from `start` as far as a symbol needs.
    For an integer `dtype`, the bounds decide how many values there are, and then `start` and `step` are cut.
    """

    start: Exact
    stop: Exact | None = None
    step: Exact = 1.0
    repeat: int = 1
    infer_range: bool = False
    ctx: Context | None = None
    dtype: DType = "float32"  # type: ignore[assignment]

    def check(self) -> None:
        if not self.step or self.repeat < 1 or not math.isfinite(self.start + (self.stop or 0) + self.step):
            raise MXNetError("the bounds and step must be finite, step must not be 0, and repeat must be positive.")

    @property
    def first(self) -> float:
        return 0 if self.stop is None and not self.infer_range else self.start

    def shapes(self, out: Shape) -> None:
        if self.stop is None and self.infer_range:
            out.require(UNKNOWN)
            return
        bounds = (self.first, self.start if self.stop is None else self.stop, self.step)
        if all(bound == int(bound) for bound in bounds):
            count = -((int(bounds[0]) - int(bounds[1])) // int(self.step))
        else:
            count = math.ceil((bounds[1] - bounds[0]) / self.step)
        out.require(max(0, count) * self.repeat)


@register("_linspace")
class Linspace(Creating):
    """Return `num` evenly spaced values from `start` to `stop`, which is left out without `endpoint`."""

    start: float
    stop: float
    num: int
    endpoint: bool = True
    ctx: Context | None = None
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, out: Shape) -> None:
        out.require(self.num)


@register("_eye")
class Eye(Creating):
    """Return `N` rows and `M` columns, or `N` if that is 0, with ones `k` diagonals above the main one."""

    N: int
    M: int = 0
    k: int = 0
    ctx: Context | None = None
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, out: Shape) -> None:
        out.require(self.N, self.M or self.N)


class Constant(Creating):
    """An array whose values are the bytes in `_values`."""

    name = "_constant"
    shape: Ints
    dtype: DType
    ctx: Context
    _values: bytes

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self._values, self.dtype).reshape(self.shape)

    def shapes(self, out: Shape) -> None:
        out.require(*self.shape)

    def __repr__(self) -> str:
        return self.name
