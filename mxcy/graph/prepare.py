"""The part of a graph that brings weights into another form runs only when they have changed."""

import functools
import weakref
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from mxcy.context import Context
from mxcy.graph.assemble import Assembly
from mxcy.graph.lower import changed_entries, is_pure
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.prepared import Memo, Preparing

# By derivation and the `id` of each array, for as long as a program holds it. A Memo notices an id that was used again.
_shared: weakref.WeakValueDictionary[Hashable, Memo] = weakref.WeakValueDictionary()


def prepared_entries(heads: Sequence[Entry], lasting: Collection[Entry]) -> list[Entry]:
    """Return the results of `Preparing` operators that follow from the `lasting` variables alone."""
    order = in_order(heads)
    changed = changed_entries(order)
    steady: set[Node] = set()
    for node in order:
        is_fixed = (is_pure(node.op) if node.op else node.outputs[0] in lasting) and changed.isdisjoint(node.outputs)
        if is_fixed and all(entry.node in steady for entry in node.inputs):
            steady.add(node)
    return [node.outputs[0] for node in order if node in steady and isinstance(node.op, Preparing)]


def _derivation(entry: Entry) -> tuple[Hashable, list[Entry]]:
    """Return how `entry` is computed, in terms that are equal from graph to graph, and from which variables."""
    order = in_order([entry])
    numbers = {each: number for number, each in enumerate(each for node in order for each in node.outputs)}

    def step(node: Node) -> tuple[Any, ...]:
        settings = node.op.form if isinstance(node.op, Preparing) else node.op and tuple(node.op.attributes.values())
        return type(node.op), settings, node.outputs[0]._spec, *(numbers[each] for each in node.inputs)

    return tuple(map(step, order)), [node.outputs[0] for node in order if node.op is None]


class Preparation:
    """Calling it with the arrays of all `inputs` gives those of `entries`.

    Programs that derive the same form from the same arrays, as those for two sizes of input do, hold one copy of it.
    """

    def __init__(self, inputs: Sequence[Entry], entries: Sequence[Entry], ctx: Context) -> None:
        read = set(in_order(entries))
        self._positions = [at for at, entry in enumerate(inputs) if entry.node in read]
        sources = {inputs[at]: number for number, at in enumerate(self._positions)}
        self.assembly = Assembly(list(sources), entries, ctx, fuse=True, reuse=True, reorder=True)
        self._plan = self.assembly.plan(None, False)
        self._derivations = [(how, [sources[each] for each in used]) for how, used in map(_derivation, entries)]
        self._memo = Memo()
        self._held: list[Memo] = []

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        return self._memo([arrays[at] for at in self._positions], self._prepare)

    def _prepare(self, arrays: Sequence[Any]) -> list[Any]:
        computed = functools.cache(lambda: self._plan.run(arrays))
        held, results = [], []
        for number, (how, positions) in enumerate(self._derivations):
            used = [arrays[at] for at in positions]
            held.append(_shared.setdefault((how, *map(id, used)), Memo()))
            results += held[-1](used, lambda _: [computed()[number]])  # noqa: B023  (it is called at once)
        self._held = held
        return results
