"""Operators that work value by value."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.graph.onnx.converters.elementwise import UNARY
from mxcy.onnx._export.builder import Builder, Tensor, write_all, writes
from mxcy.ops import binary


def _plain(name: str) -> Callable[..., Any]:
    return lambda g, op, *inputs: g(name, *inputs)


def _scaled(g: Builder, x: Tensor, factor: float) -> str:
    if x.dtype.kind == "f":
        return g("Mul", x, x.like(factor))
    return g.cast(g("Mul", g.cast(x, np.float64), np.asarray(factor)), x.dtype)


write_all({ours: _plain(name) for name, ours in UNARY.items()})
write_all(dict.fromkeys(("_copy", "BlockGrad", "MakeLoss", "make_loss", "cast_storage"), lambda g, op, x: x))
write_all(dict.fromkeys(("Cast", "amp_cast"), lambda g, op, x: g.cast(x, g.result.dtype)))
write_all(
    {
        "add_n": lambda g, op, *inputs: functools.reduce(functools.partial(g, "Add"), inputs),
        "degrees": lambda g, op, x: _scaled(g, x, math.degrees(1)),
        "hard_sigmoid": lambda g, op, x: g("HardSigmoid", x, alpha=op.alpha, beta=op.beta),
        "log10": lambda g, op, x: g("Div", g("Log", x), x.like(math.log(10))),
        "log2": lambda g, op, x: g("Div", g("Log", x), x.like(math.log(2))),
        "logical_not": lambda g, op, x: g.cast(g("Not", g.cast(x, bool)), x.dtype),
        "ones_like": lambda g, op, x: g.full(g("Shape", x), 1, x.dtype),
        "radians": lambda g, op, x: _scaled(g, x, math.radians(1)),
        "rsqrt": lambda g, op, x: g("Reciprocal", g("Sqrt", x)),
        "square": lambda g, op, x: g("Mul", x, x),
        "zeros_like": lambda g, op, x: g.full(g("Shape", x), 0, x.dtype),
    }
)


@writes("log1p")
def log1p(g: Builder, op: Any, x: Tensor) -> str:
    # Runtimes lack ONNX's own. In float64, the sum loses nothing that a float32 result would show, down to 1e-9.
    return g.cast(g("Log", g("Add", g.cast(x, np.float64), np.ones(()))), x.dtype)


@writes("expm1")
def expm1(g: Builder, op: Any, x: Tensor) -> str:
    return g.cast(g("Sub", g("Exp", g.cast(x, np.float64)), np.ones(())), x.dtype)


@writes("relu")
def relu(g: Builder, op: Any, x: Tensor) -> str:
    # Runtimes lack Relu for most integer types.
    return g("Relu", x) if x.dtype.kind == "f" else g("Mul", x, g.cast(g("Greater", x, x.like(0)), x.dtype))


@writes("Activation")
def activation(g: Builder, op: Any, x: Tensor) -> str:
    if op.act_type == "relu":
        return relu(g, op, x)
    return g("Softplus" if op.act_type == "softrelu" else op.act_type.capitalize(), x)


@writes("clip")
def clip(g: Builder, op: Any, x: Tensor) -> str:
    low, high = op.a_min, op.a_max
    if x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    return g("Clip", x, min=x.like(low), max=x.like(high))


@writes("where")
def where(g: Builder, op: Any, condition: Tensor, x: Tensor, y: Tensor) -> str:
    mask = g.cast(condition, bool)
    return g("Where", g("Unsqueeze", mask, axes=list(range(1, x.ndim))) if condition.ndim < x.ndim else mask, x, y)


def _modulo(g: Builder, a: Any, b: Any, dtype: np.dtype) -> str:
    # Our remainder by zero is 0, where ONNX's is NaN or an error.
    is_zero = g("Not", g.cast(b, bool))
    if dtype.kind != "f":
        return g("Mod", a, g("Add", b, g.cast(is_zero, dtype)))
    # ONNX's remainder of floats has the sign of `a`, and ours that of `b`.
    rest = g("Where", is_zero, np.zeros((), dtype), g("Mod", a, b, fmod=1))
    return g("Where", g("Less", g("Mul", g("Sign", rest), b), np.zeros((), dtype)), g("Add", rest, b), rest)


def _power(g: Builder, a: Any, b: Any, dtype: np.dtype) -> str:
    if dtype.kind != "i":
        return g("Pow", a, b)
    # Our whole 0 to a negative power is 0, and ONNX leaves it open. Any base above 1 gives 0.
    is_pole = g("And", g("Not", g.cast(a, bool)), g("Less", b, np.zeros((), dtype)))
    return g("Pow", g("Where", is_pole, np.asarray(2, dtype), a), b)


def _arithmetic(name: str) -> Callable[..., str]:
    return lambda g, a, b, dtype: g(name, a, b)


def _comparison(name: str) -> Callable[..., str]:
    return lambda g, a, b, dtype: g.cast(g(name, a, b), dtype)


def _logical(name: str) -> Callable[..., str]:
    return lambda g, a, b, dtype: g.cast(g(name, g.cast(a, bool), g.cast(b, bool)), dtype)


_BINARY: dict[binary.Function, Callable[..., str]] = {
    binary.ADD: _arithmetic("Add"),
    binary.SUBTRACT: _arithmetic("Sub"),
    binary.MULTIPLY: _arithmetic("Mul"),
    binary.DIVIDE: _arithmetic("Div"),
    binary.POWER: _power,
    binary.MAXIMUM: _arithmetic("Max"),
    binary.MINIMUM: _arithmetic("Min"),
    binary.MODULO: _modulo,
    binary.EQUAL: _comparison("Equal"),
    binary.NOT_EQUAL: lambda g, a, b, dtype: g.cast(g("Not", g("Equal", a, b)), dtype),
    binary.GREATER: _comparison("Greater"),
    binary.GREATER_EQUAL: _comparison("GreaterOrEqual"),
    binary.LESSER: _comparison("Less"),
    binary.LESSER_EQUAL: _comparison("LessOrEqual"),
    binary.AND: _logical("And"),
    binary.OR: _logical("Or"),
    binary.XOR: _logical("Xor"),
}


@writes(*(form.name for function in _BINARY for form in (function.same_shape, function.broadcasting)))
def of_two(g: Builder, op: Any, a: Tensor, b: Tensor) -> str:
    return _BINARY[op.function](g, a, b, a.dtype)


@writes(*(form.name for function in _BINARY for form in (function.with_scalar, function.scalar_first)))
def with_scalar(g: Builder, op: Any, x: Tensor) -> str:
    # Integers meet a scalar that their type cannot hold in floating point.
    limits = np.iinfo(x.dtype) if x.dtype.kind in "iu" else None
    is_held = x.dtype.kind == "f" or (limits and op.scalar % 1 == 0 and limits.min <= op.scalar <= limits.max)
    dtype = x.dtype if is_held else np.dtype(np.float64)
    operands = g.cast(x, dtype), np.asarray(op.scalar, dtype)
    result = _BINARY[op.function](g, *operands[:: -1 if op.reflected else 1], dtype)
    return result if is_held else g.cast(result, x.dtype)
