"""Arrays of 8-bit codes beside the range that they stand for, as MXNet passes them between operators."""

from typing import Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.binary import EQUAL, MAXIMUM, MINIMUM
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.elementwise import Clip, Full, as_type
from mxcy.ops.inference import Shape, Type, same_shape
from mxcy.ops.operator import Stepwise, Value, register
from mxcy.ops.reduce import Max, Min
from mxcy.ops.unary import absolute, floor


def _grid(low: Value, high: Value, dtype: np.dtype, ndim: int, beyond: float = 0.5) -> tuple[Value, Value]:
    """Return the value of the code 0, and the codes per unit. Zero is always within the range.

    The range ends `beyond` the largest code.
    """
    low, high = (shaped(bound, (1,) * ndim) for bound in (low, high))
    if dtype == np.int8:
        origin, span, codes = low * 0, MAXIMUM(absolute(low), absolute(high)), 127 + beyond
    else:
        origin, span, codes = MINIMUM(low, 0), high - MINIMUM(low, 0), 255 + beyond
    return origin, codes / (span + EQUAL(span, 0))


class Quantizing(Stepwise, Composite):
    @property
    def outputs(self) -> tuple[str, ...]:
        return "output0", "output1", "output2"

    @property
    def code_type(self) -> np.dtype:
        return np.dtype(self.attributes["out_type"])

    def shapes(self, data: Shape, *others: Shape) -> None:
        *bounds, codes, low, high = others
        same_shape(data, codes)
        for each in (*bounds, low, high):
            each.require(1)

    def dtypes(self, *types: Type) -> None:
        *given, codes, low, high = types
        codes.require(self.code_type)
        for each in (*given, low, high):
            each.require(np.float32)

    def coded(self, data: Value, low: Value, high: Value, beyond: float = 0.5) -> tuple[Value, ...]:
        dtype = self.code_type
        origin, scale = _grid(low, high, dtype, data.ndim, beyond)
        exact = Clip(np.iinfo(dtype).min, np.iinfo(dtype).max)((data - origin) * scale)
        nearest = floor(exact + 0.5)
        codes = nearest - EQUAL(nearest - exact, 0.5) * (
            nearest - 2 * floor(nearest / 2)
        )  # Halves go to the even code.
        reach = MAXIMUM(absolute(low), absolute(high))
        return (as_type(codes, dtype), -reach, reach) if dtype == np.int8 else (as_type(codes, dtype), low, high)


@register("_contrib_quantize")
class Quantize(Quantizing):
    """Return codes of `out_type` for the values from `min_range` to `max_range`, and the range that `dequantize` needs.

    int8 spreads its codes evenly about zero. Values outside the range get the nearest code.
    """

    inputs = ("data", "min_range", "max_range")
    out_type: Literal["int8", "uint8"] = "uint8"

    def compose(self, data: Value, low: Value, high: Value) -> Value:
        return self.coded(data, low, high, beyond=0)  # As in MXNet, whose `dequantize` still assumes 0.5.


@register("_contrib_quantize_v2")
class QuantizeV2(Quantizing):
    """`quantize` in a calibrated range, or else in that of the data. "auto" is uint8 for a range without negatives."""

    out_type: Literal["auto", "int8", "uint8"] = "int8"
    min_calib_range: float | None = None
    max_calib_range: float | None = None

    def check(self) -> None:
        if (self.min_calib_range is None) != (self.max_calib_range is None):
            raise MXNetError("give both min_calib_range and max_calib_range, or neither.")

    @property
    def code_type(self) -> np.dtype:
        is_unsigned = self.min_calib_range is not None and self.min_calib_range >= 0
        return np.dtype(self.out_type if self.out_type != "auto" else "uint8" if is_unsigned else "int8")

    def compose(self, data: Value) -> Value:
        if self.min_calib_range is None:
            return self.coded(data, *(shaped(extreme()(data), (1,)) for extreme in (Min, Max)))
        bounds = self.min_calib_range, self.max_calib_range
        return self.coded(data, *(data._apply(Full((1,), data._spec.ctx, np.float32, at), ()) for at in bounds))


@register("_contrib_dequantize")
class Dequantize(Stepwise, Composite):
    """Return the float32 values for which the three results of `quantize` stand."""

    inputs = ("data", "min_range", "max_range")
    out_type: Literal["float32"] = "float32"

    def shapes(self, codes: Shape, low: Shape, high: Shape, out: Shape) -> None:
        same_shape(codes, out)
        low.require(1)
        high.require(1)

    def dtypes(self, codes: Type, *others: Type) -> None:
        for each in others:
            each.require(np.float32)
        if codes.dtype is not None and codes.dtype not in (np.int8, np.uint8):
            raise MXNetError(f"data holds codes of int8 or uint8, and is {codes.dtype}.")

    def compose(self, codes: Value, low: Value, high: Value) -> Value:
        origin, scale = _grid(low, high, codes.dtype, codes.ndim)
        return as_type(codes, np.float32) / scale + origin
