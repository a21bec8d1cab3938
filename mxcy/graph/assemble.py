"""From a lowered graph to a plan: constants are folded, steps are ordered, and every value gets its memory."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import Spec, spec_of
from mxcy._core.dispatch import set_recording
from mxcy._core.plan import Plan, PythonSegment, Segment
from mxcy.base import DENSE
from mxcy.context import Context, same_memory
from mxcy.graph.fuse import fuse_elementwise
from mxcy.graph.lower import binding_of, changed_entries, is_pure, is_view, lane_of, root_of
from mxcy.graph.memory import place
from mxcy.graph.node import Entry, Node, apply, in_order
from mxcy.graph.recipe import Recipe
from mxcy.graph.schedule import schedule
from mxcy.ops.elementwise import Copy, Fill


def constant_nodes(order: Sequence[Node]) -> set[Node]:
    """Return the nodes that depend on no variable and no chance, and whose results no step changes."""
    changed = changed_entries(order)
    constant: set[Node] = set()
    for node in order:
        fixed = node.op and is_pure(node.op) and changed.isdisjoint(node.outputs)
        if fixed and all(entry.node in constant for entry in node.inputs):
            constant.add(node)
    return constant


def _fold(heads: Sequence[Entry], inputs: Collection[Entry], ctx: Context) -> dict[Entry, Any]:
    """Compute the constants that other steps read. A plain fill is left, as it takes no memory inside a chain."""
    order = in_order(heads, inputs)
    constant = constant_nodes(order)
    read = itertools.chain(heads, (entry for node in order if node not in constant for entry in node.inputs))
    roots = dict.fromkeys(root_of(entry) for entry in read if entry.node in constant)
    entries = [entry for entry in roots if not isinstance(entry.node.op, Fill)]
    recording = set_recording(False)
    try:
        with ctx:
            return dict(zip(entries, Recipe([], entries).run([])))
    finally:
        set_recording(recording)


def _owning(heads: Sequence[Entry], given: Collection[Entry]) -> Iterator[Entry]:
    """Yield the heads, or copies of those that cannot simply be computed into an array of their own."""
    taken = set(given)
    for head in heads:
        root = root_of(head)
        yield head if root not in taken and root.size == head.size else apply(Copy(), (head,)).outputs[0]
        taken.add(root)


class Assembly:
    """One plan, with the decisions behind it."""

    def __init__(
        self, inputs: Sequence[Entry], heads: Sequence[Entry], ctx: Context, *, fuse: bool, reuse: bool, reorder: bool
    ) -> None:
        self._inputs = inputs
        self.result_bytes_in_a_task = math.inf
        self._constants = _fold(heads, set(inputs), ctx)
        given = {*inputs, *self._constants}
        self._heads = list(_owning(fuse_elementwise(heads, given) if fuse else heads, given))
        self._waves = schedule(self._heads, given, reorder)

        owners = [*inputs, *map(root_of, self._heads), *self._constants]
        self._buffers = {entry: buffer for buffer, entry in enumerate(owners)}
        made = [entry for wave in self._waves for node in wave for entry in node.outputs if entry not in self._buffers]
        apart = [entry for entry in made if entry.stype != DENSE or not same_memory(entry._spec.ctx, ctx)]
        self._offsets, self.arena_bytes = place(self._waves, set(made).difference(apart), reuse)
        self._arena = len(owners)
        self._buffers |= {entry: self._arena + 1 + number for number, entry in enumerate(apart)}
        self._temporaries = [spec_of((self.arena_bytes,), np.uint8, DENSE, ctx), *(entry._spec for entry in apart)]

    def _slot(self, entry: Entry) -> tuple[int, int, Spec]:
        root = root_of(entry)
        start = entry.node.op.start * entry.dtype.itemsize if is_view(entry) else 0
        return self._buffers.get(root, self._arena), self._offsets.get(root, 0) + start, entry._spec

    def _step(self, node: Node) -> tuple[Any, ...]:
        return binding_of(node), node.op, list(map(self._slot, node.inputs)), list(map(self._slot, node.outputs))

    def _tasks(self, bulk_size: int | None) -> Iterator[list[list[Node]]]:
        """Cut the waves into the engine's tasks, where the lane changes, after `bulk_size` steps or large results."""
        task: list[list[Node]] = []
        results, made = set(map(root_of, self._heads)), 0
        for wave in self._waves:
            lane = lane_of(wave[0])
            for first in range(0, len(wave), bulk_size or len(wave)):
                part = wave[first : first + (bulk_size or len(wave))]
                is_full = bulk_size and sum(map(len, task)) + len(part) > bulk_size
                is_full = is_full or made >= self.result_bytes_in_a_task
                if task and (lane is None or lane != lane_of(task[0][0]) or is_full):
                    yield task
                    task, made = [], 0
                task.append(part)
                made += sum(entry._spec.nbytes for node in part for entry in node.outputs if entry in results)
        if task:
            yield task

    def _segment(self, task: list[list[Node]]) -> Segment:
        if (lane := lane_of(task[0][0])) is None:
            return PythonSegment(self._step(task[0][0]))
        return lane([[self._step(node) for node in wave] for wave in task])

    def plan(self, bulk_size: int | None, static_alloc: bool) -> Plan:
        return Plan(
            [entry._spec for entry in self._inputs],
            [head._spec for head in self._heads],
            self._constants.values(),
            self._temporaries,
            map(self._segment, self._tasks(bulk_size)),
            static_alloc,
        )

    def describe(self, bulk_size: int | None) -> Iterator[str]:
        """Yield a line for each task and each step. Steps that run side by side are joined by a bar."""
        labels = {entry: f"constant{number}" for number, entry in enumerate(self._constants)}
        labels |= {root_of(head): f"out{number}" for number, head in enumerate(self._heads)}
        labels |= {entry: f"arena+{offset}" for entry, offset in self._offsets.items()}
        for entry, buffer in self._buffers.items():
            own_name = entry.node.name if entry.node.op is None else None
            labels.setdefault(entry, own_name or f"{'saved' if buffer < self._arena else 'sparse'}{buffer}")
        for number, task in enumerate(self._tasks(bulk_size)):
            yield f"  task {number}"
            for wave in task:
                for node in wave:
                    results = ", ".join(f"{labels[entry]}: {entry._spec}" for entry in node.outputs)
                    operands = ", ".join(labels[root_of(entry)] for entry in node.inputs)
                    note = f"  # {node.name}" if node.name else ""
                    yield f"  {'|' if len(wave) > 1 else ' '} {results} = {node.op} of ({operands}){note}"
