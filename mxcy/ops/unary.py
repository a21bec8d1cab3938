"""Functions of one array, value by value."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Literal

from mxcy._core.array import Spec
from mxcy.base import DENSE
from mxcy.ops.elementwise import Elementwise, Formula
from mxcy.ops.operator import OPERATORS, Gradients, Value, register, subclass

# The input's gradient from (the output's gradient, the input, the output), or None for a step function.
Rule = Callable[[Value, Value, Value], Value] | None


class Unary(Elementwise):
    keeps_zero: ClassVar[bool] = False
    rule: ClassVar[Rule]

    def storage(self, data: Spec) -> str:
        return data.stype if self.keeps_zero else DENSE

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        rule = type(self).rule
        return rule(grad, data, out) if rule else None


def _define(name: str, summary: str, rule: Rule, formula: Formula = None, *, keeps_zero: bool = False) -> Unary:
    members = {"__doc__": f"Return {summary}.", "rule": rule, "formula": formula or (name, 0), "keeps_zero": keeps_zero}
    return register(name)(subclass(Unary, name, members))()


def _zero_keeping(name: str, summary: str, rule: Rule, formula: Formula = None) -> Unary:
    return _define(name, summary, rule, formula, keeps_zero=True)


_SIGMOID = ("divide", 1.0, ("add", 1.0, ("exp", ("negative", 0))))
# log(1 + exp(x)), in a form that cannot overflow.
_SOFTRELU = ("add", ("relu", 0), ("log1p", ("exp", ("negative", ("abs", 0)))))

negative = _zero_keeping("negative", "the values with their signs flipped", lambda g, x, y: -g)
sign = _zero_keeping("sign", "-1, 0 or 1, by the sign of each value", None)
absolute = _zero_keeping("abs", "the absolute values", lambda g, x, y: g * sign(x))
square = _zero_keeping("square", "the squares", lambda g, x, y: x * g * 2, ("multiply", 0, 0))
sqrt = _zero_keeping("sqrt", "the square roots", lambda g, x, y: g / (y * 2))
_zero_keeping("cbrt", "the cube roots", lambda g, x, y: g / (square(y) * 3))
_define("reciprocal", "1 / x", lambda g, x, y: -g * square(y), ("divide", 1.0, 0))
rsqrt = _define("rsqrt", "1 / sqrt(x)", lambda g, x, y: g * y / x * -0.5, ("divide", 1.0, ("sqrt", 0)))
_define("rcbrt", "1 / cbrt(x)", lambda g, x, y: g * y / x / -3, ("divide", 1.0, ("cbrt", 0)))

exp = _define("exp", "e to the power of each value", lambda g, x, y: g * y)
_zero_keeping("expm1", "exp(x) - 1, accurately for small x", lambda g, x, y: g * (y + 1))
log = _define("log", "the natural logarithms", lambda g, x, y: g / x)
_define("log2", "the logarithms to base 2", lambda g, x, y: g / (x * math.log(2)))
_define("log10", "the logarithms to base 10", lambda g, x, y: g / (x * math.log(10)))
_zero_keeping("log1p", "log(1 + x), accurately for small x", lambda g, x, y: g / (x + 1))
erf = _zero_keeping("erf", "the error function", lambda g, x, y: g * exp(-square(x)) * (2 / math.sqrt(math.pi)))

sin: Unary = _zero_keeping("sin", "the sines of angles in radians", lambda g, x, y: g * cos(x))
cos: Unary = _define("cos", "the cosines of angles in radians", lambda g, x, y: -g * sin(x))
_zero_keeping("tan", "the tangents of angles in radians", lambda g, x, y: g * (square(y) + 1))
_zero_keeping("arcsin", "the inverse sines", lambda g, x, y: g * rsqrt(1 - square(x)))
_define("arccos", "the inverse cosines", lambda g, x, y: -g * rsqrt(1 - square(x)))
_zero_keeping("arctan", "the inverse tangents", lambda g, x, y: g / (square(x) + 1))
sinh: Unary = _zero_keeping("sinh", "the hyperbolic sines", lambda g, x, y: g * cosh(x))
cosh: Unary = _define("cosh", "the hyperbolic cosines", lambda g, x, y: g * sinh(x))
tanh = _zero_keeping("tanh", "the hyperbolic tangents", lambda g, x, y: g - g * square(y))
_zero_keeping("arcsinh", "the inverse hyperbolic sines", lambda g, x, y: g * rsqrt(square(x) + 1))
_define("arccosh", "the inverse hyperbolic cosines", lambda g, x, y: g * rsqrt(square(x) - 1))
_zero_keeping("arctanh", "the inverse hyperbolic tangents", lambda g, x, y: g / (1 - square(x)))
_zero_keeping("degrees", "radians as degrees", lambda g, x, y: g * math.degrees(1), ("multiply", 0, math.degrees(1)))
_zero_keeping("radians", "degrees as radians", lambda g, x, y: g * math.radians(1), ("multiply", 0, math.radians(1)))

floor = _zero_keeping("floor", "the values rounded down", None)
_zero_keeping("ceil", "the values rounded up", None)
_zero_keeping("trunc", "the values with their fractions cut off", None)
_zero_keeping("fix", "the values rounded towards zero", None, ("trunc", 0))
_zero_keeping("round", "the nearest integers, with halves rounded away from zero", None)
_zero_keeping("rint", "the nearest integers, with halves rounded down", None)
_define("logical_not", "1 where a value is zero, and 0 elsewhere", None, ("equal", 0, 0.0))

relu = _zero_keeping("relu", "max(x, 0)", lambda g, x, y: g * (y > 0))
sigmoid = _define("sigmoid", "1 / (1 + exp(-x))", lambda g, x, y: g * y * (1 - y), _SIGMOID)
_define(
    "softsign", "x / (1 + |x|)", lambda g, x, y: g / square(absolute(x) + 1), ("divide", 0, ("add", 1.0, ("abs", 0)))
)


class _SoftRelu(Unary):
    name = "softrelu"
    formula = _SOFTRELU

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * sigmoid(data)


class _NormalDensity(Unary):
    name = "_normal_density"
    formula = ("multiply", ("exp", ("multiply", ("multiply", 0, 0), -0.5)), 1 / math.sqrt(2 * math.pi))

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return -grad * data * out


class _NormalCdf(Unary):
    name = "_normal_cdf"
    formula = ("add", ("multiply", ("erf", ("multiply", 0, math.sqrt(0.5))), 0.5), 0.5)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * normal_density(data)


softrelu, normal_density, normal_cdf = _SoftRelu(), _NormalDensity(), _NormalCdf()


@register("Activation")
class Activation(Elementwise):
    """Apply the activation function `act_type`. "softrelu" is log(1 + exp(x))."""

    act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]

    @property
    def function(self) -> Any:
        return OPERATORS.get(self.act_type, _SoftRelu)()

    @property
    def steps(self) -> tuple[Formula, ...]:
        return self.function.steps

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return self.function.gradient(grad, data, out)
