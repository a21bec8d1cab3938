"""Python's operators, for arrays, symbols and graph entries alike."""

from typing import Any

from mxcy.base import DENSE
from mxcy.ops import binary, unary
from mxcy.ops.binary import Function, is_number
from mxcy.ops.operator import Operator


class Arithmetic:
    """A subclass defines `_apply`. Equality is left to it, since that decides whether it can be hashed."""

    __slots__ = ()
    _spec: Any

    def _apply(self, op: Operator, inputs: tuple[Any, ...]) -> Any:
        raise TypeError(f"Operators cannot be applied to a {type(self).__name__}.")

    def _form(self, function: Function, rhs: Any) -> Operator:
        """Return the operator for `self` on the left and another array on the right."""
        lhs_spec = self._spec
        if lhs_spec.stype != DENSE and lhs_spec.shape == rhs._spec.shape:
            return function.same_shape
        return function.broadcasting

    def _combine(self, function: Function, other: Any, reflected: bool = False) -> Any:
        if isinstance(other, Arithmetic):
            lhs, rhs = (other, self) if reflected else (self, other)
            return self._apply(lhs._form(function, rhs), (lhs, rhs))
        if is_number(other):
            return self._apply((function.scalar_first if reflected else function.with_scalar)(other), (self,))
        return NotImplemented

    def __neg__(self) -> Any:
        return self._apply(unary.negative, (self,))

    def __abs__(self) -> Any:
        return self._apply(unary.absolute, (self,))

    def __add__(self, other: Any) -> Any:
        return self._combine(binary.ADD, other)

    def __radd__(self, other: Any) -> Any:
        return self._combine(binary.ADD, other, True)

    def __sub__(self, other: Any) -> Any:
        return self._combine(binary.SUBTRACT, other)

    def __rsub__(self, other: Any) -> Any:
        return self._combine(binary.SUBTRACT, other, True)

    def __mul__(self, other: Any) -> Any:
        return self._combine(binary.MULTIPLY, other)

    def __rmul__(self, other: Any) -> Any:
        return self._combine(binary.MULTIPLY, other, True)

    def __truediv__(self, other: Any) -> Any:
        return self._combine(binary.DIVIDE, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._combine(binary.DIVIDE, other, True)

    def __mod__(self, other: Any) -> Any:
        return self._combine(binary.MODULO, other)

    def __rmod__(self, other: Any) -> Any:
        return self._combine(binary.MODULO, other, True)

    def __pow__(self, other: Any) -> Any:
        return self._combine(binary.POWER, other)

    def __rpow__(self, other: Any) -> Any:
        return self._combine(binary.POWER, other, True)

    def __gt__(self, other: Any) -> Any:
        return self._combine(binary.GREATER, other)

    def __ge__(self, other: Any) -> Any:
        return self._combine(binary.GREATER_EQUAL, other)

    def __lt__(self, other: Any) -> Any:
        return self._combine(binary.LESSER, other)

    def __le__(self, other: Any) -> Any:
        return self._combine(binary.LESSER_EQUAL, other)
