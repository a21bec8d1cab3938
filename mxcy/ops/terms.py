"""Arithmetic that is written in Python, and runs as one pass over memory on any device."""

from collections.abc import Callable
from typing import Any

from mxcy.base import MXNetError
from mxcy.ops.elementwise import Chain
from mxcy.ops.operator import Value


def _forms(primitive: str) -> tuple[Callable[..., "Term"], Callable[..., "Term"]]:
    return lambda self, other: Term(primitive, self, other), lambda self, other: Term(primitive, other, self)


class Term:
    """A primitive of the elementwise kernel, applied to other terms and to numbers."""

    __slots__ = ("operands", "primitive")
    # NumPy's scalars leave mixed arithmetic to this class.
    __array_ufunc__ = None

    def __init__(self, primitive: str, *operands: "Term | float") -> None:
        self.primitive, self.operands = primitive, operands

    __add__, __radd__ = _forms("add")
    __sub__, __rsub__ = _forms("subtract")
    __mul__, __rmul__ = _forms("multiply")
    __truediv__, __rtruediv__ = _forms("divide")
    __gt__, __lt__ = _forms("greater")

    def __neg__(self) -> "Term":
        return Term("negative", self)

    def __abs__(self) -> "Term":
        return Term("abs", self)

    def sqrt(self) -> "Term":
        return Term("sqrt", self)

    def sign(self) -> "Term":
        return Term("sign", self)

    def at_least(self, lowest: "Term | float") -> "Term":
        return Term("maximum", self, lowest)

    def at_most(self, highest: "Term | float") -> "Term":
        return Term("minimum", self, highest)

    def clipped(self, limit: float) -> "Term":
        """Limit the values to ±`limit`, unless that is negative."""
        return self.at_least(-limit).at_most(limit) if limit >= 0 else self

    def choose(self, if_true: "Term | float", if_false: "Term | float") -> "Term":
        return Term("where", self, if_true, if_false)


def fused(rule: Callable[..., Any], *arrays: Value) -> tuple[Value, ...]:
    """Return the values of `rule(*terms)`, a term or a tuple of them, in the shape and type of the first array.

    The other arrays have that shape too, or one value. The rule's numbers are read when the kernel runs, so a new
    learning rate needs no new kernel.
    """
    shape = arrays[0].shape
    for array in arrays:
        if array.shape != shape and (array.size != 1 or array.ndim > len(shape)):
            raise MXNetError(f"An array of the shape {array.shape} does not go with one of {shape}.")
    inputs = [Term("") for _ in arrays]
    made = rule(*inputs)
    results = made if isinstance(made, tuple) else (made,)
    ordered = dict.fromkeys(inputs)

    def visit(term: Term) -> None:
        if term not in ordered:
            for operand in term.operands:
                if isinstance(operand, Term):
                    visit(operand)
            ordered[term] = None

    for term in results:
        visit(term)
    steps = list(ordered)[len(inputs) :]
    numbers = tuple(each for term in steps for each in term.operands if not isinstance(each, Term))
    first_step = len(inputs) + len(numbers)
    places = {term: at for at, term in enumerate(inputs)} | {term: first_step + at for at, term in enumerate(steps)}
    next_number = iter(range(len(inputs), first_step))
    formulas = [
        (term.primitive, *(places[each] if isinstance(each, Term) else next(next_number) for each in term.operands))
        for term in steps
    ]
    kept = tuple(places[term] - first_step for term in results)
    return Chain(repr(formulas), kept, shape, arrays[0].dtype, numbers, "update").all_outputs(*arrays)
