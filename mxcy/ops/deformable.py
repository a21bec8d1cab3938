"""Convolutions whose windows are bent by learnt offsets, and the pooling of R-FCN."""

import functools
import math
import operator
from typing import ClassVar

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.binary import EQUAL, MAXIMUM, MINIMUM
from mxcy.ops.composite import counting, shaped
from mxcy.ops.convolution import Convolution, Layout
from mxcy.ops.elementwise import BlockGrad, Clip, as_type
from mxcy.ops.indexing import Take
from mxcy.ops.inference import UNKNOWN, Shape
from mxcy.ops.operator import OPERATORS, Value, register
from mxcy.ops.real import Real, Widening
from mxcy.ops.resizing import require_images
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import SliceChannel, Unslice
from mxcy.ops.statistics import CumSum
from mxcy.ops.unary import floor


class Deforming(Real, Widening):
    # Whether values fall to zero over the pixel beyond the edge. If not, the last pixel reaches one further.
    fades: ClassVar[bool]
    kernel: Ints
    stride: Ints = ()
    dilate: Ints = ()
    pad: Ints = ()
    num_filter: int
    num_group: int = 1
    num_deformable_group: int = 1
    workspace: int = 1024
    no_bias: bool = False

    def check(self) -> None:
        if len(self.kernel) != 2 or self.attributes["layout"] not in (None, "NCHW") or self.num_deformable_group < 1:
            raise MXNetError("it needs a kernel of two axes, the layout NCHW, and a positive num_deformable_group.")
        self.straight.windows((1, 1))

    @property
    def straight(self) -> Convolution:
        """The convolution that offsets of 0 give."""
        return Convolution(self.kernel, self.stride, self.dilate, self.pad, self.num_filter, self.num_group)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[:-1] if self.no_bias else self.inputs

    def shapes(self, *shapes: Shape) -> None:
        named, out = {"bias": Shape("bias")} | dict(zip(self.used_inputs, shapes)), shapes[-1]
        data, taps = named["data"], self.num_deformable_group * math.prod(self.kernel)
        self.straight.shapes(data, named["weight"], named["bias"], out)
        named["offset"].require(out[0], 2 * taps, *out[2:])
        named.get("mask", Shape("mask")).require(out[0], taps, *out[2:])
        require_images(data)
        if data[1] % self.num_deformable_group:
            raise MXNetError(f"{data[1]} channels cannot form {self.num_deformable_group} equal deformable groups.")

    def neighbours(self, position: Value, length: int) -> list[tuple[Value, Value]]:
        """Return the pixels before and after each position along one axis, each with its weight."""
        position = Clip(-2, length + 1)(position)
        counts = 1 if self.fades else (position >= 0) * (position < length)
        position = position if self.fades else MINIMUM(position, length - 1)
        before, inside = floor(position), Clip(0, length - 1)
        share = position - before
        return [
            (as_type(inside(pixel), np.int64), weight * EQUAL(inside(pixel), pixel) * counts)
            for pixel, weight in ((before, 1 - share), (before + 1, share))
        ]

    def formula(self, data: Value, offset: Value, *others: Value) -> Value:
        named = dict(zip(self.used_inputs[2:], others))
        examples, channels, height, width = data.shape
        planes, depth = examples * self.num_deformable_group, channels // self.num_deformable_group
        # Each value that is read has the axes (plane, the kernel's row and column, the window's row and column).
        taps, places = math.prod(self.kernel), offset.shape[2:]
        grid = planes, *self.kernel, *places
        shifts = SliceChannel(2)(shaped(offset, (planes * taps, 2, math.prod(places))))
        sides = []
        for axis, (window, length) in enumerate(zip(self.straight.windows((height, width)), (height, width))):
            inner = shaped(counting(data, 0, window.kernel, data.dtype), (window.kernel, *[1] * (3 - axis)))
            outer = shaped(counting(data, 0, places[axis], data.dtype), (places[axis], *[1] * (1 - axis)))
            regular = inner * window.dilate + (outer * window.stride - window.pad)
            sides.append(self.neighbours(shaped(shifts[axis], grid) + regular, length))

        pixels = Transpose((0, 2, 1))(shaped(data, (planes, depth, height * width)))
        pixels = shaped(pixels, (planes * height * width, depth))
        first_rows = shaped(counting(data, 0, planes), (planes, 1, 1, 1, 1)) * height
        mask = shaped(named["mask"], grid) if "mask" in named else 1
        corners = [
            Take()(pixels, (first_rows + row) * width + column) * shaped(down * across * mask, (*grid, 1))
            for row, down in sides[0]
            for column, across in sides[1]
        ]
        columns = Transpose((0, 5, 1, 2, 3, 4))(functools.reduce(operator.add, corners))
        weight = shaped(named["weight"], (self.num_filter, channels // self.num_group * taps, 1, 1))
        mix = Convolution((1, 1), num_filter=self.num_filter, num_group=self.num_group, no_bias=self.no_bias)
        bias = [] if self.no_bias else [named["bias"]]
        return mix(shaped(columns, (examples, channels * taps, *places)), weight, *bias)


@register("_contrib_DeformableConvolution")
class DeformableConvolution(Deforming):
    """A `Convolution` of images that reads each value at a shifted place, between pixels (Dai et al., 2017).

    `offset` has the result's height and width, and a pair of channels (down, right) for each place in the kernel, for
    each of `num_deformable_group` groups of the data's channels. `workspace` cannot change a result.
    """

    inputs = ("data", "offset", "weight", "bias")
    fades = False
    layout: Layout | None = None


@register("_contrib_ModulatedDeformableConvolution")
class ModulatedDeformableConvolution(Deforming):
    """A `DeformableConvolution` that multiplies each value by `mask`, which has one channel for each pair of `offset`.

    `workspace` and `im2col_step` cannot change a result.
    """

    inputs = ("data", "offset", "mask", "weight", "bias")
    fades = True
    im2col_step: int = 64
    layout: Layout | None = None


@register("_contrib_PSROIPooling")
class PSROIPooling(Real, Widening):
    """Cut each region into `pooled_size` by `pooled_size` bins, and average each over channels of its own.

    `data` has the channels (output_dim, group_size, group_size), where `group_size` is by default `pooled_size`. A row
    of `rois` holds an example's number, and then left, top, right and bottom, which `spatial_scale` turns into pixels.
    """

    inputs = ("data", "rois")
    spatial_scale: float
    output_dim: int
    pooled_size: int
    group_size: int = 0

    def check(self) -> None:
        if min(self.output_dim, self.pooled_size) < 1 or self.group_size < 0 or not 0 < self.spatial_scale < math.inf:
            raise MXNetError("spatial_scale, output_dim and pooled_size must be positive, and group_size at least 0.")

    @property
    def groups(self) -> int:
        return self.group_size or self.pooled_size

    def shapes(self, data: Shape, rois: Shape, out: Shape) -> None:
        rois.require(UNKNOWN, 5)
        out.require(rois[0], self.output_dim, self.pooled_size, self.pooled_size)
        data.require(UNKNOWN, self.output_dim * self.groups**2, UNKNOWN, UNKNOWN)

    def edges(self, first: Value, last: Value, length: int) -> list[Value]:
        """Return where each bin begins and ends along one axis, with the axes (regions, bins)."""
        rounded, ceil = OPERATORS["round"](), OPERATORS["ceil"]()
        start, end = rounded(first) * self.spatial_scale, (rounded(last) + 1) * self.spatial_scale
        size, bins = MAXIMUM(end - start, 0.1) / self.pooled_size, counting(first, 0, self.pooled_size, first.dtype)
        bounds = floor(bins * size + start), ceil((bins + 1) * size + start)
        return [as_type(Clip(0, length)(bound), np.int64) for bound in bounds]

    def formula(self, data: Value, rois: Value) -> Value:
        (examples, _, height, width), regions = data.shape, rois.shape[0]
        bins, groups = self.pooled_size, self.groups
        planes = Transpose((0, 2, 3, 4, 1))(shaped(data, (examples, self.output_dim, groups**2, height, width)))
        framed = examples, groups**2, height + 1, width + 1, self.output_dim
        # A summed-area table makes each bin four look-ups. In float64, their differences keep float32's digits.
        planes = Unslice((None, None, 1, 1), (None,) * 4, shape=framed)(as_type(planes, np.float64))
        sums = shaped(CumSum(3)(CumSum(2)(planes)), (math.prod(framed[:-1]), self.output_dim))

        number, left, top, right, bottom = SliceChannel(5)(BlockGrad()(rois))
        above, below = (shaped(each, (regions, bins, 1)) for each in self.edges(top, bottom, height))
        before, after = (shaped(each, (regions, 1, bins)) for each in self.edges(left, right, width))
        example = shaped(Take(mode="raise")(counting(data, 0, examples), number), (regions, 1, 1))
        group = as_type(counting(data, 0, bins, np.float64) * groups / bins, np.int64)
        first_rows = ((example * groups + shaped(group, (bins, 1))) * groups + group) * (height + 1)

        def up_to(row: Value, column: Value) -> Value:
            return Take()(sums, (first_rows + row) * (width + 1) + column)

        totals = (up_to(below, after) - up_to(below, before)) - (up_to(above, after) - up_to(above, before))
        areas = as_type(MAXIMUM((below - above) * (after - before), 1), np.float64)
        return Transpose((0, 3, 1, 2))(totals / shaped(areas, (regions, bins, bins, 1)))
