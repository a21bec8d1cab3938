"""The operators of quantized networks, which `contrib.quantization` puts in.

Activations are uint8 codes from 0 to 127, on a grid (step, zero): a code stands for (code - zero) * step. With the
eighth bit, the products' sums would saturate on x86-64. Weights are int8, with a scale for each filter. A
matrix of grids has one for each of so many equal runs of the activations.
"""

import math
from typing import Any, Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.convolution import Convolution, Layout, Pooling, Sliding
from mxcy.ops.inference import UNKNOWN, Shape, Type, same_shape
from mxcy.ops.matrix import FullyConnected
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.prepared import Preparing

LARGEST_CODE = 127
# With more values in a filter, a sum of products could overflow 32 bits.
LARGEST_FILTER = 2**17
# The fast loop serves weights whose `peak_sums` are at most this.
HEADROOM = (2**15 - 1) // LARGEST_CODE


def peak_sums(filters: np.ndarray) -> np.ndarray:
    """Return each row's largest sum, of one sign, of four weights whose products the fast loop adds in 16 bits."""
    padded = np.pad(filters, ((0, 0), (0, -filters.shape[1] % 8)))
    fours = padded.reshape(len(padded), padded.shape[1] // 8, 2, 2, 2)
    return np.maximum(fours.clip(min=0).sum((2, 4)), -fours.clip(max=0).sum((2, 4))).max((1, 2), initial=0)


class Inference(Operator):
    def gradient(self, *values: Value) -> Gradients:
        raise MXNetError(f"{self.name} cannot be differentiated. Train the float32 network, and quantize it again.")


def _require_grids(grid: Shape, count: Any) -> None:
    """There is one grid, or they share out `count` things equally."""
    if grid.dims is None or len(grid) != 2:
        grid.require(2)
        return
    grid.require(UNKNOWN, 2)
    if UNKNOWN not in (grid[0], count) and (count % grid[0] if grid[0] else count):
        raise MXNetError(f"{grid[0]} grids cannot share {count} values or rows equally.")


@register("_int8_grid")
class Grid(Inference):
    """Return the finest grid that holds 0 and all values of `data`, or one for each example or each last-axis row."""

    per: Literal["array", "example", "row"] = "array"

    def count(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[: {"array": 0, "example": 1, "row": -1}[self.per]])

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(*(self.count(data[:]), 2) if self.per != "array" else (2,))


@register("_int8_encode")
class Encode(Inference):
    """Return the nearest code of each value on `grid`. NaN is an error."""

    inputs = ("data", "grid")

    def shapes(self, data: Shape, grid: Shape, out: Shape) -> None:
        same_shape(data, out)
        _require_grids(grid, data.size if data.complete else UNKNOWN)

    def dtypes(self, data: Type, grid: Type, out: Type) -> None:
        for each, dtype in ((data, "float32"), (grid, "float32"), (out, "uint8")):
            each.require(np.dtype(dtype))


class Layer(Inference):
    """With `encode`, the result is codes on `out_grid`, and else float32."""

    inputs = ("data", "grid", "weight", "scale", "bias", "out_grid")
    relu: bool = False
    encode: bool = False

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 5 + self.encode]

    @property
    def in_floats(self) -> Any:
        """The operator that this one stands for."""
        kind = Convolution if isinstance(self, Sliding) else FullyConnected
        return kind(**{name: value for name, value in self.attributes.items() if name in kind.fields})

    def shapes(self, data: Shape, grid: Shape, weight: Shape, scale: Shape, bias: Shape, *others: Shape) -> None:
        for each in others[:-1]:
            each.require(2)
        self.in_floats.shapes(data, weight, bias, others[-1])
        rows = data[:1] if getattr(self, "flatten", True) else data[:-1]
        _require_grids(grid, math.prod(rows) if data.complete else UNKNOWN)
        same_shape(bias, scale)
        if weight.complete and math.prod(weight[1:]) >= LARGEST_FILTER:
            raise MXNetError(f"a filter must have fewer than {LARGEST_FILTER} values.")

    def dtypes(self, *types: Type) -> None:
        names = ["uint8", "float32", "int8", *["float32"] * (len(types) - 4), "uint8" if self.encode else "float32"]
        for each, name in zip(types, names):
            each.require(np.dtype(name))


@register("_int8_convolution")
class Int8Convolution(Layer, Sliding):
    """`Convolution` of codes with `weight` times `scale`."""

    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()
    num_filter: int
    layout: Layout | None = None


@register("_int8_fully_connected")
class Int8FullyConnected(Layer):
    """`FullyConnected` of codes with `weight` times `scale`."""

    num_hidden: int
    flatten: bool = True


@register("_int8_pooling")
class Int8Pooling(Pooling):
    """`Pooling` of codes, on the same grid."""

    @staticmethod
    def stands_for(op: Pooling) -> bool:
        """Whether the result stays on the grid. Padding that counts would need the grid's zero."""
        counts_padding = any(op.pad) and not op.global_pool and op.count_include_pad is not False
        return op.pool_type == "max" or (op.pool_type == "avg" and not counts_padding)

    def check(self) -> None:
        if not self.stands_for(self):
            raise MXNetError("codes can be pooled by their maximum, or by a mean that counts no padding.")

    def dtypes(self, *types: Type) -> None:
        for each in types:
            each.require(np.dtype(np.uint8))

    gradient = Inference.gradient  # type: ignore[assignment]


class Pack(Preparing):
    """Filters as the kernel reads them: see `dense/kernels/int8.pyx`."""

    name = "_int8_pack"

    def shapes(self, weight: Shape, out: Shape) -> None:
        filters, depth = weight[0], math.prod(weight[1:])
        out.require(64 + -(-filters // 16) * 16 * (4 + -(-depth // 8) * 8))


class PackedConvolution(Operator):
    """`layer`, whose channels come last, with its weight packed."""

    name = "_int8_product"
    variadic = True
    layer: Int8Convolution
    shape: Ints

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*self.shape)

    def dtypes(self, *types: Type) -> None:
        self.layer.dtypes(*types)
