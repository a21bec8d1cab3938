"""Running a graph operator by operator, as eager code would."""

from collections.abc import Callable, Sequence
from typing import Any

from mxcy._core.dispatch import bind, invoke, invoke_all
from mxcy.base import MXNetError
from mxcy.graph.node import Entry, Node, in_order


class Recipe:
    """The steps from `variables` to `heads`. It suits any shapes, and is recorded like other eager code."""

    def __init__(self, variables: Sequence[Entry], heads: Sequence[Entry]) -> None:
        slots = {entry: slot for slot, entry in enumerate(variables)}
        nodes = in_order(heads, slots)
        slot_count = len(variables)
        for node in nodes:
            if node.op is None:
                raise MXNetError(f"The graph needs a value for {node.name!r}.")
            slots.update((entry, slot_count + entry.index) for entry in node.outputs)
            slot_count += len(node.outputs)
        self._heads = [slots[head] for head in heads]
        last_reader = {entry: node for node in nodes for entry in node.inputs}
        self._steps = [
            (
                node,
                [slots[entry] for entry in node.inputs],
                [slots[entry] for entry in node.inputs if last_reader[entry] is node and entry not in heads],
                heads.index(node.outputs[0]) if len(node.outputs) == 1 and node.outputs[0] in heads else None,
            )
            for node in nodes
        ]

    def run(
        self,
        arrays: Sequence[Any],
        targets: Sequence[Any] | None = None,
        observe: Callable[[Node, tuple[Any, ...], tuple[Any, ...]], None] | None = None,
    ) -> list[Any]:
        """Return the heads' values, written straight into those of `targets` that have the right spec.

        `observe(node, inputs, outputs)` is called after each step.
        """
        values = list(arrays)
        for node, sources, finished, head in self._steps:
            inputs = tuple([values[slot] for slot in sources])
            target = None if targets is None or head is None else targets[head]
            if node.op.dynamic:
                outputs = invoke_all(*node.op.resolved(*inputs))
            elif target is not None and target._spec is bind(node.op, tuple([x._spec for x in inputs])).outputs[0]:
                outputs = (invoke(node.op, inputs, target),)
            else:
                outputs = invoke_all(node.op, inputs)
            # Outside training an operator may lack a hidden output, as Dropout does its mask.
            values += outputs + (None,) * (len(node.outputs) - len(outputs))
            if observe:
                observe(node, inputs, outputs)
            for slot in finished:
                values[slot] = None
        return [values[slot] for slot in self._heads]
