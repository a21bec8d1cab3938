"""Batch normalisation with fixed statistics is a scale and a shift, which a convolution's parameters can take in."""

from collections.abc import Sequence

from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers
from mxcy.ops.convolution import Convolution
from mxcy.ops.normalization import BatchNorm
from mxcy.ops.unary import rsqrt


def fold_batch_norm(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """Scale the filters and shift the bias, in place of every value of the output."""
    if not isinstance(node.op, BatchNorm) or node.op.uses_batch:
        return None
    features, gamma, beta, mean, variance = node.inputs
    convolution = features.node.op
    if type(convolution) is not Convolution or convolution._activation or not readers.is_private(features):
        return None
    channel_axis = features.ndim - 1 if convolution.channels_last else 1
    # Scaled float16 filters could leave its narrow range, so they stay as they are.
    if node.op.axis % features.ndim != channel_axis or features.dtype != mean.dtype:
        return None
    data, weight, *bias = features.node.inputs
    if any(entry.stype != DENSE for entry in (weight, *bias, *node.inputs)):
        return None
    inverse = rsqrt(variance + node.op.eps)
    scale = node.op.scale(gamma, inverse)
    filters = weight * scale.reshape(scale.shape + (1,) * (weight.ndim - 1))
    shift = beta + (bias[0] - mean if bias else -mean) * scale
    return convolution.replace(no_bias=False)(data, filters, shift), mean, inverse
