"""Operators that read at positions: embeddings, their bags, and quantized tables."""

from typing import Any

import numpy as np

from mxcy.onnx._export.builder import Builder, Tensor, writes
from mxcy.ops.bags import ROW_HEADER_BYTES


@writes("Embedding", "_contrib_SparseEmbedding")
def embedding(g: Builder, op: Any, ids: Tensor, table: Tensor) -> str:
    return g("Gather", table, g.cast(ids, np.int64))


def _positions(g: Builder, op: Any, x: Tensor, indices: Tensor) -> Any:
    positions = g.cast(indices, np.int64)
    if op.mode == "raise":
        return positions
    length = g("Squeeze", g.length(x, op.axis), axes=[0])
    return g("Mod", positions, length) if op.mode == "wrap" else g("Clip", positions, 0, g("Sub", length, 1))


@writes("take")
def take(g: Builder, op: Any, x: Tensor, indices: Tensor) -> str:
    return g("Gather", x, _positions(g, op, x, indices), axis=op.axis % x.ndim)


@writes("pick")
def pick(g: Builder, op: Any, x: Tensor, indices: Tensor) -> str:
    axis, positions = op.axis % x.ndim, _positions(g, op, x, indices)
    positions = positions if indices.ndim == x.ndim else g("Unsqueeze", positions, axes=[axis])
    picked = g("GatherElements", x, positions, axis=axis)
    return picked if op.keepdims or x.ndim == 1 else g("Squeeze", picked, axes=[axis])


@writes("gather_nd")
def gather_points(g: Builder, op: Any, x: Tensor, indices: Tensor) -> str:
    points = g("Transpose", g.cast(indices, np.int64), perm=[*range(1, indices.ndim), 0])
    return g("GatherND", x, points if indices.ndim > 1 else g("Unsqueeze", points, axes=[0]))


@writes("one_hot")
def one_hot(g: Builder, op: Any, indices: Tensor) -> str:
    # ONNX's own would count negative indices from the end.
    is_hot = g("Equal", g("Unsqueeze", g.cast(indices, np.int64), axes=[indices.ndim]), list(range(op.depth)))
    return g("Where", is_hot, np.asarray(op.on_value, op.dtype), np.asarray(op.off_value, op.dtype))


def _dequantized(g: Builder, op: Any, ids: Any, ndim: int, table: Tensor) -> str:
    """Return the rows of a table that stays as small in the file as it is here."""
    stored = g.known(table)
    header = np.ascontiguousarray(stored[:, :ROW_HEADER_BYTES]).view(np.float32)
    scale, lowest, codes = (g("Gather", x, ids) for x in (header[:, :1], header[:, 1:], stored[:, ROW_HEADER_BYTES:]))
    codes = g.cast(codes, np.float32)
    if op.bits == 4:
        high = g("Floor", g("Div", codes, np.array(16, np.float32)))
        low = g("Sub", codes, g("Mul", high, np.array(16, np.float32)))
        codes = g.cut(g("Concat", low, high, axis=ndim), ndim, 0, op.output_dim)
    return g("Add", lowest, g("Mul", scale, codes))


def _ragged_totals(g: Builder, op: Any, rows: str, ids: Tensor, offsets: Tensor) -> tuple[str, str]:
    """Return the sum of each bag, and its size as a column."""
    starts, count = g.cast(offsets, np.int64), g.length(ids, 0)
    # An id's bag is the last of those that start at or before it.
    slots, ones = g.full(g("Add", count, [1]), 0, np.int64), g.full(g.length(offsets, 0), 1, np.int64)
    started = g("CumSum", g("ScatterElements", slots, starts, ones, reduction="add"), 0)
    bags = g("Expand", g("Unsqueeze", g("Sub", g.cut(started, 0, 0, -1), 1), axes=[1]), [1, op.output_dim])
    zeros = g.full(g.joined([g.length(offsets, 0), op.output_dim]), 0, g.result.dtype)
    sizes = g("Sub", g.cut(g("Concat", starts, count, axis=0), 0, 1, None), starts)
    return g("ScatterElements", zeros, bags, rows, reduction="add"), g("Unsqueeze", sizes, axes=[1])


@writes("_contrib_EmbeddingBag", "_contrib_QuantizedEmbeddingBag")
def embedding_bag(g: Builder, op: Any, ids: Tensor, table: Tensor, *others: Tensor) -> str:
    positions, dtype = g.cast(ids, np.int64), g.result.dtype
    rows = _dequantized(g, op, positions, ids.ndim, table) if hasattr(op, "bits") else g("Gather", table, positions)
    if op.use_id_weights:
        rows = g("Mul", rows, g("Unsqueeze", others[-1], axes=[ids.ndim]))
    if op.use_offsets:
        totals, sizes = _ragged_totals(g, op, rows, ids, others[0])
    else:
        totals, sizes = g("ReduceSum", rows, axes=[ids.ndim - 1], keepdims=0), g.length(ids, -1)
    return totals if op.mode == "sum" else g("Div", totals, g("Max", g.cast(sizes, dtype), np.ones((), dtype)))
