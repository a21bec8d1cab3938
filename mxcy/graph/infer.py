"""Shapes and data types of a graph without specs, found from whatever is known, in both directions."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy.base import DTYPES, STYPES, MXNetError, as_dtype
from mxcy.graph.naming import name_of
from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.ops.attributes import Ints, kind_of
from mxcy.ops.creation import Arange
from mxcy.ops.inference import UNKNOWN, Shape, Type
from mxcy.ops.operator import Operator
from mxcy.util import is_np_shape

_as_ints = kind_of(Ints).convert


class _Solver:
    """Applies one rule of every operator until nothing more is learnt. `certainty` grows with what a fact says."""

    def __init__(
        self, order: Sequence[Node], facts: Mapping[Entry, Shape | Type], rule: str, certainty: Callable[[Any], int]
    ) -> None:
        self.steps = [node for node in order if node.op]
        self.facts, self.rule, self.certainty = facts, rule, certainty
        self.touching: dict[Entry, list[int]] = {entry: [] for entry in facts}
        for position, step in enumerate(self.steps):
            for entry in (*step.inputs, *step.outputs):
                self.touching[entry].append(position)

    def settle(self, positions: Iterable[int]) -> None:
        """Sweep forwards and backwards in turn, visiting only the steps that have news."""
        waiting, direction = set(positions), 1
        while waiting:
            sweep = sorted(direction * position for position in waiting)
            while sweep:
                position = direction * heapq.heappop(sweep)
                waiting.remove(position)
                for entry in self._apply(self.steps[position]):
                    for other in self.touching[entry]:
                        if other not in waiting and direction * other > direction * position:
                            heapq.heappush(sweep, direction * other)
                        waiting.add(other)
            direction = -direction

    def _apply(self, node: Node) -> list[Entry]:
        """Return the entries about which the node's rule said something new."""
        entries = (*node.inputs, *node.outputs)
        facts = [self.facts[entry] for entry in entries]
        before = list(map(self.certainty, facts))
        try:
            node.op.unify(getattr(node.op, self.rule), facts)
        except MXNetError as error:
            raise MXNetError(f"{error} (in {node.name!r})") from None
        except OverflowError:
            raise MXNetError(f"{node.op.name}: a length does not fit into 64 bits. (in {node.name!r})") from None
        return [entry for entry, fact, known in zip(entries, facts, before) if self.certainty(fact) > known]


def _declared(node: Node, key: str, read: Callable[[str], Any]) -> Any:
    text = node.attrs.get(key) if node.op is None else None
    try:
        return None if text is None else read(text)
    except (TypeError, ValueError, SyntaxError, LookupError, RecursionError, MemoryError):
        raise MXNetError(f"The variable {node.name!r} has {key}={text!r:.80}, which means nothing here.") from None


def _decoder(table: Sequence[Any]) -> Callable[[str], Any]:
    return {"-1": None, **{str(code): value for code, value in enumerate(table)}}.__getitem__


_read_dtype, _read_stype = _decoder(DTYPES), _decoder(STYPES)


def declared_stype(node: Node) -> str | None:
    return _declared(node, "__storage_type__", _read_stype)


def _partial(shape: Any) -> tuple[int, ...] | None:
    """In MXNet's notation -1 is an unknown length, and None an unknown shape. Outside `np_shape`, so are 0 and ()."""
    if shape is None or (isinstance(shape, str) and shape == "None"):
        return None
    lengths = _as_ints(shape)
    if any(length < -1 for length in lengths):
        raise ValueError(f"The shape {lengths} has a negative length.")
    if is_np_shape():
        return tuple(length if length >= 0 else UNKNOWN for length in lengths)
    return tuple(length if length > 0 else UNKNOWN for length in lengths) or None


def is_open(node: Node) -> bool:
    """Whether it is like `zeros((0, 8))` or `arange(0, infer_range=True)`, whose readers decide a length."""
    if node.op is None or node.inputs:
        return False
    if isinstance(node.op, Arange):
        return node.op.infer_range and node.op.stop is None
    lengths = getattr(node.op, "shape", None) or ()
    return -1 in lengths or (0 in lengths and not is_np_shape())


