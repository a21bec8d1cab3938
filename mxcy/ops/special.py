"""Special functions, and other rarer functions of one array, value by value."""

import math
from typing import ClassVar

from mxcy.ops.attributes import Scalar
from mxcy.ops.composite import Composite
from mxcy.ops.elementwise import Copying, Elementwise
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.unary import Unary, exp, square


class Special(Operator):
    """`function` is its name in `scipy.special`."""

    function: ClassVar[str]


@register("gamma")
class Gamma(Special):
    """Return the gamma function, which is (x - 1)! for whole numbers."""

    function = "gamma"

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * out * Polygamma(0)(data)


@register("gammaln")
class GammaLn(Special):
    """Return the logarithm of the absolute value of the gamma function."""

    function = "gammaln"

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * Polygamma(0)(data)


class Polygamma(Operator):
    """Derivative number `order` + 1 of `gammaln`."""

    name = "_polygamma"
    order: int

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * Polygamma(self.order + 1)(data)


@register("erfinv")
class ErfInv(Special):
    """Return the inverse of the error function."""

    function = "erfinv"

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * exp(square(out)) * (math.sqrt(math.pi) / 2)


@register("hard_sigmoid")
class HardSigmoid(Elementwise):
    """Return alpha * x + beta, limited to the range from 0 to 1."""

    formula = ("minimum", ("maximum", ("add", ("multiply", 0, 1), 2), 0.0), 1.0)
    alpha: Scalar = 0.2
    beta: Scalar = 0.5

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * (out > 0) * (out < 1) * self.alpha


@register("_contrib_quadratic")
class Quadratic(Elementwise):
    """Return a * x ** 2 + b * x + c."""

    formula = ("add", ("multiply", ("add", ("multiply", 0, 1), 2), 0), 3)
    a: Scalar = 0.0
    b: Scalar = 0.0
    c: Scalar = 0.0

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * (data * (2 * self.a) + self.b)


@register("_contrib_div_sqrt_dim")
class DivSqrtDim(Composite):
    """Divide `data` by the square root of the length of its last axis."""

    def compose(self, data: Value) -> Value:
        return data / math.sqrt(data.shape[-1] if data.size > 1 else 1)


@register("_contrib_gradientmultiplier")
class GradientMultiplier(Copying):
    """Return `data`, and multiply the gradient that flows back by `scalar`."""

    reshapes = True
    scalar: float = 1.0
    # MXNet writes this into its JSON. The value of `scalar` already says all that matters.
    is_int: bool = True

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad * self.scalar


class StraightThrough(Unary):
    keeps_zero = True

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return grad


@register("_contrib_round_ste")
class RoundStraightThrough(StraightThrough):
    """Like `round`, but the gradient passes through unchanged."""

    formula = ("round", 0)


@register("_contrib_sign_ste")
class SignStraightThrough(StraightThrough):
    """Like `sign`, but the gradient passes through unchanged."""

    formula = ("sign", 0)
