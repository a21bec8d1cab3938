"""Kernels that slide a window want the channels last. A graph moves them there once, and back once."""

from collections.abc import Sequence

from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers
from mxcy.ops.convolution import Convolution, Pooling, last_order, to_first, to_last
from mxcy.ops.elementwise import AddN, Elementwise
from mxcy.ops.int8 import Encode, Grid, Int8Convolution
from mxcy.ops.normalization import BatchNorm
from mxcy.ops.operator import Operator
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat


def _source_with_channels_last(entry: Entry) -> Entry | None:
    """Return the entry that `entry` is `to_first` of, if there is one."""
    op = entry.node.op
    if type(op) is not Transpose or entry.ndim < 3:
        return None
    order = op.order(entry.ndim)
    return entry.node.inputs[0] if [order[axis] for axis in last_order(entry.ndim)] == [*range(entry.ndim)] else None


def _counterpart(node: Node) -> Operator | None:
    """Return the operator that does the node's work with the channels last, if that saves a transposition."""
    op, ndim = node.op, node.outputs[0].ndim
    if isinstance(op, Convolution | Int8Convolution | Pooling):
        return None if op.channels_last else op.for_last(ndim)
    if type(op) is Grid:
        return op if op.per != "row" and _source_with_channels_last(node.inputs[0]) else None
    if not any(
        entry.shape[2:] == node.outputs[0].shape[2:] and _source_with_channels_last(entry) for entry in node.inputs
    ):
        return None
    if type(op) is Encode:
        return op if node.inputs[1].shape[:-1] in ((), node.inputs[0].shape[:1]) else None
    if type(op) is BatchNorm:
        return op.replace(axis=last_order(ndim).index(op.axis % ndim))
    if type(op) is Concat:
        return op.replace(dim=last_order(ndim).index(op.dim % ndim))
    knows_no_axes = isinstance(op, Elementwise | AddN) and not op.fields.keys() & {"shape", "axis"}
    return op if knows_no_axes and not op.random and all(entry.ndim == ndim for entry in node.inputs) else None


def keep_channels_last(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """Work with the channels last, and move them back for the readers, which may in turn look through that."""
    if not node.inputs or any(entry.stype != DENSE for entry in node.inputs + node.outputs):
        return None
    if (op := _counterpart(node)) is None:
        return None
    outputs = op.all_outputs(*(_source_with_channels_last(entry) or to_last(entry) for entry in node.inputs))
    outputs[0].node.name = node.name
    return [to_first(entry) if entry.ndim > 2 else entry for entry in outputs]
