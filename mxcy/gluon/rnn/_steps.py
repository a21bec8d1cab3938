"""One step of each kind of cell, given what the inputs and the first state add to its gates.

Each returns the output and the next states. `activate(x, name=...)` is the cell's own activation, `named(role)` gives
a symbol's name, and the gates lie side by side along `axis`.
"""

from collections.abc import Callable, Sequence
from typing import Any

Function = Callable[..., Any]
Stepped = tuple[Any, list[Any]]


def plain(shares: Sequence[Any], activate: Function, named: Function) -> Stepped:
    output = activate(shares[0] + shares[1], name=named("out"))
    return output, [output]


def lstm(
    F: Any,
    shares: Sequence[Any],
    states: Sequence[Any],
    activate: Function,
    named: Function,
    axis: int = 1,
    gate: Function | None = None,
    project: Function | None = None,
) -> Stepped:
    sums = F.split(shares[0] + shares[1], num_outputs=4, axis=axis, name=named("slice"))
    let_in, forget, candidate, let_out = (
        (activate if role == "c" else gate or F.sigmoid)(x, name=named(role)) for role, x in zip("ifco", sums)
    )
    cell = F.elemwise_add(forget * states[1], let_in * candidate, name=named("state"))
    squashed = activate(cell)
    output = project(let_out * squashed) if project else F.elemwise_mul(let_out, squashed, name=named("out"))
    return output, [output, cell]


def gru(
    F: Any, shares: Sequence[Any], states: Sequence[Any], activate: Function, named: Function, axis: int = 1
) -> Stepped:
    given, recalled = (F.split(share, num_outputs=3, axis=axis) for share in shares)
    reset, update = F.sigmoid(given[0] + recalled[0]), F.sigmoid(given[1] + recalled[1])
    candidate = activate(given[2] + reset * recalled[2])
    output = F.elemwise_add(candidate, update * (states[0] - candidate), name=named("out"))
    return output, [output]


def zoned_out(F: Any, rate: float, new: Any, old: Any) -> Any:
    """In training, keep each old value with the probability `rate`."""
    return F.where(F.Dropout(F.ones_like(new), p=rate), new, old) if rate else new
