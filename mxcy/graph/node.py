"""Nodes and entries. A symbol's nodes have no specs; `specialize` makes the copy that the compiler works on."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.ops.arithmetic import Arithmetic
from mxcy.ops.elementwise import Convert
from mxcy.ops.operator import Operator
from mxcy.ops.reduce import Sum
from mxcy.ops.view import View


class Node:
    """An operator applied to entries, or with no operator a variable. `attrs` is what its JSON holds."""

    __slots__ = ("attrs", "inputs", "name", "op", "outputs")

    def __init__(
        self,
        op: Operator | None,
        inputs: Sequence["Entry"] = (),
        name: str = "",
        attrs: dict[str, str] | None = None,
        specs: Sequence[Spec] | None = None,
    ) -> None:
        self.op: Any = op
        self.inputs = tuple(inputs)
        self.name = name
        self.attrs = attrs or {}
        count = len(op.outputs) if op else 1
        self.outputs = tuple(Entry(self, index, specs[index] if specs else None) for index in range(count))

    def __repr__(self) -> str:
        return f"<{self.name or 'node'}: {self.op or 'variable'}>"


class Entry(Arithmetic):
    """One output of a node. With a spec, it stands in for an array in gradient rules and expansions."""

    __slots__ = ("_spec", "index", "node")

    def __init__(self, node: Node, index: int, spec: Spec | None) -> None:
        self.node, self.index, self._spec = node, index, spec

    @property
    def shape(self) -> tuple[int, ...]:
        return self._spec.shape

    @property
    def ndim(self) -> int:
        return self._spec.ndim

    @property
    def size(self) -> int:
        return self._spec.size

    @property
    def dtype(self) -> np.dtype:
        return self._spec.dtype

    @property
    def stype(self) -> str:
        return self._spec.stype

    def reshape(self, shape: tuple[int, ...]) -> "Entry":
        return self if tuple(shape) == self.shape else View(shape)(self)

    def sum(self, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> "Entry":
        return Sum(axis, keepdims)(self)

    def _apply_all(self, op: Operator, inputs: tuple["Entry", ...]) -> tuple["Entry", ...]:
        return apply(op, inputs, ctx=self._spec.ctx).outputs

    def _apply(self, op: Operator, inputs: tuple["Entry", ...]) -> Any:
        outputs = self._apply_all(op, inputs)
        return outputs[0] if op.visible_outputs == 1 else list(outputs[: op.visible_outputs])

    def __repr__(self) -> str:
        return f"<output {self.index} of {self.node}>"


def variable(spec: Spec | None = None, name: str = "") -> Entry:
    return Node(None, name=name, specs=spec and (spec,)).outputs[0]  # type: ignore[arg-type]


def apply(op: Operator, inputs: Sequence[Entry], name: str = "", ctx: Context | None = None) -> Node:
    """Return a node with specs, for inputs that have theirs."""
    return Node(op, inputs, name, specs=op.infer(tuple(entry._spec for entry in inputs), ctx))


def in_order(heads: Iterable[Entry], stop_at: Collection[Entry] = ()) -> list[Node]:
    """Return the nodes that `heads` depend on, each after its inputs, in MXNet's order: depth first, left to right."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Any]] = [(None, iter(heads))]
    while stack:
        node, remaining = stack[-1]
        for entry in remaining:
            if entry.node not in seen and entry not in stop_at:
                seen.add(entry.node)
                stack.append((entry.node, iter(entry.node.inputs)))
                break
        else:
            stack.pop()
            if node is not None:
                order.append(node)
    return order


def transform(
    heads: Sequence[Entry],
    replace: Callable[[Node, tuple[Entry, ...]], Sequence[Entry]],
    known: Mapping[Entry, Entry] | None = None,
) -> list[Entry]:
    """Rebuild a graph from its inputs up. `replace(node, new inputs)` returns what stands for the node's outputs."""
    images = dict(known or {})
    for node in in_order(heads, images):
        images.update(zip(node.outputs, replace(node, tuple(images[entry] for entry in node.inputs))))
    return [images[head] for head in heads]


def specialize(
    heads: Sequence[Entry],
    typed: Mapping[Entry, Entry],
    training: bool,
    ctx: Context,
    places: Mapping[str, Context] | None = None,
) -> list[Entry]:
    """Copy a graph onto variables that have specs, so that every entry gets one.

    With `places`, a node runs on the context under its name, or where the inputs are that it changes.
    """

    def infer(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if node.op is None:
            raise MXNetError(f"The graph needs a value for {node.name!r}.")
        try:
            op, place = node.op.in_mode(training), ctx
            if places:
                place = next((inputs[at]._spec.ctx for at in op.mutated), places.get(node.name, ctx))
                inputs = tuple(x if x._spec.ctx == place else Convert(x.dtype, place)(x) for x in inputs)
            return apply(op, inputs, node.name, place).outputs
        except MXNetError as error:
            raise MXNetError(f"{error} (in {node.name!r})") from None

    return transform(heads, infer, typed)
