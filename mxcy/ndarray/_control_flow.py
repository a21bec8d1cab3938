"""Loops and choices on arrays, and the kernels that run those of a graph with them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mxcy._core.array import attach, attached
from mxcy._core.kernel import PythonKernel, kernel
from mxcy._tape import Leaf, Scope, is_tracked, propagate
from mxcy.base import DENSE
from mxcy.dense import NDArray
from mxcy.graph.control_flow import Backward, Call, Cond, ControlFlow, ForEach, Subgraph, WhileLoop
from mxcy.graph.recipe import Recipe
from mxcy.ndarray.cached_op import CachedOp
from mxcy.ndarray.creation import zeros
from mxcy.ops.composite import shaped
from mxcy.ops.operator import Operator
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


# The kernels


@functools.lru_cache(maxsize=256)
def _function_of(graph: Subgraph) -> Callable[[list[NDArray]], list[NDArray]]:
    if any(node.op and type(node.op).gradient is Operator.gradient for node in graph.nodes):
        # Compiling would ask for that gradient at once, and the tape does only if it is needed.
        return Recipe(graph.variables, graph._heads).run
    compiled = CachedOp(graph)
    return lambda arrays: list(as_arguments(compiled(*arrays)))


def _run(op: ControlFlow, inputs: Sequence[NDArray]) -> list[Any]:
    """Return the outputs. Those that no turn of a loop has made are None."""

    def call(which: Call, places: Sequence[int] = (), arrays: Sequence[NDArray] = ()) -> list[NDArray]:
        current = dict(zip(places, arrays))
        return _function_of(which.graph)([current.get(at, inputs[at]) for at in which.places])

    calls = op.calls
    if isinstance(op, Cond):
        return call(calls[1] if call(calls[0])[0] else calls[2])
    assert isinstance(op, ForEach | WhileLoop)
    count, states = op.num_out_data, op.states
    varying = range(states.stop) if isinstance(states, range) else states

    def turn(*arrays: NDArray) -> tuple[Any, Any]:
        results = call(calls[-1], varying, arrays)
        return results[:count], results[count:]

    first = [inputs[at] for at in states]
    if isinstance(op, ForEach):
        stacks, last = foreach(lambda items, held: turn(*items, *held), inputs[: len(op.in_data_locs)], first)
    else:
        stacks, last = while_loop(lambda *held: call(calls[0], states, held)[0], turn, first, op.max_iterations)
    return [*(stacks or [None] * count), *last]


def _recorded(op: ControlFlow, inputs: Sequence[NDArray]) -> tuple[list[NDArray], list[Any]]:
    """Run on a tape of its own. Return the inputs on that tape, less those that are changed, and the outputs."""
    operands, changed = [array.detach() for array in inputs], op.mutated
    kept = [array for at, array in enumerate(operands) if at not in changed]
    for array in kept:
        Leaf(array, None, "write" if array._spec.dtype.kind == "f" else "null")
    with Scope(True, op._training):
        return kept, _run(op, operands)


def _fill(targets: Sequence[NDArray], results: Sequence[NDArray | None]) -> None:
    for target, result in zip(targets, results):
        if result is None:
            zeros(target.shape, target.context, target.dtype, out=target)
        else:
            target._assign(result)


def _forward(op: ControlFlow, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    with inputs[0].context, Scope(False, False):
        record = None if op.repeatable else _recorded(op, inputs)
        _fill(outputs, record[1] if record else _run(op, [array.detach() for array in inputs]))
    attach(outputs[-1], record)


def _backward(op: Backward, inputs: tuple[NDArray, ...], outputs: tuple[NDArray, ...], seed: int) -> None:
    with inputs[0].context, Scope(False, op.forward._training):
        operands, results = attached(inputs[0]) or _recorded(op.forward, inputs[-op.count :])
        pairs = [(head, grad) for head, grad in zip(results, inputs[1:]) if head is not None and is_tracked(head)]
        heads, head_grads = [head for head, _ in pairs], [grad for _, grad in pairs]
        _fill(outputs, propagate(heads, head_grads, True, operands, allow_unused=True))


kernel(ControlFlow, None, ...)(lambda op, inputs, outputs: PythonKernel(_forward))
kernel(Backward, None, ...)(lambda op, inputs, outputs: PythonKernel(_backward))
