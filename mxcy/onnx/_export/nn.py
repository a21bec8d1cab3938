"""The layers of networks, as they predict."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.onnx._export.builder import Builder, Tensor, writes
from mxcy.ops.convolution import last_order


def _moved(g: Builder, x: Any, ndim: int, axis: int, write: Callable[[Any], str], to: int) -> str:
    """Apply `write` with `axis` at the position `to`."""
    if axis % ndim == to % ndim:
        return write(x)
    order = [at for at in range(ndim) if at != axis % ndim]
    order.insert(to % ndim, axis % ndim)
    return g("Transpose", write(g("Transpose", x, perm=order)), perm=np.argsort(order).tolist())


def _channels_first(g: Builder, op: Any, x: Tensor, write: Callable[[Any], str]) -> str:
    return _moved(g, x, x.ndim, -1 if op.channels_last else 1, write, 1)


def _along(g: Builder, vector: Any, axis: int, ndim: int) -> Any:
    return g("Reshape", vector, [-1] + [1] * (ndim - 1 - axis % ndim))


@writes("FullyConnected")
def dense(g: Builder, op: Any, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
    if op.flatten or x.ndim == 2:
        offsets = x.like([0] * op.num_hidden) if bias is None and g.opset < 11 else bias
        return g("Gemm", x if x.ndim == 2 else g("Flatten", x), weight, C=offsets, transB=1)
    product = g("MatMul", x, g("Transpose", weight))
    return product if bias is None else g("Add", product, bias)


@writes("Convolution", "Deconvolution")
def convolution(g: Builder, op: Any, x: Tensor, weight: Tensor, *bias: Tensor) -> str:
    name = "Conv"
    settings: dict[str, Any] = {"pads": op.pad * 2 or None}
    if op.name == "Deconvolution":
        lengths = x.shape[1:-1] if op.channels_last else x.shape[2:]
        pads, results = op.extents(lengths)
        natural = op.replace(target_shape=(), adj=(), pad=tuple(pads)).extents(lengths)[1]
        name, settings = "ConvTranspose", {"pads": pads * 2, "output_padding": np.subtract(results, natural).tolist()}
    settings |= {"kernel_shape": op.kernel, "strides": op.stride or None, "dilations": op.dilate or None}
    filters = g("Transpose", weight, perm=np.argsort(last_order(x.ndim)).tolist()) if op.channels_last else weight
    return _channels_first(g, op, x, lambda data: g(name, data, filters, *bias, group=op.num_group, **settings))


@writes("Pooling")
def pooling(g: Builder, op: Any, x: Tensor) -> str:
    if op.pool_type in ("sum", "lp"):
        raise MXNetError(f"pool_type={op.pool_type!r} is not supported")
    name, settings = "MaxPool" if op.pool_type == "max" else "AveragePool", {}
    if not op.global_pool:
        settings = {
            "kernel_shape": op.kernel,
            "strides": op.stride or None,
            "pads": op.pad[: len(op.kernel)] * 2 or None,
        }
        if op.pooling_convention == "same":
            settings["pads"] = [0] * len(op.kernel) + [length - 1 for length in op.kernel]
        settings["ceil_mode"] = op.pooling_convention == "full" or None
        settings["count_include_pad"] = op.count_include_pad is not False if op.pool_type == "avg" else None
    return _channels_first(g, op, x, lambda data: g("Global" * op.global_pool + name, data, **settings))


def _require_one_output(op: Any) -> None:
    if op.output_mean_var:
        raise MXNetError("output_mean_var is not supported")


@writes("BatchNorm", "_contrib_SyncBatchNorm")
def batch_norm(g: Builder, op: Any, x: Tensor, gamma: Tensor, *others: Tensor) -> str:
    _require_one_output(op)
    vectors = gamma.like(np.ones(gamma.shape)) if op.fix_gamma else gamma, *others
    data = g.cast(x, gamma.dtype)
    result = _moved(g, data, x.ndim, op.axis, lambda data: g("BatchNormalization", data, *vectors, epsilon=op.eps), 1)
    return result if x.dtype == gamma.dtype else g.cast(result, x.dtype)


def _standardized(g: Builder, x: Any, axis: int, eps: np.ndarray) -> str:
    centred = g("Sub", x, g("ReduceMean", x, axes=[axis]))
    return g("Div", centred, g("Sqrt", g("Add", g("ReduceMean", g("Mul", centred, centred), axes=[axis]), eps)))


@writes("LayerNorm")
def layer_norm(g: Builder, op: Any, x: Tensor, gamma: Tensor, beta: Tensor) -> str:
    _require_one_output(op)
    if g.opset >= 17 and op.axis % x.ndim == x.ndim - 1:
        return g("LayerNormalization", x, gamma, beta, epsilon=op.eps)
    result = _standardized(g, x, op.axis % x.ndim, x.like(op.eps))
    return g("Add", g("Mul", result, _along(g, gamma, op.axis, x.ndim)), _along(g, beta, op.axis, x.ndim))


@writes("GroupNorm")
def group_norm(g: Builder, op: Any, x: Tensor, gamma: Tensor, beta: Tensor) -> str:
    _require_one_output(op)
    groups = g("Reshape", x, [0, op.num_groups, -1])
    return g("Reshape", g("InstanceNormalization", groups, gamma, beta, epsilon=op.eps), g("Shape", x))


@writes("InstanceNorm")
def instance_norm(g: Builder, op: Any, *inputs: Tensor) -> str:
    return g("InstanceNormalization", *inputs, epsilon=op.eps)


@writes("L2Normalization")
def l2_normalization(g: Builder, op: Any, x: Tensor) -> str:
    axes = {"instance": range(1, x.ndim), "channel": [1], "spatial": range(2, x.ndim)}[op.mode]
    return g("Div", x, g("Sqrt", g("Add", g("ReduceSumSquare", x, axes=list(axes)), x.like(op.eps))))


@writes("LRN")
def local_response_norm(g: Builder, op: Any, x: Tensor) -> str:
    return g("LRN", x, alpha=op.alpha, beta=op.beta, bias=op.knorm, size=op.nsize)


@writes("Dropout")
def dropout(g: Builder, op: Any, x: Tensor) -> Tensor:
    if op.drops:
        raise MXNetError("mode='always' is not supported")
    return x


@writes("LeakyReLU")
def leaky(g: Builder, op: Any, x: Tensor, gamma: Any = None) -> str:
    if op.act_type == "gelu":
        twice = g("Add", g("Erf", g("Div", x, x.like(math.sqrt(2)))), x.like(1))
        return g("Mul", g("Mul", x, twice), x.like(0.5))
    if op.act_type == "prelu":
        return g("PRelu", x, _along(g, gamma, min(1, x.ndim - 1), x.ndim) if gamma.ndim == 1 else gamma)
    if op.act_type == "rrelu":
        raise MXNetError("act_type='rrelu' is not supported")
    return (
        g("Selu", x) if op.act_type == "selu" else g("Elu" if op.act_type == "elu" else "LeakyRelu", x, alpha=op.slope)
    )


def _normalized(g: Builder, name: str, x: Any, ndim: int, axis: int) -> str:
    # Before opset 13, only the last axis means what it does here.
    place = axis % ndim if g.opset >= 13 else ndim - 1
    return _moved(g, x, ndim, axis, lambda data: g(name, data, axis=place), place)


@writes("softmax", "log_softmax")
def softmax(g: Builder, op: Any, x: Tensor, length: Tensor | None = None) -> str:
    dtype, name = g.result.dtype, "LogSoftmax" if op.logarithmic else "Softmax"
    data = g.cast(x, dtype) if op.temperature is None else g("Div", g.cast(x, dtype), np.asarray(op.temperature, dtype))
    if length is None:
        return _normalized(g, name, data, x.ndim, op.axis)
    counts = g("Ceil", length) if length.dtype.kind == "f" else length
    inside = within_length(g, x, op.axis, g("Unsqueeze", counts, axes=[op.axis % x.ndim]) if x.ndim > 1 else counts)
    result = _normalized(g, name, g("Where", inside, data, np.asarray(-np.inf, dtype)), x.ndim, op.axis)
    return g("Where", inside, result, np.zeros((), dtype))


def within_length(g: Builder, x: Tensor, axis: int, lengths: Any) -> str:
    """Return where the positions along `axis` of `x` are below `lengths`, which broadcasts against it."""
    positions = g("Range", 0, g("Squeeze", g.length(x, axis), axes=[0]), 1)
    return g("Less", _along(g, positions, axis, x.ndim), g.cast(lengths, np.int64))


@writes("SoftmaxActivation")
def softmax_activation(g: Builder, op: Any, x: Tensor) -> str:
    if op.mode == "channel" or x.ndim == 2:
        return _normalized(g, "Softmax", x, x.ndim, 1)
    return g("Reshape", g("Softmax", g("Flatten", x), axis=1), g("Shape", x))


@writes("UpSampling")
def upsampling(g: Builder, op: Any, x: Tensor, *others: Tensor) -> str:
    if others or op.sample_type != "nearest":
        raise MXNetError("it must have one input, and sample_type='nearest'")
    scales, region = np.array([1, 1, op.scale, op.scale], np.float32), np.empty(0, np.float32) if g.opset < 13 else None
    return g("Resize", x, roi=region, scales=scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
