"""Operators that read images at places that are computed: on a grid, in shifted copies, or in regions."""

import math
from typing import Literal

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.binary import EQUAL
from mxcy.ops.composite import counting, shaped
from mxcy.ops.convolution import Pooling
from mxcy.ops.elementwise import Clip, Where, as_type, full_like
from mxcy.ops.indexing import Take, Untake
from mxcy.ops.inference import UNKNOWN, Shape, Type, same_shape
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.real import Real, Widening
from mxcy.ops.resizing import require_images, require_pair
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Concat, Slice, SliceChannel, Unslice
from mxcy.ops.unary import floor

MOST_SHIFTS = 1 << 14


def _coordinates(beside: Value, height: int, width: int) -> tuple[Value, Value]:
    """Return each pixel's column and row, in shapes that broadcast."""
    return counting(beside, 0, width, beside.dtype), shaped(counting(beside, 0, height, beside.dtype), (height, 1))


def _centred(position: Value, length: int) -> Value:
    return position * (2 / max(1, length - 1)) - 1


@register("GridGenerator")
class GridGenerator(Real, Widening):
    """Return a grid for `BilinearSampler`.

    "affine" takes a flat 2 x 3 matrix for each example, and applies it to the (x, y, 1) of each pixel of
    `target_shape`. "warp" takes each pixel's shift in x and y, with the axes (examples, 2, height, width).
    """

    transform_type: Literal["affine", "warp"]
    target_shape: Ints = (0, 0)

    def check(self) -> None:
        require_pair("target_shape", self.target_shape, self.transform_type == "affine")

    def shapes(self, data: Shape, out: Shape) -> None:
        if self.transform_type == "affine":
            data.require(UNKNOWN, 6)
            out.require(data[0], 2, *self.target_shape)
        else:
            data.require(UNKNOWN, 2, UNKNOWN, UNKNOWN)
            same_shape(data, out)

    def formula(self, data: Value) -> Value:
        height, width = self.target_shape if self.transform_type == "affine" else data.shape[2:]
        x, y = _coordinates(data, height, width)
        if self.transform_type == "affine":
            per_x, per_y, shift = SliceChannel(3, 3)(shaped(data, (data.shape[0], 2, 1, 3)))
            return per_x * _centred(x, width) + shift + per_y * _centred(y, height)
        right, down = SliceChannel(2)(data)
        return Concat()(_centred(x + right, width), _centred(y + down, height))


@register("BilinearSampler")
class BilinearSampler(Real, Widening):
    """Interpolate images at the points of `grid`, which has the axes (examples, x and y, height, width).

    -1 and 1 are the centres of the outermost pixels, and beyond those lie zeros. `cudnn_off` cannot change a result.
    """

    inputs = ("data", "grid")
    cudnn_off: bool | None = None

    def shapes(self, data: Shape, grid: Shape, out: Shape) -> None:
        require_images(data)
        grid.require(data[0], 2, UNKNOWN, UNKNOWN)
        out.require(*data[:2], *grid[2:])

    def formula(self, data: Value, grid: Value) -> Value:
        examples, channels, height, width = data.shape
        points = math.prod(grid.shape[2:])
        pixels = shaped(Transpose((0, 2, 3, 1))(data), (examples * height * width, channels))
        x, y = SliceChannel(2)(shaped(grid, (examples, 2, points, 1)))
        columns, column_weights = _neighbours(shaped(x, (examples, points, 1, 1)), width, (2,))
        rows, row_weights = _neighbours(shaped(y, (examples, points, 1, 1)), height, (2, 1))
        first_rows = shaped(counting(data, 0, examples), (examples, 1, 1, 1)) * height
        corners = Take()(pixels, shaped((first_rows + rows) * width + columns, (examples, points, 4)))
        blend = (corners * shaped(row_weights * column_weights, (examples, points, 4, 1))).sum(2)
        return shaped(Transpose((0, 2, 1))(blend), (examples, channels, *grid.shape[2:]))


def _neighbours(centred: Value, length: int, shape: tuple[int, ...]) -> tuple[Value, Value]:
    """Return the pixels before and after each position, along a pair of the given `shape`, and their weights."""
    position = Clip(-2, length + 1)((centred + 1) * ((length - 1) / 2))
    is_after, before = shaped(counting(centred, 0, 2, centred.dtype), shape), floor(position)
    weights = (position - before) * (is_after * 2 - 1) + (1 - is_after)
    inside = Clip(0, length - 1)(before + is_after)
    return as_type(inside, np.int64), weights * EQUAL(inside, before + is_after)


@register("SpatialTransformer")
class SpatialTransformer(Real, Widening):
    """Sample images on the affine grid that `GridGenerator` makes from `loc`. `cudnn_off` cannot change a result."""

    inputs = ("data", "loc")
    target_shape: Ints = (0, 0)
    transform_type: Literal["affine"]
    sampler_type: Literal["bilinear"]
    cudnn_off: bool | None = None

    def check(self) -> None:
        require_pair("target_shape", self.target_shape, 1)

    def shapes(self, data: Shape, loc: Shape, out: Shape) -> None:
        require_images(data)
        loc.require(data[0], 6)
        out.require(*data[:2], *self.target_shape)

    def formula(self, data: Value, loc: Value) -> Value:
        return BilinearSampler().formula(data, GridGenerator("affine", self.target_shape).formula(loc))


