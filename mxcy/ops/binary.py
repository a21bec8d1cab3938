"""Functions of two operands. Each exists for arrays of one shape, for arrays that broadcast, and with a scalar."""

import math
import operator
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE
from mxcy.ops import unary
from mxcy.ops.attributes import Scalar
from mxcy.ops.elementwise import Elementwise, Formula, broadcast_shape, unbroadcast
from mxcy.ops.inference import Shape
from mxcy.ops.operator import Gradients, Value, register, subclass

# One operand's gradient from (the output's gradient, lhs, rhs, the output). The other operand may be a number.
Rule = Callable[[Value, Any, Any, Value], Value]
_SQUARE = ("multiply", 0, 0)
# The general power takes up to a hundred times as long as these products.
_SMALL_POWERS: dict[float, Formula] = {1: 0, 2: _SQUARE, 3: ("multiply", _SQUARE, 0), 4: ("multiply", _SQUARE, _SQUARE)}


class Binary(Elementwise):
    inputs = ("lhs", "rhs")
    function: ClassVar["Function"]

    def gradient(self, grad: Value, lhs: Value, rhs: Value, out: Value) -> Gradients:
        if not self.function.rules:
            return None, None
        return tuple(
            unbroadcast(rule(grad, lhs, rhs, out), x.shape) for rule, x in zip(self.function.rules, (lhs, rhs))
        )


class SameShape(Binary):
    def storage(self, lhs: Spec, rhs: Spec) -> str:
        sparse = {lhs.stype, rhs.stype} - {DENSE}
        if len(sparse) == 1 and (
            self.function is MULTIPLY or (self.function in (ADD, SUBTRACT) and lhs.stype == rhs.stype)
        ):
            return sparse.pop()
        return DENSE


class Broadcasting(Binary):
    def shapes(self, lhs: Shape, rhs: Shape, out: Shape) -> None:
        out.require(*broadcast_shape(lhs, rhs))

    def storage(self, lhs: Spec, rhs: Spec) -> str:
        scales = self.function in (MULTIPLY, DIVIDE) and (lhs.stype, rhs.stype) == (CSR, DENSE)
        return CSR if scales and np.broadcast_shapes(lhs.shape, rhs.shape) == lhs.shape else DENSE


class WithScalar(Elementwise):
    function: ClassVar["Function"]
    reflected: ClassVar[bool]
    scalar: Scalar
    # MXNet writes this into its JSON. The value of `scalar` already says all that matters.
    is_int: bool = True

    @property
    def keeps_zero(self) -> bool:
        return not self.reflected and self.function.keeps_zero(self.scalar)

    @property
    def steps(self) -> tuple[Formula, ...]:
        is_power = self.function is POWER and not self.reflected
        return (_SMALL_POWERS.get(self.scalar, self.formula) if is_power else self.formula,)

    def scalar_traits(self) -> Hashable:
        return super().scalar_traits(), self.keeps_zero, self.steps

    def storage(self, data: Spec) -> str:
        return data.stype if self.keeps_zero else DENSE

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        if not self.function.rules:
            return None
        operands = (self.scalar, data) if self.reflected else (data, self.scalar)
        return self.function.rules[self.reflected](grad, operands[0], operands[1], out)


class Function:
    """A function of two operands, and the operators that are its forms. Calling it picks the form."""

    def __init__(
        self,
        primitive: str,
        summary: str,
        names: tuple[str, str, str],
        rules: tuple[Rule, Rule] | None = None,
        keeps_zero: Callable[[float], bool] = lambda scalar: False,
        reflected_name: str | None = None,
    ) -> None:
        """`names` are those of the same-shape, broadcasting and scalar forms, each with its aliases after it."""
        self.rules = rules
        self.keeps_zero = keeps_zero

        def define(base: type[Elementwise], names: str, doc: str, reflected: bool = False) -> Any:
            formula = (primitive, 1, 0) if reflected else (primitive, 0, 1)
            members = {"__doc__": doc, "function": self, "formula": formula, "reflected": reflected}
            return register(*names.split())(subclass(base, names.split()[0], members))

        of_arrays = f"Return {summary.format('lhs', 'rhs')}"
        self.same_shape: Binary = define(SameShape, names[0], f"{of_arrays}, for arrays of one shape.")()
        self.broadcasting: Binary = define(Broadcasting, names[1], f"{of_arrays}, with broadcasting.")()
        self.with_scalar = define(WithScalar, names[2], f"Return {summary.format('data', 'scalar')}.")
        self.scalar_first = self.with_scalar
        if reflected_name:
            self.scalar_first = define(WithScalar, reflected_name, f"Return {summary.format('scalar', 'data')}.", True)

    def __call__(self, lhs: Any, rhs: Any) -> Value:
        return rhs._combine(self, lhs, True) if is_number(lhs) else lhs._combine(self, rhs)


