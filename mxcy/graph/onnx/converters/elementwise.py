"""Operators that work value by value."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.graph.node import Entry
from mxcy.graph.onnx.table import convert_all, converts
from mxcy.graph.onnx.values import TYPES, constant, filled, number, where, within_limit
from mxcy.ops import binary, unary
from mxcy.ops.binary import EQUAL, MAXIMUM, MINIMUM, NOT_EQUAL
from mxcy.ops.elementwise import as_type
from mxcy.ops.nn import SELU_SCALE, SELU_SLOPE
from mxcy.ops.operator import OPERATORS
from mxcy.ops.real import at_least_single
from mxcy.ops.unary import normal_cdf

# ONNX's names for our operators of one input, with no attributes.
UNARY = {
    **{name.capitalize(): name for name in "abs ceil cos cosh erf exp expm1 floor log log1p reciprocal".split()},  # noqa: SIM905
    **{name.capitalize(): name for name in "relu sigmoid sign sin sinh softsign sqrt tan tanh".split()},  # noqa: SIM905
    **{f"A{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    "Neg": "negative",
}
TESTS = {
    "And": binary.AND,
    "Or": binary.OR,
    "Xor": binary.XOR,
    "Equal": EQUAL,
    "Greater": binary.GREATER,
    "GreaterOrEqual": binary.GREATER_EQUAL,
    "Less": binary.LESSER,
    "LessOrEqual": binary.LESSER_EQUAL,
}
softplus, expm1 = unary.Activation("softrelu"), OPERATORS["expm1"]()


def _of_one(name: str) -> Callable[..., Entry]:
    return lambda x: OPERATORS[name]()(x)


def _test(function: binary.Function) -> Callable[..., Entry]:
    return lambda a, b: as_type(function(a, b), np.bool_)


def _of_all(function: Callable[..., Entry]) -> Callable[..., Entry]:
    return lambda *operands: functools.reduce(function, operands)


def clipped(x: Entry, low: Any, high: Any) -> Entry:
    x = x if low is None else MAXIMUM(x, low)
    return x if high is None else MINIMUM(x, high)


def elu(x: Entry, alpha: float = 1.0) -> Entry:
    return where(x > 0, x, expm1(MINIMUM(x, 0)) * alpha)


def hard_sigmoid(x: Entry, alpha: float = 0.2, beta: float = 0.5) -> Entry:
    return clipped(x * alpha + beta, 0, 1)


def rounded(x: Entry) -> Entry:
    """Round halves to the even neighbour. `rint` gives the lower one."""
    lower = OPERATORS["rint"]()(x)
    return where(EQUAL(x - lower, 0.5), lower + lower % 2, lower)


def _modulo(a: Entry, b: Entry) -> Entry:
    """Ours gives 0 for the divisor 0."""
    return where(b, a % b, math.nan) if a.dtype.kind == "f" else a % b


def _remainder(a: Entry, b: Entry) -> Entry:
    """The remainder with the sign of `a`."""
    if a.dtype.kind == "f":
        return _modulo(abs(a), abs(b)) * unary.sign(a)
    rest = a % b
    return rest - b * NOT_EQUAL(rest, 0) * NOT_EQUAL(a < 0, b < 0)


def _power(base: Entry, exponent: Entry) -> Entry:
    dtype = base.dtype if base.dtype.kind == "f" else np.result_type(base.dtype, exponent.dtype)
    return as_type(as_type(base, dtype) ** as_type(exponent, dtype), base.dtype)


def _in_float32(function: Callable[..., Entry]) -> Callable[..., Entry]:
    return functools.wraps(function)(lambda x, **settings: as_type(function(at_least_single(x), **settings), x.dtype))


def _gelu(x: Entry, approximate: str = "none") -> Entry:
    if approximate == "tanh":
        return x * (unary.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) * 0.5 + 0.5)
    return x * normal_cdf(x)


def _celu(x: Entry, alpha: float = 1.0) -> Entry:
    return elu(x / alpha) * alpha


def _leaky_relu(x: Entry, alpha: float = 0.01) -> Entry:
    return where(x > 0, x, x * alpha)


def _selu(x: Entry, alpha: float = SELU_SLOPE, gamma: float = SELU_SCALE) -> Entry:
    return elu(x, alpha) * gamma


def _swish(x: Entry, alpha: float = 1.0) -> Entry:
    return x * unary.sigmoid(x * alpha)


def _thresholded_relu(x: Entry, alpha: float = 1.0) -> Entry:
    return where(x > alpha, x, 0)


ACTIVATIONS: dict[str, Callable[..., Entry]] = {
    "Celu": _celu,
    "Elu": elu,
    "Gelu": _gelu,
    "HardSigmoid": hard_sigmoid,
    "HardSwish": lambda x: x * hard_sigmoid(x, 1 / 6),
    "LeakyRelu": _leaky_relu,
    "Mish": lambda x: x * unary.tanh(softplus(x)),
    "Selu": _selu,
    "Softplus": lambda x: softplus(x),
    "Swish": _swish,
    "ThresholdedRelu": _thresholded_relu,
}
convert_all({name: _in_float32(function) for name, function in ACTIVATIONS.items()})
convert_all({name: _of_one(ours) for name, ours in UNARY.items()})
convert_all({name: _test(function) for name, function in TESTS.items()})
convert_all(
    {
        "Add": _of_all(operator.add),
        "Clip": lambda x, min=None, max=None: clipped(x, min, max),
        "Div": lambda a, b: a / b if a.dtype.kind == "f" else (a - _remainder(a, b)) / b,
        "Identity": lambda x: x,
        "IsNaN": lambda x: as_type(NOT_EQUAL(x, x), np.bool_),
        "Max": _of_all(MAXIMUM),
        "Mean": lambda *operands: functools.reduce(operator.add, operands) / len(operands),
        "Min": _of_all(MINIMUM),
        "Mod": lambda a, b, fmod=0: _remainder(a, b) if fmod else _modulo(a, b),
        "Mul": _of_all(operator.mul),
        "Not": lambda x: EQUAL(x, 0),
        "PRelu": lambda x, slope: where(x > 0, x, x * slope),
        "Pow": _power,
        "Round": rounded,
        "Shrink": lambda x, bias=0.0, lambd=0.5: where(abs(x) > lambd, x - unary.sign(x) * bias, 0),
        "Sub": lambda a, b: a - b,
        "Sum": _of_all(operator.add),
        "Where": where,
    }
)


@converts("IsInf")
def is_infinite(x: Entry, detect_negative: int = 1, detect_positive: int = 1) -> Entry:
    return as_type(EQUAL(x, -math.inf) * detect_negative + EQUAL(x, math.inf) * detect_positive, np.bool_)


@converts("Cast")
def cast(x: Entry, to: int, saturate: int = 1, round_mode: str = "up") -> Entry:
    """`saturate` and `round_mode` only concern 8-bit floats, which are refused."""
    return as_type(x, TYPES[to])


@converts("CastLike", measures=(1,))
def cast_like(x: Entry, like: Entry, saturate: int = 1, round_mode: str = "up") -> Entry:
    return as_type(x, like.dtype)


@converts("Dropout", reads=(1, 2))
def dropout(x: Entry, ratio: Any = None, training: Entry | None = None, seed: int | None = None) -> list[Entry]:
    share = (0.5 if ratio is None else number(ratio)) if training is not None and number(training) else 0
    if not share:
        return [x, filled(x.shape, 1, np.bool_)]
    if seed is None:
        raise MXNetError("training_mode needs a seed. Export the model for inference; it can still be trained here.")
    # As in ONNX's reference, a seed stands for one mask.
    draws = np.random.RandomState(seed).uniform(size=within_limit(x.size))
    mask = constant(draws.reshape(x.shape) >= share)
    return [where(mask, x / (1 - share), 0), mask]
