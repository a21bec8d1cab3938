"""The part of a graph that brings weights into another form runs only when they have changed."""

from collections.abc import Sequence
from typing import Any

from mxcy.context import Context
from mxcy.graph.assemble import Assembly
from mxcy.graph.lower import changed_entries, is_pure
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.prepared import Memo, Preparing


def prepared_entries(heads: Sequence[Entry]) -> list[Entry]:
    """Return the results of `Preparing` operators that follow from the variables alone."""
    order = in_order(heads)
    changed = changed_entries(order)
    steady: set[Node] = set()
    for node in order:
        is_fixed = (node.op is None or is_pure(node.op)) and changed.isdisjoint(node.outputs)
        if is_fixed and all(entry.node in steady for entry in node.inputs):
            steady.add(node)
    return [node.outputs[0] for node in order if node in steady and isinstance(node.op, Preparing)]


class Preparation:
    """Calling it with the arrays of all `inputs` gives those of `entries`."""

    def __init__(self, inputs: Sequence[Entry], entries: Sequence[Entry], ctx: Context) -> None:
        read = set(in_order(entries))
        self._positions = [at for at, entry in enumerate(inputs) if entry.node in read]
        sources = [inputs[at] for at in self._positions]
        self.assembly = Assembly(sources, entries, ctx, fuse=True, reuse=True, reorder=True)
        self._memo = Memo(self.assembly.plan(None, False).run)

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        return self._memo([arrays[at] for at in self._positions])
