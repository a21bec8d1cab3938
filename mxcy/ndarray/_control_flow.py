"""Loops and choices on arrays."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mxcy._tape import is_tracked
from mxcy.base import DENSE
from mxcy.dense import NDArray
from mxcy.ndarray.creation import zeros
from mxcy.ops.composite import shaped
from mxcy.ops.slicing import Concat, SliceChannel, Stack


def leaves_of(nested: Any, kind: type, what: str) -> list[Any]:
    """Return the arrays or symbols in nested lists, in order. None holds none."""
    if isinstance(nested, list | tuple):
        return [leaf for each in nested for leaf in leaves_of(each, kind, what)]
    if nested is not None and not isinstance(nested, kind):
        raise TypeError(f"{what} must be {kind.__name__}s or nested lists of them, not {type(nested).__name__}.")
    return [] if nested is None else [nested]


def nested_like(pattern: Any, leaves: Iterator[Any]) -> Any:
    """Return the next of `leaves`, nested as `pattern` is."""
    if isinstance(pattern, list | tuple):
        return [nested_like(each, leaves) for each in pattern]
    return [] if pattern is None else next(leaves)


def as_arguments(states: Any) -> Sequence[Any]:
    return states if isinstance(states, list | tuple) else [states]


def _items(data: NDArray) -> Sequence[NDArray]:
    # One split has one gradient. Each of many views would have a gradient as large as all of `data`.
    if is_tracked(data) and data.stype == DENSE:
        return SliceChannel(len(data), 0, True).all_outputs(data)
    return [shaped(item, data.shape[1:] or (1,)) if data.stype == DENSE else item for item in data]


def _stacked(turns: Sequence[Any], length: int) -> Any:
    """Stack the outputs of all turns, with zeros after them up to `length`."""
    rows = [leaves_of(outputs, NDArray, "The outputs") for outputs in turns]
    if len(set(map(len, rows))) > 1:
        raise ValueError("Every turn of a loop must give the same number of outputs.")
    stacks = [Stack()(*column) for column in zip(*rows)]
    if missing := length - len(rows):
        stacks = [Concat(0)(each, zeros((missing, *each.shape[1:]), each.context, each.dtype)) for each in stacks]
    return nested_like(turns[0], iter(stacks)) if turns else []


def foreach(body: Callable[[Any, Any], tuple[Any, Any]], data: Any, init_states: Any) -> tuple[Any, Any]:
    """Call `body(item, states)` for each item along the first axis of `data`. It returns (outputs, new states).

    Return the outputs, stacked along a new first axis, and the last states. Data, states and outputs are each an array
    or nested lists of arrays.
    """
    arrays = leaves_of(data, NDArray, "data")
    leaves_of(init_states, NDArray, "init_states")
    if len(lengths := set(map(len, arrays))) != 1:
        raise ValueError(f"data must be arrays with one length along their first axis, not with {sorted(lengths)}.")
    states, turns = init_states, []
    for items in zip(*map(_items, arrays)) if len(arrays[0]) else ():
        outputs, states = body(nested_like(data, iter(items)), states)
        turns.append(outputs)
    return _stacked(turns, len(turns)), states


def while_loop(
    cond: Callable[..., Any], func: Callable[..., tuple[Any, Any]], loop_vars: Any, max_iterations: int | None = None
) -> tuple[Any, Any]:
    """Call `func(*loop_vars)` while `cond(*loop_vars)` is true. It returns (outputs, new loop variables).

    Return the outputs, stacked along a first axis of the length `max_iterations` with zeros after the last turn, and
    the last loop variables. If the loop never runs, the outputs are an empty list.
    """
    count = len(leaves_of(loop_vars, NDArray, "loop_vars"))
    if max_iterations is None or not count:
        raise ValueError("while_loop needs max_iterations, and at least one loop variable.")
    limit, turns = int(max_iterations), list[Any]()
    while len(turns) < limit and cond(*as_arguments(loop_vars)):
        outputs, following = func(*as_arguments(loop_vars))
        if len(arrays := leaves_of(following, NDArray, "The new loop_vars")) != count:
            raise ValueError(f"func takes {count} loop variables, and returned {len(arrays)}.")
        loop_vars = nested_like(loop_vars, iter(arrays))
        turns.append(outputs)
    return _stacked(turns, limit), loop_vars


def cond(pred: NDArray, then_func: Callable[[], Any], else_func: Callable[[], Any]) -> Any:
    """Return `then_func()` if the one value of `pred` is not zero, and else `else_func()`."""
    return then_func() if pred else else_func()