def _closed(op: Operator, shape: tuple[int, ...]) -> Operator:
    if not isinstance(op, Arange):
        return op.replace(shape=shape)
    # Half a step short, so that rounding cannot add a value.
    return op.replace(stop=op.start + op.step * (shape[0] // op.repeat - 0.5)) if shape[0] > 0 else op


def _shape_certainty(shape: Shape) -> int:
    return -1 if shape.dims is None else len([length for length in shape.dims if length is not UNKNOWN])


def infer_shapes(heads: Sequence[Entry], given: Mapping[Entry, Any]) -> dict[Entry, Shape]:
    """Return what follows for every entry. A given shape takes the place of the variable's declared one."""
    return _solve_shapes(heads, [(entry, _partial(shape)) for entry, shape in given.items()])


def relate_shapes(heads: Sequence[Entry], pairs: Sequence[tuple[Entry, Shape]]) -> None:
    """Treat a graph as one rule of another: each of its entries in `pairs` has the outer shape beside it."""
    found = _solve_shapes(heads, [(entry, outer.dims) for entry, outer in pairs])
    for entry, outer in pairs:
        if found[entry].dims is not None:
            outer.require(*found[entry])


def _solve_shapes(heads: Sequence[Entry], facts: Iterable[tuple[Entry, tuple[int, ...] | None]]) -> dict[Entry, Shape]:
    order = in_order(heads)
    shapes = {entry: Shape(name_of(entry)) for node in order for entry in node.outputs}
    for entry, dims in facts:
        if dims is not None and entry in shapes:
            shapes[entry].require(*dims)
    for node in order:
        entry = node.outputs[0]
        if is_open(node):
            shapes[entry].require(*_partial(getattr(node.op, "shape", (-1,))) or ())
        elif node.op is None and shapes[entry].dims is None:
            shapes[entry].dims = _declared(node, "__shape__", _partial)
    solver = _Solver([node for node in order if not is_open(node)], shapes, "shapes", _shape_certainty)
    solver.settle(range(len(solver.steps)))
    return shapes


def infer_types(heads: Sequence[Entry], given: Mapping[Entry, Any], default: Any = None) -> dict[Entry, Type]:
    """Return what follows for every entry. Variables that stay unknown get `default`, one after the other."""
    order = in_order(heads)
    types = {entry: Type(name_of(entry)) for node in order for entry in node.outputs}
    variables = [node.outputs[0] for node in order if node.op is None]
    for entry in variables:
        dtype = given.get(entry)
        types[entry].dtype = _declared(entry.node, "__dtype__", _read_dtype) if dtype is None else as_dtype(dtype)
    solver = _Solver(order, types, "dtypes", lambda known: known.dtype is not None)
    solver.settle(range(len(solver.steps)))

    def assume(entry: Entry, dtype: Any) -> None:
        if types[entry].dtype is None and dtype is not None:
            types[entry].dtype = np.dtype(dtype)
            solver.settle(solver.touching[entry])

    # A label may have any type. With no word on it, it has that of the data, which MXNet insists on.
    data_of = {
        entry: node.inputs[0]
        for node in solver.steps
        for role, entry in zip(node.op.used_inputs, node.inputs)
        if role == "label"
    }
    for entry in variables:
        assume(entry, types[data_of[entry]].dtype if entry in data_of else None)
        assume(entry, default)
    return types


def as_tuple(shape: Shape) -> Any:
    """Return the shape in MXNet's notation."""
    if is_np_shape():
        return shape.dims and tuple(map(int, shape.dims))
    return tuple(0 if length is UNKNOWN else int(length) for length in shape.dims or ())


def close_shapes(heads: Sequence[Entry], given: Mapping[Entry, tuple[int, ...]]) -> Sequence[Entry]:
    """Return the graph, on the same variables, with the open lengths of constants such as `zeros((0, 8))` filled in."""
    if not any(map(is_open, in_order(heads))):
        return heads
    shapes = _solve_shapes(heads, given.items())

    def rebuild(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        op = _closed(node.op, as_tuple(shapes[node.outputs[0]])) if is_open(node) else node.op
        return (Node(op, inputs, node.name, node.attrs) if op else node).outputs

    return transform(heads, rebuild)
