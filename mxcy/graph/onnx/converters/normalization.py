"""Normalisations. Their statistics are taken in float32 at least, which is what `stash_type` asks for by default."""

from collections.abc import Sequence

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.reduce import REDUCTIONS, mean
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import TYPES, along, padded, where
from mxcy.ops.composite import shaped
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import axis_of
from mxcy.ops.real import at_least_single
from mxcy.ops.slicing import SliceAxis
from mxcy.ops.unary import rsqrt, square


def _moments(x: Entry, axes: Sequence[int]) -> tuple[Entry, Entry]:
    centre = mean(x, axes)
    return centre, mean(square(x - centre), axes)


def _per_channel(vector: Entry, x: Entry) -> Entry:
    """Before opset 9, a "vector" could also have a value for each place of each channel."""
    return as_type(along(vector, min(1, x.ndim - 1), x.ndim) if vector.ndim == 1 else vector, x.dtype)


def _scaled(x: Entry, centre: Entry, variance: Entry, epsilon: float, scale: Entry, bias: Entry) -> Entry:
    return (x - centre) * (rsqrt(variance + epsilon) * _per_channel(scale, x)) + _per_channel(bias, x)


@converts("BatchNormalization")
def batch_norm(
    x: Entry,
    scale: Entry,
    bias: Entry,
    *moving: Entry,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Entry]:
    """The shapes of the statistics already say what `spatial` does."""
    data = at_least_single(x)
    if not training_mode:
        centre, variance = (_per_channel(each, data) for each in moving)
        return [as_type(_scaled(data, centre, variance, epsilon, scale, bias), x.dtype)]
    centre, variance = own = _moments(data, [0, *range(2, x.ndim)])
    blended = [
        old * momentum + as_type(shaped(new, old.shape), old.dtype) * (1 - momentum) for old, new in zip(moving, own)
    ]
    return [as_type(_scaled(data, centre, variance, epsilon, scale, bias), x.dtype), *blended]


@converts("InstanceNormalization")
def instance_norm(x: Entry, scale: Entry, bias: Entry, epsilon: float = 1e-5) -> Entry:
    data = at_least_single(x)
    return as_type(_scaled(data, *_moments(data, range(2, x.ndim)), epsilon, scale, bias), x.dtype)


@converts("LayerNormalization")
def layer_norm(
    x: Entry, scale: Entry, bias: Entry | None = None, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> list[Entry]:
    data = as_type(x, np.result_type(x.dtype, TYPES[stash_type], np.float32))
    centre, variance = _moments(data, range(axis_of(axis, x.ndim), x.ndim))
    inverse = rsqrt(variance + epsilon)
    result = as_type((data - centre) * inverse, x.dtype) * scale
    return [result if bias is None else result + bias, *(as_type(n, TYPES[stash_type]) for n in (centre, inverse))]


@converts("LpNormalization")
def lp_norm(x: Entry, axis: int = -1, p: int = 2) -> Entry:
    norms = as_type(REDUCTIONS[f"ReduceL{p}"](x, [axis_of(axis, x.ndim)]), x.dtype)
    return x / where(norms, norms, 1)


@converts("LRN")
def local_response_norm(x: Entry, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Entry:
    channels, others = x.shape[1], [0] * (x.ndim - 2)
    before, after = min((size - 1) // 2, channels), min(size // 2, channels)
    squares = padded(square(at_least_single(x)), [before, *others], [after, *others])
    first, *rest = (SliceAxis(1, at, at + channels)(squares) for at in range(before + after + 1))
    return as_type(at_least_single(x) / (sum(rest, first) * (alpha / size) + bias) ** beta, x.dtype)
