"""Arithmetic that is written in Python, and runs as one pass over memory on any device."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from mxcy.base import MXNetError
from mxcy.ops.elementwise import Chain
from mxcy.ops.operator import Value

# What only an optimizer's step can use. `Term(NOISE)` is a standard normal value in each place.
NORM, NOISE, RUNNING_SUM = "norm", "noise", "running_sum"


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
    __pow__, __rpow__ = _forms("power")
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

    def norm(self) -> "Term":
        """The norm over all the values of an optimizer's step. It is no primitive, and `fused` does not take it."""
        return Term(NORM, self)

    def plus_mean_square_of_row(self, values: "Term") -> "Term":
        """The new value of an optimizer's state that has one value for each row. It is no primitive either."""
        return Term(RUNNING_SUM, self, values)

    def clipped(self, limit: "Term | float") -> "Term":
        """Limit the values to ±`limit`, unless that is negative."""
        if isinstance(limit, Term):
            limit = (limit < 0).choose(math.inf, limit)
        elif limit < 0:
            return self
        return self.at_least(-limit).at_most(limit)

    def choose(self, if_true: "Term | float", if_false: "Term | float") -> "Term":
        return Term("where", self, if_true, if_false)


def fused(rule: Callable[..., Any], *arrays: Value) -> tuple[Value, ...]:
    """Return the values of `rule(*terms)`, a term or a tuple of them, in the shape and type of the first array.

    The other arrays have that shape too, or one value. The rule's numbers are read when the kernel runs, so a new
    learning rate needs no new kernel.
    """
    known = {Term(""): array for array in arrays}
    made = rule(*known)
    formulas, kept, numbers = _flattened(made if isinstance(made, tuple) else (made,), known)
    first, *others = arrays
    for array in others:
        if array.shape != first.shape and (array.size != 1 or array.ndim > first.ndim):
            raise MXNetError(f"An array of the shape {array.shape} does not go with one of {first.shape}.")
    return Chain(formulas, kept, first.shape, first.dtype, numbers, "update").all_outputs(first, *others)


def steps_to(results: Iterable[Term], inputs: Collection[Term]) -> list[Term]:
    """Return the terms on the way from `inputs` to `results`, each after its operands."""
    ordered = dict.fromkeys(inputs)

    def visit(term: Term) -> None:
        if term not in ordered:
            for operand in term.operands:
                if isinstance(operand, Term):
                    visit(operand)
            ordered[term] = None

    for term in results:
        visit(term)
    return list(ordered)[len(inputs) :]


def _flattened(results: Sequence[Term], inputs: Collection[Term]) -> tuple[str, tuple[int, ...], tuple[float, ...]]:
    """Return the `formulas`, `kept` and `values` of a `Chain`."""
    steps = steps_to(results, inputs)
    numbers = tuple(each for term in steps for each in term.operands if not isinstance(each, Term))
    first_step = len(inputs) + len(numbers)
    places = {term: at for at, term in enumerate(inputs)} | {term: first_step + at for at, term in enumerate(steps)}
    next_number = iter(range(len(inputs), first_step))
    formulas = [
        (term.primitive, *(places[each] if isinstance(each, Term) else next(next_number) for each in term.operands))
        for term in steps
    ]
    return repr(formulas), tuple(places[term] - first_step for term in results), numbers
