"""Functions that work value by value. Of numbers alone, they give a number."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.numpy._handles import adopt, apply, are_alike
from mxcy.numpy._operands import (
    BOOL,
    Array,
    ArrayLike,
    as_array,
    as_real,
    check_target,
    common_type,
    context_of,
    converted,
    filled,
    into,
    promoted,
    real_type,
)
from mxcy.ops import binary
from mxcy.ops.binary import Function, is_number
from mxcy.ops.elementwise import Clip, Copy
from mxcy.ops.operator import OPERATORS, Operator
from mxcy.ops.ufuncs import Compare, CompareWithScalar, RoundToEven, Select, Ufunc

__all__ = [
    "abs",
    "absolute",
    "add",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "equal",
    "exp",
    "expm1",
    "fabs",
    "fix",
    "floor",
    "floor_divide",
    "gcd",
    "greater",
    "greater_equal",
    "hypot",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "lcm",
    "ldexp",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "nan_to_num",
    "negative",
    "not_equal",
    "positive",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "round_",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
]

Unary = Callable[..., Array]
Binary = Callable[..., Array]
_READY = (NDArray, int, float)
_SELECT = Select()


def _named(function: Any, name: str, summary: str) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return function


def _run(op: Operator, inputs: tuple[Array, ...], dtype: np.dtype, out: Array | None) -> Array:
    if out is None:
        return adopt(invoke(op, inputs))
    check_target(out, dtype)
    return invoke(op, inputs, out)


def _operands(x1: ArrayLike, x2: ArrayLike) -> Sequence[Any]:
    """Return numbers as they are, and all else as arrays."""
    if isinstance(x1, _READY) and isinstance(x2, _READY):
        return x1, x2
    return [x if isinstance(x, NDArray) or is_number(x) else as_array(x, context_of((x1, x2))) for x in (x1, x2)]


# One operand


def _unary(name: str, op: Operator | None = None, *, real: bool = True) -> Unary:
    """With `real`, integers are converted to floats first."""
    op = op or OPERATORS[name]()

    def function(x: ArrayLike, out: Array | None = None) -> Array:
        if not isinstance(x, NDArray):
            if is_number(x):
                return getattr(np, name)(x)
            x = as_array(x)
        if real and x._spec.dtype.kind != "f":
            x = as_real(x)
        return adopt(invoke(op, (x,))) if out is None else _run(op, (x,), x._spec.dtype, out)

    return _named(function, name, op.__doc__ or "")


arccos, arccosh, arcsin, arcsinh, arctan = map(_unary, ("arccos", "arccosh", "arcsin", "arcsinh", "arctan"))
arctanh, cos, cosh, sin, sinh, tan, tanh = map(_unary, ("arctanh", "cos", "cosh", "sin", "sinh", "tan", "tanh"))
exp, expm1, log, log10, log1p, log2 = map(_unary, ("exp", "expm1", "log", "log10", "log1p", "log2"))
cbrt, degrees, radians, sqrt = map(_unary, ("cbrt", "degrees", "radians", "sqrt"))
abs, ceil, floor, trunc = (_unary(name, real=False) for name in ("abs", "ceil", "floor", "trunc"))
negative, reciprocal, sign, square = (_unary(name, real=False) for name in ("negative", "reciprocal", "sign", "square"))
fabs = _unary("fabs", OPERATORS["abs"]())
positive = _unary("positive", Copy(), real=False)
rint = _unary("rint", RoundToEven())
absolute, deg2rad, fix, rad2deg = abs, radians, trunc, degrees


def _composed(name: str, summary: str, compute: Callable[[Array], Array]) -> Unary:
    def function(x: ArrayLike, out: Array | None = None) -> Array:
        return getattr(np, name)(x) if is_number(x) else into(out, compute(as_array(x)))

    return _named(function, name, f"Return {summary}.")


def _inverted(x: Array) -> Array:
    if x.dtype.kind == "f":
        raise TypeError(f"invert takes integers or bools, not {x.dtype}.")
    return equal(x, 0) if x.dtype == BOOL else apply(Ufunc("invert", x.dtype), x)


isfinite = _composed("isfinite", "where values are neither infinite nor NaN", lambda x: less(abs(x), math.inf))
isinf = _composed("isinf", "where values are infinite", lambda x: equal(abs(x), math.inf))
isnan = _composed("isnan", "where values are NaN", lambda x: not_equal(x, x))
isneginf = _composed("isneginf", "where values are minus infinity", lambda x: equal(x, -math.inf))
isposinf = _composed("isposinf", "where values are plus infinity", lambda x: equal(x, math.inf))
logical_not = _composed("logical_not", "where values are zero", lambda x: equal(x, 0))
signbit = _composed("signbit", "where the sign bit is set", lambda x: apply(Ufunc("signbit", BOOL), as_real(x)))
invert = bitwise_not = _composed("invert", "integers or bools with every bit flipped", _inverted)


def around(x: ArrayLike, decimals: int = 0, out: Array | None = None) -> Array:
    """Round to `decimals` places after the point. Halves go to the even neighbour."""
    if is_number(x):
        return np.around(x, decimals)
    x = as_array(x)
    if x.dtype.kind != "f":
        return into(out, converted(around(converted(x, np.float64), decimals), x.dtype) if decimals < 0 else +x)
    if decimals < 0:
        return multiply(rint(x / 10.0**-decimals), 10.0**-decimals, out)
    return divide(rint(x * 10.0**decimals), 10.0**decimals, out) if decimals else rint(x, out)


round = round_ = around


def nan_to_num(
    x: ArrayLike, copy: bool = True, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Replace NaN and the infinities, by default with 0 and the largest numbers. Without `copy`, do it in place."""
    x = result = as_array(x)
    if x.dtype.kind != "f":
        return +x if copy else x
    largest = float(np.finfo(x.dtype).max)
    for test, given, default in ((isnan, nan, 0.0), (isposinf, posinf, largest), (isneginf, neginf, -largest)):
        result = select_where(test(x), default if given is None else given, result)
    return into(None if copy else x, result)