@register("Correlation")
class Correlation(Real, Widening):
    """Compare the patches of `data1` with shifted ones of `data2`, and give one channel for each shift.

    Patches are `kernel_size` wide and `stride1` apart. Shifts are `stride2` apart, up to `max_displacement` either
    way. The result is the mean product, or without `is_multiply` the mean absolute difference.
    """

    inputs = ("data1", "data2")
    kernel_size: int = 1
    max_displacement: int = 1
    stride1: int = 1
    stride2: int = 1
    pad_size: int = 0
    is_multiply: bool = True

    def check(self) -> None:
        if min(self.kernel_size, self.stride1, self.stride2) < 1 or min(self.max_displacement, self.pad_size) < 0:
            raise MXNetError("kernel_size and the strides must be positive, and the other lengths at least 0.")
        if self.kernel_size % 2 == 0 or (2 * (self.max_displacement // self.stride2) + 1) ** 2 > MOST_SHIFTS:
            raise MXNetError(f"kernel_size must be odd, and there may be at most {MOST_SHIFTS} shifts.")

    @property
    def shifts(self) -> range:
        reach = self.max_displacement // self.stride2 * self.stride2
        return range(-reach, reach + 1, self.stride2)

    def shapes(self, data1: Shape, data2: Shape, out: Shape) -> None:
        same_shape(data1, data2)
        require_images(data1)
        rooms = [length + 2 * (self.pad_size - self.max_displacement) - self.kernel_size for length in data1[2:]]
        out.require(data1[0], len(self.shifts) ** 2, *(room // self.stride1 + 1 for room in rooms))
        if min(rooms) < 0:
            raise MXNetError(f"the patches and their shifts do not fit into {data1[2:]}. Raise pad_size.")

    def formula(self, data1: Value, data2: Value) -> Value:
        first, second = (padded(each, (self.pad_size,) * 2) for each in (data1, data2))
        margin, (height, width) = self.max_displacement, first.shape[2:]

        def shifted(images: Value, down: int, right: int) -> Value:
            begin, end = (margin + down, margin + right), (height - margin + down, width - margin + right)
            return Slice((None, None, *begin), (None, None, *end))(images)

        fixed, pairs = shifted(first, 0, 0), (shifted(second, y, x) for y in self.shifts for x in self.shifts)
        sums = [(fixed * moved if self.is_multiply else _distance(fixed - moved)).sum(1, True) for moved in pairs]
        return Pooling((self.kernel_size,) * 2, "avg", stride=(self.stride1,) * 2)(Concat()(*sums)) / data1.shape[1]


def _distance(gap: Value) -> Value:
    """The absolute value, whose slope at 0 is 1, as in MXNet's Correlation."""
    return gap * ((gap >= 0) * 2 - 1)


def padding(shape: tuple[int, ...], pads: tuple[int, ...]) -> Unslice:
    """Return the operator that puts `pads` zeros at both ends of the axes after the channels."""
    ends = [length + pad for length, pad in zip(shape[2:], pads)]
    return Unslice((None, None, *pads), (None, None, *ends), shape=(*shape[:2], *map(sum, zip(ends, pads))))


def padded(data: Value, pads: tuple[int, ...]) -> Value:
    return padding(data.shape, pads)(data) if any(pads) else data


class Regional(Real):
    """The output has `pooled_size` values for each channel of each row of `rois`."""

    inputs = ("data", "rois")
    pooled_size: Ints
    spatial_scale: float

    def check(self) -> None:
        require_pair("pooled_size", self.pooled_size, 1)

    def channels(self, given: int) -> int:
        return given

    def shapes(self, data: Shape, rois: Shape, out: Shape) -> None:
        require_images(data)
        rois.require(UNKNOWN, 5)
        out.require(rois[0], self.channels(data[1]), *self.pooled_size)


@register("ROIPooling")
class ROIPooling(Regional):
    """Cut each region into `pooled_size` bins of whole pixels, and return each bin's largest value, or else 0.

    A row of `rois` holds an example's number, and then left, top, right and bottom, which `spatial_scale` turns into
    pixels. A negative number gives zeros.
    """

    @property
    def outputs(self) -> tuple[str, ...]:
        return "output", "maxidx"

    @property
    def visible_outputs(self) -> int:
        return 1

    def shapes(self, data: Shape, rois: Shape, *outputs: Shape) -> None:
        super().shapes(data, rois, outputs[0])
        same_shape(*outputs)

    def dtypes(self, *types: Type) -> None:
        super().dtypes(*types[:-1])
        types[-1].require(np.int64)

    def gradient(self, grad: Value, _: Value, data: Value, rois: Value, out: Value, places: Value) -> Gradients:
        shares = Where()(places >= 0, grad, full_like(grad, 0))
        return shaped(Untake((data.size,), 0, "clip")(shares, places), data.shape), None


@register("_contrib_ROIAlign")
class ROIAlign(Regional):
    """Like `ROIPooling`, with bins that are not rounded to pixels, and the mean of points interpolated in each.

    A bin has `sample_ratio` points along each axis, or by default about one for each pixel. With `position_sensitive`,
    each bin has channels of its own. `aligned` puts the pixels' centres at halves.
    """

    sample_ratio: int = -1
    position_sensitive: bool = False
    aligned: bool = False

    def channels(self, given: int) -> int:
        bins = math.prod(self.pooled_size) if self.position_sensitive else 1
        if given is not UNKNOWN and given % bins:
            raise MXNetError(f"{given} channels cannot be shared out among {bins} bins.")
        return given // bins

    def gradient(self, grad: Value, data: Value, rois: Value, out: Value) -> Gradients:
        return ROIAlignGradient(self, data.shape)(grad, rois), None


class ROIAlignGradient(Operator):
    """The gradient, of the given `shape`, of the data of `align`."""

    name = "_roi_align_gradient"
    inputs = ("grad", "rois")
    align: ROIAlign
    shape: Ints

    def shapes(self, grad: Shape, rois: Shape, out: Shape) -> None:
        out.require(*self.shape)
