"""The symbol of a block that is compiled from a log of its operators, and not traced on symbols."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mxcy import ndarray as nd
from mxcy._tape import Scope
from mxcy.base import MXNetError
from mxcy.gluon._log import steps_to_part
from mxcy.gluon._replay import logged_call, outline_of
from mxcy.graph.node import Entry, Node, in_order, specialize, transform, variable
from mxcy.graph.publish import as_symbol_nodes, in_public_operators
from mxcy.ndarray import NDArray
from mxcy.ops.shape import Reshape
from mxcy.symbol import Symbol

# How much larger the second batch is. A prime, so that the two sizes seldom leave the same remainders.
_MORE_ROWS = 7


class _Graph(NamedTuple):
    heads: list[Entry]
    inputs: list[Entry]
    values: dict[str, NDArray]


def _graph_for(block: Any, function: Callable[..., Any], outline: tuple[Any, ...], arrays: Sequence[NDArray]) -> _Graph:
    with Scope(False, False):
        result, log, _, heads = logged_call(function, outline, arrays)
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
    return _Graph(in_public_operators(specialize(heads, typed, False, log.ctx)), inputs, values)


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


def _with_more_rows(batch: NDArray) -> NDArray:
    with Scope(False, None):
        return nd.take(batch, nd.arange(len(batch) + _MORE_ROWS, ctx=batch.context, dtype="int64"), mode="wrap")


def logged_symbol(
    block: Any, function: Callable[..., Any], outline: tuple[Any, ...], arrays: Sequence[NDArray]
) -> tuple[Symbol, dict[str, Any]]:
    """Return the inference graph for the inputs of one call, and the values of its other variables.

    The inputs are held to their shapes. Only the batch size is free, if a second one leads to the same graph.
    """
    graph = _graph_for(block, function, outline, arrays)
    are_batches = [x.ndim > 0 and x.size > 0 and x.shape[:1] == arrays[0].shape[:1] for x in arrays]
    larger = [_with_more_rows(x) if grows else x for x, grows in zip(arrays, are_batches)]
    try:
        general = _for_any_batch(graph, _graph_for(block, function, outline, larger))
    except (MXNetError, ValueError, IndexError, AssertionError):
        general = None
    is_free = {entry: grows and general is not None for entry, grows in zip(graph.inputs, are_batches)}

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        entry = node.outputs[0]
        if entry in is_free and entry.size and entry.ndim and entry.stype == "default":
            return Node(Reshape((0 if is_free[entry] else entry.shape[0], *entry.shape[1:])), (entry,)).outputs
        return Node((general or {}).get(node, node.op), inputs).outputs if node.op else node.outputs

    return Symbol(as_symbol_nodes(transform(graph.heads, copy), block.prefix)), graph.values
