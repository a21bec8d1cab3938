"""Spelling the private operators that arrays and `mx.np` run with public ones, which a symbol's JSON can hold.

Where it can, a form names no lengths, so that it suits other batch sizes.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy.graph.naming import attrs_of
from mxcy.graph.node import Entry, Node, transform
from mxcy.ops import binary
from mxcy.ops.creation import Arange
from mxcy.ops.elementwise import Cast, Convert, Stretch, Where, Zeros
from mxcy.ops.indexing import GatherND, Ravel
from mxcy.ops.operator import OPERATORS, Operator
from mxcy.ops.shape import BroadcastLike, BroadcastTo, Reshape, ReshapeLike
from mxcy.ops.slicing import Slice, SliceAxis
from mxcy.ops.ufuncs import Compare, CompareWithScalar, RoundToEven, Select
from mxcy.ops.view import View

_TESTS = {each.broadcasting.formula[0]: each for each in vars(binary).values() if isinstance(each, binary.Function)}


def _cast(entry: Entry, dtype: Any) -> Entry:
    return entry if entry.dtype == dtype else Cast(dtype)(entry)


def _stretched(entry: Entry, shape: tuple[int, ...]) -> Entry:
    kept = (None,) * (len(shape) - entry.ndim) + entry.shape
    return BroadcastTo(tuple([0 if old == new else new for old, new in zip(kept, shape)]))(entry) if shape else entry


def _slice(op: Slice, data: Entry) -> Entry:
    """Leave open the bounds that are an axis' own, so that the graph does not depend on its length."""
    ends = [
        None if end == length and (step or 1) > 0 else end for end, length, step in zip(op.end, data.shape, op.step)
    ]
    return op.replace(end=tuple(ends))(data) if op.step else op(data)


def _view(op: View, data: Entry) -> Entry:
    if (size := math.prod(op.shape)) != data.size:
        data = SliceAxis(0, op.start, op.start + size)(Reshape(-1)(data))
    if op.shape and size:
        return Reshape(op.shape)(data)
    return ReshapeLike()(data, data._apply(Zeros(op.shape), ()))


def _compare(op: Compare, lhs: Entry, rhs: Entry) -> Entry:
    dtype = max([x.dtype for x in (lhs, rhs) if x.dtype.kind == "f"], default=np.result_type(lhs.dtype, rhs.dtype))
    return _cast(_TESTS[op.test].broadcasting(_cast(lhs, dtype), _cast(rhs, dtype)), np.bool_)


def _select(op: Select, *operands: Entry) -> Entry:
    whole = functools.reduce(binary.ADD.broadcasting, [_cast(each, operands[1].dtype) for each in operands])
    return Where()(*(BroadcastLike()(each, whole) for each in operands)) if whole.ndim else Where()(*operands)


def _ravel(op: Ravel, points: Entry) -> Entry:
    positions = Reshape(op.shape)(points._apply(Arange(math.prod(op.shape), dtype=np.int64), ()))
    return Reshape(-1)(GatherND()(positions, points))


def _round_to_even(op: RoundToEven, data: Entry) -> Entry:
    nearest, is_half = OPERATORS["round"](), binary.EQUAL(abs(data - OPERATORS["trunc"]()(data)), 0.5)
    return Where()(is_half, nearest(data * 0.5) * 2, nearest(data))


_FORMS: dict[type[Operator], Callable[..., Entry]] = {
    Compare: _compare,
    CompareWithScalar: lambda op, data: _cast(_TESTS[op.test].with_scalar(op.scalar)(data), np.bool_),
    Convert: lambda op, data: Cast(op.dtype)(data),
    Ravel: _ravel,
    RoundToEven: _round_to_even,
    Select: _select,
    Slice: _slice,
    Stretch: lambda op, data: _stretched(data, op.shape),
    View: _view,
}


def in_public_operators(heads: Sequence[Entry]) -> list[Entry]:
    """Copy a graph that has specs. Private operators that have no public form stay."""

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if form := _FORMS.get(type(node.op)):
            return [form(node.op, *inputs)]
        specs = [entry._spec for entry in node.outputs]
        return Node(node.op, inputs, specs=specs).outputs if node.op else node.outputs

    return transform(heads, copy)


def as_symbol_nodes(heads: Sequence[Entry], prefix: str) -> list[Entry]:
    """Copy a graph, with the names and attributes that a symbol's nodes have, and with no specs, modes or contexts."""
    numbers = itertools.count()

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if node.op is None:
            return Node(None, (), node.name, node.attrs).outputs
        op = node.op.without_mode()
        op = op.replace(ctx=None) if "ctx" in op.fields and op.name in OPERATORS else op
        return Node(
            op, inputs, f"{prefix}{op.name.lower().lstrip('_')}{next(numbers)}", attrs_of(op, len(inputs))
        ).outputs

    return transform(heads, copy)
