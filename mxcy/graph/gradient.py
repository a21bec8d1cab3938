"""Differentiation of graphs, and of single operators for the tape. Both use the operators' own rules."""

import functools
from collections.abc import Sequence

from mxcy._core.array import Spec
from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node, apply, in_order, variable
from mxcy.graph.recipe import Recipe
from mxcy.ops.binary import ADD
from mxcy.ops.elementwise import full_like
from mxcy.ops.operator import Operator


def _input_gradients(node: Node, grads: Sequence[Entry]) -> Sequence[Entry | None]:
    result = node.op.gradient(*grads, *node.inputs, *node.outputs)
    return result if isinstance(result, tuple | list) else (result,)


def differentiate(heads: Sequence[Entry], head_grads: Sequence[Entry], wanted: Sequence[Entry]) -> list[Entry | None]:
    """Return the gradients of the `wanted` variables, as more nodes of the same graph. None stands for zero."""
    order = in_order(heads)
    tracked = {entry.node for entry in wanted}
    for node in order:
        if any(entry.node in tracked for entry in node.inputs):
            tracked.add(node)

    grads: dict[Entry, Entry] = {}

    def contribute(entry: Entry, grad: Entry | None) -> None:
        if grad is not None and entry.node in tracked:
            grads[entry] = ADD.same_shape(grads[entry], grad) if entry in grads else grad

    for head, grad in zip(heads, head_grads):
        contribute(head, grad)
    for node in reversed(order):
        if node.op and any(entry in grads for entry in node.outputs):
            arriving = [grads[entry] if entry in grads else full_like(entry, 0) for entry in node.outputs]
            for entry, input_grad in zip(node.inputs, _input_gradients(node, arriving), strict=True):
                contribute(entry, input_grad)
    return [grads.get(entry) for entry in wanted]


class Derivative:
    """An operator's gradient rule, traced once, which shows what has to be kept for it.

    `recipe` takes the gradients of the outputs at `needed_grads`, and then the values at `kept`, which counts through
    the inputs and then the outputs. It returns the gradients of the inputs at `receivers`.
    """

    def __init__(self, op: Operator, specs: tuple[Spec, ...], wanted: tuple[bool, ...]) -> None:
        node = apply(op, [variable(spec) for spec in specs])
        grads = [variable(entry._spec.replace(stype=DENSE)) for entry in node.outputs]
        traced = zip(_input_gradients(node, grads), wanted, strict=True)
        results = {position: grad for position, (grad, want) in enumerate(traced) if want and grad is not None}
        values = [*node.inputs, *node.outputs]
        heads = list(results.values())
        read = {*heads, *(entry for step in in_order(heads, {*values, *grads}) for entry in step.inputs)}
        self.receivers = tuple(results)
        self.needed_grads = tuple(position for position, entry in enumerate(grads) if entry in read)
        self.kept = tuple(position for position, entry in enumerate(values) if entry in read)
        self.recipe = Recipe([entry for entry in (*grads, *values) if entry in read], heads)


derivative_of = functools.lru_cache(maxsize=4096)(Derivative)
