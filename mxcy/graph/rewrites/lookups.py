"""Lookups that sum their bags as they go, and that write straight into the array that joins them."""

import math
from collections.abc import Sequence

import numpy as np

from mxcy.base import DENSE, ROW_SPARSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers, factors_of, is_plain_sum, private_source
from mxcy.ops.embedding import Embedding, Lookups, ScatterRows, SparseEmbedding
from mxcy.ops.indexing import Untake
from mxcy.ops.reduce import Mean, Sum
from mxcy.ops.slicing import Concat, Stack


def _lookup_behind(entry: Entry, readers: Readers) -> tuple[str, Entry, Entry] | None:
    """Return the kind, the ids as (rows, bag), and the table, if `entry` is one lookup in a table of floats."""
    node = private_source(entry, readers)
    if node is None or entry.dtype.kind != "f" or not entry.size:
        return None
    if isinstance(node.op, Lookups) and len(node.op.kinds) == 1:
        return node.op.kinds[0], *node.inputs  # type: ignore[return-value]
    if isinstance(node.op, Embedding | SparseEmbedding) and node.inputs[0].stype == DENSE:
        ids, table = node.inputs
        if table.stype != DENSE and (table.stype != ROW_SPARSE or table._spec.ctx.device_type == "gpu"):
            return None
        return "sparse" if node.op.sparse_grad else "dense", ids.reshape((ids.size, 1)), table
    return None


def pool_lookup(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A sum or mean over the axes just before a lookup's last one."""
    if type(node.op) not in (Sum, Mean) or not (lookup := _lookup_behind(node.inputs[0], readers)):
        return None
    kind, ids, table = lookup
    shape = node.inputs[0].shape
    axes = node.op.axes(len(shape))
    if not axes or axes != tuple(range(axes[0], len(shape) - 1)) or shape[-1] != table.shape[1]:
        return None
    if type(node.op) is Mean and table.dtype == np.float16:
        # The sum could overflow where the mean does not.
        return None
    count = node.op.count(shape)
    total = Lookups((kind,))(ids.reshape((ids.shape[0] // count, ids.shape[1] * count)), table)
    return [(total / count if type(node.op) is Mean else total).reshape(node.outputs[0].shape)]


def join_lookups(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A concat or stack of which some parts are lookups with one row for each row of the result."""
    if not isinstance(node.op, Concat | Stack) or any(entry.stype != DENSE or not entry.size for entry in node.inputs):
        return None
    shape = node.outputs[0].shape
    rows = math.prod(shape[: node.op.dim if isinstance(node.op, Concat) else node.op.axis])
    kinds: list[str] = []
    inputs: list[Entry] = []
    for entry in node.inputs:
        lookup = _lookup_behind(entry, readers)
        if lookup and lookup[1].shape[0] == rows:
            kinds.append(lookup[0])
            inputs += lookup[1:]
        else:
            kinds.append("copy")
            inputs.append(entry.reshape((rows, entry.size // rows)))
    return None if set(kinds) == {"copy"} else [Lookups(tuple(kinds))(*inputs).reshape(shape)]


def scale_while_scattering(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A table's gradient that is some array times one number for each row, as a dot product's is."""
    if type(node.op) is not ScatterRows or len(node.inputs) != 2:
        return None
    ids, grad = node.inputs
    factors = factors_of(private_source(grad, readers))
    for rows, scales in (factors, factors[::-1]) if factors else ():
        if rows.size == grad.size and rows.shape[-1:] == grad.shape[-1:] and scales.shape == (*rows.shape[:-1], 1):
            return [node.op(ids, rows.reshape(grad.shape), scales)]
    return None


def scatter_together(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """The gradients of several `take`s of one array's rows are added into one array of zeros, not into one each."""
    if not is_plain_sum(node) or not all(type(x.node.op) is Untake and readers.is_private(x) for x in node.inputs):
        return None
    op, other = (entry.node.op for entry in node.inputs)
    rows, ids = zip(*(entry.node.inputs for entry in node.inputs))
    is_alike = op.attributes == other.attributes and op.axis == 0 and ids[0].dtype == ids[1].dtype
    is_dense = all(entry.stype == DENSE for entry in rows + ids)
    if not (is_alike and is_dense) or rows[0].size + rows[1].size > node.outputs[0].size:
        return None
    joined = Concat(dim=0)(*(each.reshape((at.size, *op.shape[1:])) for each, at in zip(rows, ids)))
    return [op(joined, Concat(dim=0)(*(at.reshape((at.size,)) for at in ids)))]
