"""Bringing a graph down to operators that have kernels, with every value computed once."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from mxcy._core.array import Spec
from mxcy._core.dispatch import Binding, bind
from mxcy._core.kernel import Expansion, Native
from mxcy._core.plan import NativeSegment
from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node, apply, in_order, transform
from mxcy.ops.elementwise import Convert, stored_as
from mxcy.ops.operator import Operator
from mxcy.ops.slicing import Concat
from mxcy.ops.view import View


def binding_of(node: Node) -> Binding:
    ctx = node.outputs[0]._spec.ctx if node.outputs else None
    return bind(node.op, tuple(entry._spec for entry in node.inputs), ctx)


def lane_of(node: Node) -> Any:
    """Return what makes one segment of this step and its like, or None for a step that Python runs alone."""
    kernel = binding_of(node).kernel
    return NativeSegment if isinstance(kernel, Native) else getattr(kernel, "lane", None)


def is_view(entry: Entry) -> bool:
    return type(entry.node.op) is View


def root_of(entry: Entry) -> Entry:
    """Return the entry whose memory `entry` is. In a lowered graph, a view is never of another view."""
    return entry.node.inputs[0] if is_view(entry) else entry


def is_pure(op: Operator) -> bool:
    return not (op.random or op.stateful or op.mutated)


def changed_entries(order: Sequence[Node]) -> set[Entry]:
    return {root_of(node.inputs[at]) for node in order if node.op for at in node.op.mutated}


def depends_on_order(heads: Sequence[Entry]) -> bool:
    """Whether a node changes a temporary, or a variable that another node reads. Such a graph runs as written."""
    order = in_order(heads)
    changed = changed_entries(order)
    read = (entry for node in order for at, entry in enumerate(node.inputs) if at not in node.op.mutated)
    return any(entry.node.op for entry in changed) or not changed.isdisjoint(map(root_of, read))


def _joined_parts(entry: Entry) -> Iterable[tuple[Entry, int]]:
    """If `entry` holds other dense arrays one after the other, return each with its flat position."""
    op, parts = entry.node.op, entry.node.inputs
    if not isinstance(op, Concat) or op.dim % entry.ndim or any(part.stype != DENSE for part in parts):
        return ()
    return zip(parts, itertools.accumulate((part.size for part in parts), initial=0))


def _conform(entry: Entry, spec: Spec) -> Entry:
    """Give what an expansion made the spec that its operator promises, as dispatch does for arrays."""
    if (entry.dtype, entry._spec.ctx) != (spec.dtype, spec.ctx):
        entry = Convert(spec.dtype, spec.ctx)(entry)
    return stored_as(entry, spec.stype)


def lower(heads: Sequence[Entry], merge: bool = True) -> list[Entry]:
    """Inline expansions, turn copies into views, and merge equal nodes. What `heads` do not need is left behind.

    Without `merge`, copies and equal nodes keep their own memory.
    """
    made: dict[object, Sequence[Entry]] = {}

    def view(source: Entry, shape: tuple[int, ...], start: int) -> Entry:
        if is_view(source):
            source, start = source.node.inputs[0], start + source.node.op.start
        if shape == source.shape:
            return source
        for part, first in _joined_parts(source) if merge else ():
            if first <= start and start + math.prod(shape) <= first + part.size:
                return view(part, shape, start - first)
        op = View(shape, start)
        return made.setdefault((View, shape, start, source), apply(op, (source,)).outputs)[0]

    def visit(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        op = node.op
        if op is None:
            return node.outputs
        first = node.outputs[0]._spec
        aliases = merge and op.reshapes
        if aliases and first is inputs[0]._spec:
            return inputs[:1]
        if (aliases or type(op) is View) and first.stype == inputs[0].stype == DENSE:
            return (view(inputs[0], first.shape, op.start if type(op) is View else 0),)
        key: object = (type(op), *op.attributes.values(), *inputs) if merge and is_pure(op) else node
        if key not in made:
            fresh = Node(op, inputs, node.name, specs=[entry._spec for entry in node.outputs])
            kernel = binding_of(fresh).kernel
            made[key] = expand(fresh, kernel) if isinstance(kernel, Expansion) else fresh.outputs
        return made[key]

    def expand(node: Node, kernel: Expansion) -> Sequence[Entry]:
        result = kernel.function(node.op, *node.inputs)
        parts = result if isinstance(result, tuple | list) else (result,)
        parts = [_conform(part, entry._spec) for part, entry in zip(parts, node.outputs, strict=True)]
        for inner in in_order(parts, node.inputs):
            inner.name = node.name
        return transform(parts, visit, {entry: entry for entry in node.inputs})

    return transform(heads, visit)