def is_number(operand: object) -> bool:
    return isinstance(operand, float | int | Real | np.bool_)


def _log(operand: Any) -> Any:
    return unary.log(operand) if not is_number(operand) else math.log(operand) if operand > 0 else math.nan


def _names(name: str) -> tuple[str, str, str]:
    title = name.title()
    return f"_{name} _{title}", f"broadcast_{name}", f"_{name}_scalar _{title.replace('_', '')}Scalar"


def _comparison(primitive: str, name: str, symbol: str, test: Callable[[float, float], Any]) -> Function:
    names = _names(name)
    return Function(primitive, f"1 where {{}} {symbol} {{}}, and 0 elsewhere", names, None, lambda s: not test(0, s))


def _logical(name: str) -> Function:
    return Function(name, f"1 where {{}} {name} {{}} is true, and 0 elsewhere", _names(f"logical_{name}"))


ADD = Function(
    "add",
    "{} + {}",
    ("elemwise_add _add _plus _Plus _grad_add", "broadcast_add broadcast_plus", "_plus_scalar _PlusScalar"),
    (lambda g, a, b, y: g, lambda g, a, b, y: g),
    keeps_zero=lambda scalar: scalar == 0,
)
SUBTRACT = Function(
    "subtract",
    "{} - {}",
    ("elemwise_sub _sub _minus _Minus", "broadcast_sub broadcast_minus", "_minus_scalar _MinusScalar"),
    (lambda g, a, b, y: g, lambda g, a, b, y: -g),
    keeps_zero=lambda scalar: scalar == 0,
    reflected_name="_rminus_scalar _RMinusScalar",
)
MULTIPLY = Function(
    "multiply",
    "{} * {}",
    ("elemwise_mul _mul _Mul", "broadcast_mul", "_mul_scalar _MulScalar"),
    (lambda g, a, b, y: g * b, lambda g, a, b, y: g * a),
    keeps_zero=math.isfinite,
)
DIVIDE = Function(
    "divide",
    "{} / {}",
    ("elemwise_div _div _Div", "broadcast_div", "_div_scalar _DivScalar"),
    (lambda g, a, b, y: g / b, lambda g, a, b, y: -g * y / b),
    keeps_zero=lambda scalar: abs(scalar) > 0,
    reflected_name="_rdiv_scalar _RDivScalar",
)
MODULO = Function(
    "modulo",
    "{} % {}",
    ("_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar"),
    (lambda g, a, b, y: g, lambda g, a, b, y: -g * unary.floor(a / b)),
    reflected_name="_rmod_scalar _RModScalar",
)
POWER = Function(
    "power",
    "{} ** {}",
    ("_power _Power", "broadcast_power", "_power_scalar _PowerScalar"),
    (lambda g, a, b, y: g * b * a ** (b - 1), lambda g, a, b, y: g * y * _log(a)),
    reflected_name="_rpower_scalar _RPowerScalar",
)
MAXIMUM = Function(
    "maximum",
    "max({}, {})",
    ("_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar"),
    (lambda g, a, b, y: g * (a >= b), lambda g, a, b, y: g * (a < b)),
)
MINIMUM = Function(
    "minimum",
    "min({}, {})",
    ("_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar"),
    (lambda g, a, b, y: g * (a <= b), lambda g, a, b, y: g * (a > b)),
)
HYPOT = Function(
    "hypot",
    "sqrt({} ** 2 + {} ** 2)",
    ("_hypot _Hypot", "broadcast_hypot", "_hypot_scalar _HypotScalar"),
    (lambda g, a, b, y: g * a / y, lambda g, a, b, y: g * b / y),
)
EQUAL = _comparison("equal", "equal", "==", operator.eq)
NOT_EQUAL = _comparison("not_equal", "not_equal", "!=", operator.ne)
GREATER = _comparison("greater", "greater", ">", operator.gt)
GREATER_EQUAL = _comparison("greater_equal", "greater_equal", ">=", operator.ge)
LESSER = _comparison("less", "lesser", "<", operator.lt)
LESSER_EQUAL = _comparison("less_equal", "lesser_equal", "<=", operator.le)
AND, OR, XOR = map(_logical, ("and", "or", "xor"))

for _one, _mirror in ((GREATER, LESSER), (GREATER_EQUAL, LESSER_EQUAL)):
    _one.scalar_first, _mirror.scalar_first = _mirror.with_scalar, _one.with_scalar
