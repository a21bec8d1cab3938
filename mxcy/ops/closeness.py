"""Comparing arrays within a tolerance."""

import math

import numpy as np

from mxcy.ops.binary import AND, EQUAL, NOT_EQUAL, OR
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Stepwise, Value, register
from mxcy.ops.real import at_least_single
from mxcy.ops.unary import absolute


@register("_contrib_allclose")
class AllClose(Stepwise, Composite):
    """Return 1 if `|a - b| <= atol + rtol * |b|` holds everywhere, and else 0, as a uint8 array with no axes."""

    inputs = ("a", "b")
    rtol: float = 1e-5
    atol: float = 1e-8
    equal_nan: bool = True

    def shapes(self, a: Shape, b: Shape, out: Shape) -> None:
        same_shape(a, b)
        out.require()

    def dtypes(self, a: Type, b: Type, out: Type) -> None:
        same_type(a, b)
        out.require(np.uint8)

    def compose(self, *pair: Value) -> Value:
        a, b = (at_least_single(x) if np.dtype(x.dtype).kind == "f" else as_type(x, np.float64) for x in pair)
        gap = absolute(a - b)
        is_close = OR(AND(gap <= absolute(b) * self.rtol + self.atol, gap < math.inf), EQUAL(a, b))
        if self.equal_nan:
            is_close = OR(is_close, AND(NOT_EQUAL(a, a), NOT_EQUAL(b, b)))
        return as_type(shaped(EQUAL(shaped(1 - is_close, (a.size,)).sum(), 0), ()), np.uint8)
