"""Turning what autograd recorded into a symbol."""

import itertools
import math
from collections.abc import Mapping, Sequence
from operator import attrgetter

from mxcy._tape import Leaf, Step
from mxcy.base import MXNetError
from mxcy.dense import NDArray
from mxcy.graph.naming import attrs_of
from mxcy.graph.node import Entry, Node, transform, variable
from mxcy.ops.elementwise import Cast, Convert
from mxcy.ops.operator import Operator
from mxcy.ops.shape import Reshape
from mxcy.ops.slicing import SliceAxis
from mxcy.ops.view import View
from mxcy.symbol.symbol import Symbol


def trace(array: NDArray) -> Symbol:
    if not isinstance(array, NDArray):
        raise TypeError(f"get_symbol takes an NDArray, not {type(array).__name__}.")
    if array._source is None or _is_released(array._source[0]):
        raise MXNetError(
            "The array has no recorded history. Compute it inside autograd.record(), and call get_symbol before "
            "backward, or give that retain_graph=True."
        )
    last, index = array._source
    outputs: dict[Step, Sequence[Entry]] = {}
    for step in _history(last):
        if isinstance(step, Leaf) or _is_released(step):
            outputs[step] = [variable() for _ in step.specs]
        else:
            outputs[step] = step.trace([outputs[parent][at] for parent, at in step.parents])
    sizes = {entry: spec.size for step, entries in outputs.items() for entry, spec in zip(entries, step.specs)}
    return Symbol(_published([outputs[last][index]], sizes))


def _is_released(step: Step) -> bool:
    return len(step.parents) < len(step.wanted)


def _history(last: Step) -> list[Step]:
    found, stack = {last}, [last]
    while stack:
        parents = {parent for parent, _ in stack.pop().parents} - found
        found |= parents
        stack += parents
    return sorted(found, key=attrgetter("serial"))


def _public_forms(op: Operator, input_size: int | None) -> list[Operator]:
    """Array methods run private operators, which no JSON can hold."""
    if isinstance(op, Convert):
        return [Cast(op.dtype)]
    if isinstance(op, View) and op.shape and 0 not in op.shape:
        size = math.prod(op.shape)
        window = [] if size == input_size else [Reshape(-1), SliceAxis(0, op.start, op.start + size)]
        return [*window, Reshape(op.shape)]
    return [op]


def _published(heads: Sequence[Entry], sizes: Mapping[Entry, int]) -> list[Entry]:
    """Copy a graph of bare nodes, with the names and attributes that a symbol's nodes have."""
    variable_numbers, node_numbers = itertools.count(), itertools.count()

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if node.op is None:
            return [variable(name=f"var{next(variable_numbers)}")]
        for op in _public_forms(node.op, sizes.get(node.inputs[0]) if inputs else None):
            inputs = Node(op, inputs, f"node_{next(node_numbers)}", attrs_of(op, len(inputs))).outputs
        return inputs

    return transform(heads, copy)
