"""Attention and the cross-entropy, in programs that spell them out, so that their scores are never all held."""

import math
from collections.abc import Sequence

import numpy as np

from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers, private_source
from mxcy.ops.attention import Attend
from mxcy.ops.binary import ADD, DIVIDE, MULTIPLY, Binary, WithScalar
from mxcy.ops.composite import counting
from mxcy.ops.cross_entropy import CrossEntropy, LinearCrossEntropy
from mxcy.ops.elementwise import Stretch
from mxcy.ops.indexing import Pick, Take
from mxcy.ops.matrix import BatchDot, Dot, FullyConnected
from mxcy.ops.nn import Dropout, LogSoftmax, Softmax
from mxcy.ops.operator import Operator
from mxcy.ops.shape import Reshaping, Transpose

# Fewer classes, examples or queries do not fill the kernels' tiles.
_FEWEST_CLASSES, _FEWEST_EXAMPLES, _FEWEST_QUERIES = 512, 48, 24


def _maker(entry: Entry, readers: Readers) -> Node | None:
    """Return the node that makes `entry` for one reader, from dense arrays, with the same last axis."""
    node = private_source(entry, readers)
    while node and (isinstance(node.op, Reshaping) or (type(node.op) is Dropout and not node.op.drops)):
        node = private_source(node.inputs[0], readers)
    if not node or not node.op or not entry.size or entry.dtype not in (np.float32, np.float64):
        return None
    is_alike = node.outputs[0].shape[-1:] == entry.shape[-1:] and len(node.outputs[0].shape) > 0
    return node if is_alike and all(each.stype == DENSE for each in node.inputs) else None


def _is(node: Node, op: Operator) -> bool:
    return type(node.op) is type(op) and node.op.attributes == op.attributes


def _is_plain(node: Node, kind: type[Operator]) -> bool:
    """Whether the node is a softmax of this kind, along the last axis and with no options."""
    return any(_is(node, kind(axis)) for axis in (-1, node.outputs[0].ndim - 1))


def _losses(op: CrossEntropy, scores: Entry, label: Entry, readers: Readers) -> Entry | None:
    """Return `op` of scores that are a product, without them."""
    layer, classes = _maker(scores, readers), scores.shape[-1]
    if not layer or classes < _FEWEST_CLASSES or label.size < _FEWEST_EXAMPLES:
        return None
    is_layer = type(layer.op) is FullyConnected and not layer.op._activation
    if not is_layer and not (_is(layer, Dot(transpose_b=True)) and layer.inputs[1].ndim == 2):
        return None
    data, weight, *bias = layer.inputs
    fused = LinearCrossEntropy(not bias, op.label_smoothing, readers.needs_gradient(scores))
    return fused(data.reshape((label.size, weight.shape[1])), weight, label.reshape((label.size,)), *bias)


def fuse_cross_entropy(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """`cross_entropy` of a product, and `pick` of `log_softmax`, along the last axis."""
    if type(node.op) not in (Pick, CrossEntropy) or node.op.axis not in (-1, node.inputs[0].ndim - 1):
        return None
    (data, label), shape = node.inputs, node.outputs[0].shape
    if data.stype != DENSE or label.stype != DENSE:
        return None
    if type(node.op) is CrossEntropy:
        losses = None if node.op.normalized else _losses(node.op, data, label, readers)
        return None if losses is None else [losses.reshape(shape)]
    if not (softmax := _maker(data, readers)) or not _is_plain(softmax, LogSoftmax):
        return None
    scores = softmax.inputs[0]
    # `take` treats a position outside the classes as `pick` does.
    label = Take(mode=node.op.mode)(counting(label, 0, scores.shape[-1]), label.reshape((*scores.shape[:-1], 1)))
    losses = _losses(CrossEntropy(), scores, label, readers)
    return [-(CrossEntropy()(scores, label) if losses is None else losses).reshape(shape)]


def _scaled_product(entry: Entry, readers: Readers) -> tuple[Node, float] | None:
    """Return the product of queries and keys of which `entry` is a multiple, and the factor."""
    node, scale = _maker(entry, readers), 1.0
    if node and isinstance(node.op, WithScalar) and node.op.function in (MULTIPLY, DIVIDE):
        if node.op.reflected or not 0 < abs(node.op.scalar) < math.inf:
            return None
        scale = node.op.scalar if node.op.function is MULTIPLY else 1 / node.op.scalar
        node = _maker(node.inputs[0], readers)
    is_product = node and _is(node, BatchDot(transpose_b=True)) and node.outputs[0].shape[-2:] == entry.shape[-2:]
    return (node, scale) if node and is_product else None


def _as_stack(entry: Entry) -> Entry:
    return entry.reshape((math.prod(entry.shape[:-2]), *entry.shape[-2:]))


def fuse_attention(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """Values times the softmax of scaled products, to which a mask may be added."""
    if not _is(node, BatchDot()) or node.inputs[1].stype != DENSE or node.inputs[0].shape[-2] < _FEWEST_QUERIES:
        return None
    # On a GPU, cuBLAS's products are the faster ones.
    if node.outputs[0]._spec.ctx.device_type == "gpu":
        return None
    softmax = _maker(node.inputs[0], readers)
    if not softmax or not _is_plain(softmax, Softmax):
        return None
    scores, bias = softmax.inputs[0], []
    total = _maker(scores, readers)
    if total and isinstance(total.op, Binary) and total.op.function is ADD:
        scores, mask = total.inputs
        if scores.shape != total.outputs[0].shape or readers.needs_gradient(mask):
            return None
        bias = [mask]
    if scores.shape[-2:] != node.inputs[0].shape[-2:] or not (found := _scaled_product(scores, readers)):
        return None
    shapes = [scores.shape[-2:] if math.prod(mask.shape[:-2]) == 1 else scores.shape for mask in bias]
    stretched = (Stretch((1,) * (mask.ndim - len(shape)) + shape)(mask) for mask, shape in zip(bias, shapes))
    bias = [Transpose((0, 2, 1))(_as_stack(mask)) for mask in stretched]
    operands = map(_as_stack, (*found[0].inputs, node.inputs[1]))
    return [Attend(1, found[1], use_bias=bool(bias))(*operands, *bias).reshape(node.outputs[0].shape)]
