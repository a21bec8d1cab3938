"""The nodes that become MXNet's own operators, which the compiler's rewrites, quantization and MXNet itself know.

Each function takes the shapes of the inputs that are weights, with None for the others, and the node's attributes. It
returns None for a node that needs its converter.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mxcy.ops import binary
from mxcy.ops.convolution import Convolution, Pooling
from mxcy.ops.elementwise import Copy
from mxcy.ops.matrix import FullyConnected
from mxcy.ops.normalization import BatchNorm
from mxcy.ops.operator import Operator
from mxcy.ops.shape import Flatten
from mxcy.ops.slicing import Concat
from mxcy.ops.unary import Activation

Shapes: TypeAlias = Sequence[tuple[int, ...] | None]


def _even_pads(rank: int, pads: Sequence[int] = (), auto_pad: str = "NOTSET", **others: Any) -> Sequence[int] | None:
    if 1 <= rank <= 3 and auto_pad == "NOTSET" and pads[:rank] == pads[rank:]:
        return pads[:rank] or [0] * rank
    return None


def _convolution(shapes: Shapes, **settings: Any) -> Operator | None:
    if not (weight := shapes[1]) or not (pads := _even_pads(len(weight) - 2, **settings)):
        return None
    steps = settings.get("strides", ()), settings.get("dilations", ())
    kernel = settings.get("kernel_shape", weight[2:])
    return Convolution(kernel, *steps, pads, weight[0], settings.get("group", 1), no_bias=len(shapes) == 2)


def _dense(shapes: Shapes, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0) -> Operator | None:
    _, weight, *bias = shapes
    if weight and (alpha, beta, transA, transB) == (1, 1, 0, 1) and bias in ([], [weight[:1]]):
        return FullyConnected(weight[0], no_bias=not bias, flatten=False)
    return None


def _batch_norm(
    shapes: Shapes, epsilon: float = 1e-5, momentum: float = 0.9, spatial: int = 1, training_mode: int = 0
) -> Operator | None:
    if training_mode or not all(shape and len(shape) == 1 for shape in shapes[1:]):
        return None
    return BatchNorm(epsilon, momentum, fix_gamma=False, use_global_stats=True)


def _pooling(kind: str) -> Callable[..., Operator | None]:
    def convert(shapes: Shapes, kernel_shape: list[int], **settings: Any) -> Operator | None:
        pads = _even_pads(len(kernel_shape), **settings)
        if not pads or settings.get("ceil_mode") or set(settings.get("dilations", ())) - {1}:
            return None
        if any(pad >= size for pad, size in zip(pads, kernel_shape)):
            return None
        counts_pad = bool(settings.get("count_include_pad")) if kind == "avg" else None
        return Pooling(kernel_shape, kind, stride=settings.get("strides", ()), pad=pads, count_include_pad=counts_pad)

    return convert


NATIVE: dict[str, Callable[..., Operator | None]] = {
    "Add": lambda _: binary.ADD.broadcasting,
    "AveragePool": _pooling("avg"),
    "BatchNormalization": _batch_norm,
    "Concat": lambda _, axis: Concat(axis),
    "Conv": _convolution,
    "Flatten": lambda _, axis=1: Flatten() if axis == 1 else None,
    "Gemm": _dense,
    "GlobalAveragePool": lambda _: Pooling((1, 1), "avg", global_pool=True),
    "Identity": lambda _: Copy(),
    "MaxPool": _pooling("max"),
    "Mul": lambda _: binary.MULTIPLY.broadcasting,
    "Relu": lambda _: Activation("relu"),
    "Sigmoid": lambda _: Activation("sigmoid"),
    "Sub": lambda _: binary.SUBTRACT.broadcasting,
    "Tanh": lambda _: Activation("tanh"),
}
