"""The elementwise operators that `mx.np` needs beside MXNet's: those with bools, and NumPy's rarer functions."""

from typing import Literal

import numpy as np

from mxcy.ops.attributes import DType, Scalar
from mxcy.ops.elementwise import Elementwise, Formula, broadcast_shape, full_like, unbroadcast
from mxcy.ops.inference import Shape, Type, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value
from mxcy.ops.unary import square


class Predicate(Elementwise, Stepwise):
    """A test of two operands of any data types, as bools."""

    test: Literal["equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "and", "or", "xor"]

    @property
    def steps(self) -> tuple[Formula, ...]:
        return ((self.test, 0, 1),)

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*broadcast_shape(*shapes[:-1]))

    def dtypes(self, *types: Type) -> None:
        types[-1].require(np.bool_)


class Compare(Predicate):
    name = "_compare"
    inputs = ("lhs", "rhs")


class CompareWithScalar(Predicate):
    name = "_compare_scalar"
    scalar: Scalar


class Select(Elementwise):
    """`x` where the bool `condition` holds, and `y` elsewhere. All three broadcast."""

    name = "_select"
    inputs = ("condition", "x", "y")
    formula = ("where", 0, 1, 2)

    def shapes(self, condition: Shape, x: Shape, y: Shape, out: Shape) -> None:
        out.require(*broadcast_shape(condition, x, y))

    def dtypes(self, condition: Type, x: Type, y: Type, out: Type) -> None:
        condition.require(np.bool_)
        same_type(x, y, out)

    def gradient(self, grad: Value, condition: Value, x: Value, y: Value, out: Value) -> Gradients:
        zeros = full_like(grad, 0)
        shares = self(condition, grad, zeros), self(condition, zeros, grad)
        return None, *map(unbroadcast, shares, (x.shape, y.shape))


class RoundToEven(Elementwise, Stepwise):
    """The nearest integers, and for halves the even one."""

    name = "_round_to_even"
    formula = (
        "where",
        ("equal", ("abs", ("subtract", 0, ("trunc", 0))), 0.5),
        ("multiply", ("round", ("multiply", 0, 0.5)), 2.0),
        ("round", 0),
    )


class Ufunc(Operator):
    """NumPy's `function` of arrays that broadcast, as `dtype`. Only that of `arctan2` is not a step function."""

    name = "_ufunc"
    variadic = True
    function: Literal["arctan2", "bitwise_and", "bitwise_or", "bitwise_xor", "gcd", "invert", "lcm", "signbit"]
    dtype: DType

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*broadcast_shape(*shapes[:-1]))

    def dtypes(self, *types: Type) -> None:
        same_type(*types[:-1])
        types[-1].require(self.dtype)

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        if self.function != "arctan2":
            return (None,) * (len(values) - 1)
        y, x, _ = values
        slope = grad / (square(x) + square(y))
        return unbroadcast(slope * x, y.shape), unbroadcast(-slope * y, x.shape)
