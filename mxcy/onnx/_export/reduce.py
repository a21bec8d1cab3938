"""Reductions, orderings and products of matrices."""

from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.onnx._export.builder import Builder, Tensor, writes


@writes("sum", "mean", "prod", "max", "min", "norm")
def reduction(g: Builder, op: Any, x: Tensor) -> Any:
    if not (axes := list(op.axes(x.ndim))):
        return x
    name = f"ReduceL{op.ord}" if op.name == "norm" else f"Reduce{op.name.capitalize()}"
    result = g(name, g.cast(x, g.result.dtype), axes=axes, keepdims=op.keepdims)
    return g.never_bare(result, x.ndim - len(axes) * (not op.keepdims))


@writes("argmax", "argmin")
def search(g: Builder, op: Any, x: Tensor) -> Any:
    name = "ArgMax" if op.name == "argmax" else "ArgMin"
    if op.axis is None:
        found = g("Reshape", g(name, g("Reshape", x, [-1]), axis=0), g.result.shape)
    else:
        found = g(name, x, axis=op.axis % x.ndim, keepdims=op.keepdims or x.ndim == 1)
    return g.cast(found, g.result.dtype)


@writes("topk", "sort", "argsort")
def ordering(g: Builder, op: Any, x: Tensor) -> Any:
    wanted = {"sort": "value", "argsort": "indices"}.get(op.name) or op.ret_typ
    if op.axis is None or wanted == "mask":
        raise MXNetError("it needs an axis, and cannot give a mask")
    count = [op.k] if op.name == "topk" and op.k > 0 else g.length(x, op.axis)
    values, indices = g("TopK", x, count, axis=op.axis % x.ndim, largest=not op.is_ascend, outputs=2)
    if wanted == "value":
        return values
    return [values, g.cast(indices, op.dtype)] if wanted == "both" else g.cast(indices, op.dtype)


@writes("_np_cumsum")
def running_sum(g: Builder, op: Any, x: Tensor) -> str:
    data = g.cast(x, g.result.dtype)
    return g("CumSum", g("Reshape", data, [-1]) if op.axis is None else data, op.axis or 0)


def _swapped(g: Builder, x: Tensor, wanted: bool) -> Any:
    return g("Transpose", x, perm=[*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]) if wanted and x.ndim > 1 else x


@writes("dot", "batch_dot", "_linalg_gemm2")
def product(g: Builder, op: Any, a: Tensor, b: Tensor) -> str:
    if op.name == "dot" and (b.ndim > 2 or (a.ndim > 2 and op.transpose_a)):
        raise MXNetError("a factor that is on the right, or is transposed, may have two axes at most")
    if getattr(op, "axis", -2) not in (-2, a.ndim - 2):
        raise MXNetError("the matrices must be in the last two axes")
    result = g("MatMul", _swapped(g, a, op.transpose_a), _swapped(g, b, op.transpose_b))
    result = result if getattr(op, "alpha", 1) == 1 else g("Mul", result, np.asarray(op.alpha, a.dtype))
    return g.never_bare(result, a.ndim + b.ndim - 2)
