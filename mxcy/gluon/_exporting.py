"""The symbol of a block that is compiled from a log of its operators, and not traced on symbols."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy import ndarray as nd
from mxcy._tape import Scope
from mxcy.base import DENSE, MXNetError, as_list
from mxcy.gluon._log import steps_to_part
from mxcy.gluon._replay import logged_call, outline_of
from mxcy.graph.node import Entry, Node, in_order, specialize, transform, variable
from mxcy.graph.publish import as_symbol_nodes, in_public_operators
from mxcy.ndarray import NDArray
from mxcy.ops.shape import Reshape
from mxcy.symbol import Symbol

# How much larger two trial batches are. They differ by a prime, and so seldom leave the same remainders.
_MORE_ROWS = (1, 8)


class _Graph(NamedTuple):
    heads: list[Entry]
    inputs: list[Entry]
    values: dict[str, NDArray]
    outputs: list[NDArray]


def _graph_for(block: Any, function: Callable[..., Any], outline: tuple[Any, ...], arrays: Sequence[NDArray]) -> _Graph:
    result, log, _, heads = logged_call(block, function, outline, arrays)
    if log.refusal:
        raise MXNetError(f"{block.name} cannot be exported as a graph, because {log.refusal}.")
    outputs: list[NDArray] = []
    outline_of(result, outputs)
    for output in outputs:
        output.wait_to_read()
    inputs = [variable(x._spec, name) for x, name in zip(arrays, block._input_names(len(arrays)))]
    typed = dict(zip(log.inputs, inputs))
    values: dict[str, NDArray] = {}
    held = {array._address: (name, array) for name, each in block.collect_params().items() for array in each._arrays}
    variables: dict[str, Entry] = {}
    for entry, array in log.captured.items():
        name, whole = held.get(array._address, (f"{block.prefix}constant{len(values)}", array))
        typed[entry], values[name] = variables.setdefault(name, variable(whole._spec, name)), whole
        for op in steps_to_part(whole, array) or ():
            typed[entry] = op(typed[entry])
    return _Graph(in_public_operators(specialize(heads, typed, False, log.ctx)), inputs, values, outputs)


def _for_any_batch(first: _Graph, second: _Graph) -> dict[Node, Any] | None:
    """If two graphs differ in single lengths of reshapes alone, return the operators that suit both."""
    orders = in_order(first.heads), in_order(second.heads)
    numbers = {node: at for order in orders for at, node in enumerate(order)}
    wiring = [[[(numbers[x.node], x.index) for x in node.inputs] for node in order] for order in orders]
    if wiring[0] != wiring[1] or first.values.keys() != second.values.keys():
        return None
    for x, y in zip(first.values.values(), second.values.values()):
        if x._address != y._address and x.asnumpy().tolist() != y.asnumpy().tolist():
            return None
    general = {}
    for one, other in zip(*orders):
        if repr(one.op) != repr(other.op):
            if not type(one.op) is type(other.op) is Reshape or len(one.op.shape) != len(other.op.shape):
                return None
            shape = tuple([a if a == b else -1 for a, b in zip(one.op.shape, other.op.shape)])
            if shape.count(-1) > 1:
                return None
            general[one] = Reshape(shape)
    return general


def _as_symbol(graph: _Graph, prefix: str, changed: dict[Node, Any], free: Sequence[bool]) -> Symbol:
    """Put a reshape behind each input, which refuses other shapes, but for other batch sizes if the input is `free`."""
    is_free = dict(zip(graph.inputs, free))

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        entry = node.outputs[0]
        if entry in is_free and entry.size and entry.ndim and entry.stype == DENSE:
            return Node(Reshape((0 if is_free[entry] else entry.shape[0], *entry.shape[1:])), (entry,)).outputs
        return Node(changed.get(node, node.op), inputs).outputs if node.op else node.outputs

    return Symbol(as_symbol_nodes(transform(graph.heads, copy), prefix))


def _gives(symbol: Symbol, values: dict[str, NDArray], expected: list[NDArray]) -> bool:
    found = as_list(nd.CachedOp(symbol)(*map(values.__getitem__, symbol.list_inputs())))
    pairs = [(x.asnumpy(), y.asnumpy()) for x, y in zip(found, expected)]
    return all(x.shape == y.shape and np.allclose(x, y, 1e-3, 1e-5, equal_nan=True) for x, y in pairs)


def logged_symbol(
    block: Any, function: Callable[..., Any], outline: tuple[Any, ...], arrays: Sequence[NDArray]
) -> tuple[Symbol, dict[str, Any]]:
    """Return the inference graph for the inputs of one call, and the values of its other variables.

    The inputs are held to their shapes. Only the batch size is free, if two larger ones lead to one graph, and that
    repeats the call's results. A batch of one row is no guide, since its slices are views and its axis may be dropped.
    """
    are_batches = [x.ndim > 0 and x.size > 0 and x.shape[:1] == arrays[0].shape[:1] for x in arrays]

    def with_more_rows(count: int) -> _Graph:
        rows = nd.arange(sum(arrays[0].shape[:1]) + count, ctx=arrays[0].context, dtype="int64")
        larger = [nd.take(x, rows, mode="wrap") if grows else x for x, grows in zip(arrays, are_batches)]
        return _graph_for(block, function, outline, larger)

    with Scope(False, False):
        graph = _graph_for(block, function, outline, arrays)
        with contextlib.suppress(MXNetError, ValueError, IndexError, AssertionError):
            first, second = map(with_more_rows, _MORE_ROWS)
            if (changed := _for_any_batch(first, second)) is not None:
                symbol = _as_symbol(first, block.prefix, changed, are_batches)
                if _gives(symbol, first.values | dict(zip(block._input_names(len(arrays)), arrays)), graph.outputs):
                    return symbol, first.values
    return _as_symbol(graph, block.prefix, {}, [False] * len(arrays)), graph.values
