"""Running sums, moments, histograms, and reductions that pass over NaN."""

import math

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import DType, Floats, Ints
from mxcy.ops.binary import EQUAL
from mxcy.ops.composite import Composite, shaped
from mxcy.ops.elementwise import Where, as_type, full_like
from mxcy.ops.inference import UNKNOWN, Shape, Type, axis_of, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register
from mxcy.ops.reduce import Adding, Excluding, Mean, Prod, Sum
from mxcy.ops.unary import square


@register("_np_cumsum", "cumsum")
class CumSum(Operator):
    """Return the running sums along `axis`, or of the flattened array, as `dtype`. Bools are counted in int64."""

    inputs = ("a",)
    axis: int | None = None
    dtype: DType | None = None
    # Sum from the end of the axis.
    _backwards: bool = False

    def shapes(self, data: Shape, out: Shape) -> None:
        if self.axis is None:
            out.require(data.size)
        else:
            same_shape(data, out)
            axis_of(self.axis, len(data))

    def dtypes(self, data: Type, out: Type) -> None:
        if self.dtype is not None:
            out.require(self.dtype)
        elif data.dtype is not None:
            out.require(np.int64 if data.dtype.kind == "b" else data.dtype)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return shaped(CumSum(self.axis or 0, None, not self._backwards)(as_type(grad, data.dtype)), data.shape)


def _without_nan(data: Value, neutral: float) -> Value:
    return Where()(EQUAL(data, data), data, full_like(data, neutral))


@register("nansum")
class NanSum(Composite, Adding):
    """Like `sum`, with each NaN counted as 0."""

    def compose(self, data: Value) -> Value:
        return Sum(**self.attributes)(_without_nan(data, 0))


@register("nanprod")
class NanProd(Composite, Excluding):
    """Like `prod`, with each NaN counted as 1."""

    def compose(self, data: Value) -> Value:
        return Prod(**self.attributes)(_without_nan(data, 1))


@register("moments")
class Moments(Composite):
    """Return the mean and the variance over `axes`, or of all values."""

    axes: Ints | None = None
    keepdims: bool = False

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1")

    def shapes(self, data: Shape, *outs: Shape) -> None:
        for out in outs:
            Mean(self.axes, self.keepdims).shapes(data, out)

    def compose(self, data: Value) -> Value:
        if data.dtype not in (np.float32, np.float64):
            data = as_type(data, np.float64)
        average = Mean(self.axes, self.keepdims)
        mean = average(data)
        return mean, average(square(data - shaped(mean, average.kept_shape(data.shape))))


@register("_histogram")
class Histogram(Stepwise):
    """Count the values in `bin_cnt` equal parts of `range`, or between the edges `bins`. Also return the edges.

    Each bin holds its lower edge, and the last one its upper edge too. Values outside all bins are not counted.
    """

    inputs = ("data", "bins")
    bin_cnt: int | None = None
    range: Floats | None = None

    def check(self) -> None:
        if (self.bin_cnt is None) != (self.range is None):
            raise MXNetError("a number of bins needs a range, and an array of edges takes none.")
        if self.bin_cnt is not None and self.bin_cnt < 1:
            raise MXNetError(f"there must be at least one bin, not {self.bin_cnt}.")
        if self.range is not None and not (len(self.range) == 2 and 0 <= self.range[1] - self.range[0] < math.inf):
            raise MXNetError(f"range must be two finite numbers, the smaller one first, not {self.range}.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs if self.bin_cnt is None else self.inputs[:1]

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output0", "output1")

    def shapes(self, data: Shape, *others: Shape) -> None:
        *bins, counts, edges = others
        edges.require(UNKNOWN if self.bin_cnt is None else self.bin_cnt + 1)
        same_shape(edges, *bins)
        if edges[0] < 2:
            raise MXNetError("bins needs at least two edges.")
        counts.require(edges[0] - 1)

    def dtypes(self, data: Type, *others: Type) -> None:
        *bins, counts, edges = others
        counts.require(np.int64)
        same_type(data, *bins, edges)
