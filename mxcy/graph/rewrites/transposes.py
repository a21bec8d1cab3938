"""Products that read a factor transposed, as `x @ w.T` asks, without a copy of it."""

from collections.abc import Sequence

from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers
from mxcy.ops.matrix import BatchDot, Dot
from mxcy.ops.shape import Permuting


def _untransposed(entry: Entry) -> Entry:
    """Return the matrices of which `entry` is the transposes, or else `entry`."""
    op, last = entry.node.op, entry.ndim - 1
    is_transposed = isinstance(op, Permuting) and op.order(entry.ndim) == [*range(last - 1), last, last - 1]
    return entry.node.inputs[0] if is_transposed and entry.node.inputs[0].stype == DENSE else entry


def transpose_in_product(node: Node, readers: Readers) -> Sequence[Entry] | None:
    op = node.op
    if type(op) not in (Dot, BatchDot) or any(entry.stype != DENSE for entry in (*node.inputs, *node.outputs)):
        return None
    lhs, rhs = factors = [_untransposed(x) if x.ndim == 2 or type(op) is BatchDot else x for x in node.inputs]
    flips = [new is not old for new, old in zip(factors, node.inputs)]
    if not any(flips):
        return None
    return [op.replace(transpose_a=op.transpose_a != flips[0], transpose_b=op.transpose_b != flips[1])(lhs, rhs)]