# Two operands


def _arithmetic(name: str, function: Function, summary: str, *, real: bool = False) -> Binary:
    def compute(x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        if out is None and not real and are_alike((x1, x2)):
            return apply(function.broadcasting, x1, x2)
        x1, x2 = operands = _operands(x1, x2)
        if not isinstance(x1, NDArray) and not isinstance(x2, NDArray):
            return getattr(np, name)(x1, x2)
        dtype = real_type(common_type(operands)) if real else common_type(operands)
        if not isinstance(x2, NDArray):
            return _run(function.with_scalar(x2), (converted(x1, dtype),), dtype, out)
        if not isinstance(x1, NDArray):
            return _run(function.scalar_first(x1), (converted(x2, dtype),), dtype, out)
        return _run(x1._form(function, x2), (converted(x1, dtype), converted(x2, dtype)), dtype, out)

    return _named(compute, name, f"Return {summary}.")


add = _arithmetic("add", binary.ADD, "`x1 + x2`")
subtract = _arithmetic("subtract", binary.SUBTRACT, "`x1 - x2`")
multiply = _arithmetic("multiply", binary.MULTIPLY, "`x1 * x2`")
divide = true_divide = _arithmetic("divide", binary.DIVIDE, "`x1 / x2`, in floating point", real=True)
mod = remainder = _arithmetic("remainder", binary.MODULO, "`x1 % x2`, which has the sign of `x2`")
power = _arithmetic("power", binary.POWER, "`x1 ** x2`")
maximum = _arithmetic("maximum", binary.MAXIMUM, "the larger of each pair of values")
minimum = _arithmetic("minimum", binary.MINIMUM, "the smaller of each pair of values")
hypot = _arithmetic("hypot", binary.HYPOT, "`sqrt(x1 ** 2 + x2 ** 2)`", real=True)
_truncating_divide = _arithmetic("divide", binary.DIVIDE, "`x1 / x2` in their common type")


def _predicate(name: str, test: str, mirrored: str, summary: str) -> Binary:
    of_arrays = Compare(test)

    def compute(x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        x1, x2 = _operands(x1, x2)
        if isinstance(x1, NDArray) and isinstance(x2, NDArray):
            return _run(of_arrays, (x1, x2), BOOL, out)
        if isinstance(x1, NDArray):
            return _run(CompareWithScalar(test, x2), (x1,), BOOL, out)
        if isinstance(x2, NDArray):
            return _run(CompareWithScalar(mirrored, x1), (x2,), BOOL, out)
        return getattr(np, name)(x1, x2)

    return _named(compute, name, f"Return where {summary}, as bools.")


equal: Binary = _predicate("equal", "equal", "equal", "`x1 == x2`")
not_equal: Binary = _predicate("not_equal", "not_equal", "not_equal", "`x1 != x2`")
greater = _predicate("greater", "greater", "less", "`x1 > x2`")
greater_equal = _predicate("greater_equal", "greater_equal", "less_equal", "`x1 >= x2`")
less: Binary = _predicate("less", "less", "greater", "`x1 < x2`")
less_equal = _predicate("less_equal", "less_equal", "greater_equal", "`x1 <= x2`")
logical_and = _predicate("logical_and", "and", "and", "both values are not zero")
logical_or = _predicate("logical_or", "or", "or", "at least one value is not zero")
logical_xor = _predicate("logical_xor", "xor", "xor", "exactly one value is not zero")


def _combining(name: str, summary: str, compute: Callable[[Array, Array], Array], *, real: bool = False) -> Binary:
    def function(x1: ArrayLike, x2: ArrayLike, out: Array | None = None) -> Array:
        if is_number(x1) and is_number(x2):
            return getattr(np, name)(x1, x2)
        return into(out, compute(*promoted(x1, x2, real=real)))

    return _named(function, name, f"Return {summary}.")


def _of_integers(name: str, summary: str, of_bools: Binary | None = None) -> Binary:
    def compute(x1: Array, x2: Array) -> Array:
        if x1.dtype == BOOL and of_bools:
            return of_bools(x1, x2)
        if x1.dtype.kind not in "iu":
            raise TypeError(f"{name} takes integers, not {x1.dtype}.")
        return apply(Ufunc(name, x1.dtype), x1, x2)

    return _combining(name, summary, compute)


def _floor_divide(x1: Array, x2: Array) -> Array:
    # By way of the remainder, so that the two agree where x1 / x2 rounds up to a whole number.
    if x1.dtype.kind == "f":
        return rint((x1 - x1 % x2) / x2)
    wide1, wide2 = converted(x1, np.int64), converted(x2, np.int64)
    return converted(_truncating_divide(wide1 - wide1 % wide2, wide2), x1.dtype)


def _logaddexp(x1: Array, x2: Array) -> Array:
    # The difference of two equal infinities is NaN.
    return select_where(x1 == x2, (x1 + x2) / 2 + math.log(2), maximum(x1, x2) + log1p(exp(-abs(x1 - x2))))


bitwise_and = _of_integers("bitwise_and", "`x1 & x2`", logical_and)
bitwise_or = _of_integers("bitwise_or", "`x1 | x2`", logical_or)
bitwise_xor = _of_integers("bitwise_xor", "`x1 ^ x2`", logical_xor)
gcd = _of_integers("gcd", "the greatest common divisors")
lcm = _of_integers("lcm", "the least common multiples")
floor_divide = _combining("floor_divide", "`x1 // x2`", _floor_divide)
arctan2 = _combining(
    "arctan2", "the angles of the points (x2, x1)", lambda y, x: apply(Ufunc("arctan2", y.dtype), y, x), real=True
)
copysign = _combining(
    "copysign", "`x1` with the signs of `x2`", lambda a, b: select_where(signbit(b), -abs(a), abs(a)), real=True
)
ldexp = _combining("ldexp", "`x1 * 2 ** x2`", lambda a, b: a * 2**b, real=True)
logaddexp = _combining("logaddexp", "`log(exp(x1) + exp(x2))`, without overflow", _logaddexp, real=True)


# Three operands


def select_where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
    if not isinstance(condition, NDArray):
        condition = as_array(condition, context_of((x, y)))
    if not isinstance(x, NDArray) and not isinstance(y, NDArray):
        x = filled((), x, real_type(BOOL), condition.ctx) if is_number(x) and is_number(y) else x
        x, y = (each if is_number(each) else as_array(each, condition.ctx) for each in (x, y))
    return apply(_SELECT, converted(condition, BOOL), *promoted(x, y))


def clip(a: ArrayLike, a_min: ArrayLike = None, a_max: ArrayLike = None, out: Array | None = None) -> Array:
    """Limit the values to a range, whose bounds are numbers or arrays. None leaves a side open."""
    a = as_array(a)
    if is_number(a_min) and is_number(a_max):
        dtype = common_type((a, a_min, a_max))
        return _run(Clip(a_min, a_max), (converted(a, dtype),), dtype, out)
    if a_min is None and a_max is None:
        raise ValueError("clip needs at least one of a_min and a_max.")
    if a_max is None:
        return maximum(a, a_min, out)
    return minimum(a if a_min is None else maximum(a, a_min), a_max, out)


def isclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    """Return where `abs(a - b) <= atol + rtol * abs(b)`. With `equal_nan`, NaN is close to NaN."""
    a, b = promoted(a, b, real=True)
    close = (abs(a - b) <= abs(b) * rtol + atol) & isfinite(b) | (a == b)
    return close | isnan(a) & isnan(b) if equal_nan else close
