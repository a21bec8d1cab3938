"""Operators that change the size of images, which have the axes (examples, channels, height, width)."""

import functools
from typing import Any, Literal, Self

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Ints
from mxcy.ops.binary import ADD, MINIMUM
from mxcy.ops.composite import counting, shaped
from mxcy.ops.deconvolution import Deconvolution
from mxcy.ops.elementwise import Clip, Stretch, as_type
from mxcy.ops.indexing import Take
from mxcy.ops.inference import UNKNOWN, Shape, Type, require_real, same_type
from mxcy.ops.operator import Value, register
from mxcy.ops.real import Real, Widening
from mxcy.ops.slicing import Concat, Slice
from mxcy.ops.unary import absolute, floor

MOST_INPUTS = 1024


def require_images(*shapes: Shape) -> None:
    for shape in shapes:
        shape.require(UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN)
        if any(length is not UNKNOWN and length < 1 for length in shape[2:]):
            raise MXNetError(f"{shape.label} has the shape {shape[:]}, and an image needs at least one pixel.")


def require_pair(name: str, values: tuple[int, ...], least: int) -> None:
    if len(values) != 2 or min(values) < least:
        raise MXNetError(f"{name} is {values}, and needs a height and a width of at least {least}.")


class Counting(Widening):
    """Subclasses have the attribute `num_args`, which their functions fill in."""

    generated = False

    @classmethod
    def from_call(cls, data: tuple[Value, ...], keywords: dict[str, Any]) -> tuple[Self, tuple[Value, ...]]:
        """Return the operator and its inputs, which come by position and then by name."""
        data += tuple(keywords.pop(role) for role in cls.inputs if role in keywords)
        return cls(**{"num_args": len(data)} | keywords), data


@register("UpSampling")
class UpSampling(Counting):
    """Make images `scale` times as high and as wide.

    "nearest" repeats pixels. It brings any further inputs to the same size, and joins their channels or adds them.
    "bilinear" is a `Deconvolution` of each of the `num_filter` channels with `weight`, which in a symbol starts out as
    linear interpolation. `workspace` is accepted, since it cannot change a result.
    """

    inputs = ("data", "weight")
    scale: int
    num_filter: int = 0
    sample_type: Literal["nearest", "bilinear"]
    multi_input_mode: Literal["concat", "sum"] = "concat"
    num_args: int
    workspace: int = 512

    def check(self) -> None:
        if self.scale < 1 or not 1 <= self.num_args <= MOST_INPUTS:
            raise MXNetError(
                f"needs a positive scale and 1 to {MOST_INPUTS} inputs, not {self.scale} and {self.num_args}."
            )

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs if self.sample_type == "bilinear" else tuple(f"arg{at}" for at in range(self.num_args))

    def shapes(self, *shapes: Shape) -> None:
        *parts, out = shapes
        require_images(parts[0])
        examples, channels, height, width = parts[0]
        if self.sample_type == "bilinear":
            parts.pop().require(channels, 1, *[2 * self.scale - self.scale % 2] * 2)
            parts[0].require(examples, self.num_filter or channels, height, width)
        require_images(*parts)
        joins = self.multi_input_mode == "concat"
        out.require(examples, sum(x[1] for x in parts) if joins else channels, height * self.scale, width * self.scale)
        for part in parts[1:]:
            part.require(examples, part[1] if joins else channels, *part[2:])
            if out[2] % part[2] or out[3] != out[2] // part[2] * part[3]:
                raise MXNetError(f"{part.label} has the shape {part[:]}, which no whole factor brings to {out[2:]}.")

    def formula(self, data: Value, *others: Value) -> Value:
        scale, channels = self.scale, data.shape[1]
        if self.sample_type == "bilinear":
            window = {"kernel": others[0].shape[2:], "stride": (scale, scale), "pad": (scale // 2, scale // 2)}
            return Deconvolution(num_filter=channels, num_group=channels, **window)(data, others[0])
        parts = [_repeated(part, data.shape[2] * scale // part.shape[2]) for part in (data, *others)]
        return Concat()(*parts) if others and self.multi_input_mode == "concat" else functools.reduce(ADD, parts)


def _repeated(images: Value, factor: int) -> Value:
    examples, channels, height, width = images.shape
    rows = examples * channels * height
    blocks = Stretch((rows, factor, width, factor))(shaped(images, (rows, 1, width, 1)))
    return shaped(blocks, (examples, channels, height * factor, width * factor))


@register("Crop")
class Crop(Counting):
    """Cut images down to the size `h_w`, or to that of a second input, from `offset` on or around the centre."""

    inputs = ("data", "crop_like")
    num_args: int
    offset: Ints = (0, 0)
    h_w: Ints = (0, 0)
    center_crop: bool = False

    def check(self) -> None:
        if self.num_args not in (1, 2):
            raise MXNetError(f"takes one or two inputs, not {self.num_args}.")
        require_pair("offset", self.offset, 0)
        require_pair("h_w", self.h_w, 2 - self.num_args)

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: self.num_args]

    def corner(self, lengths: tuple[int, ...], size: tuple[int, ...]) -> tuple[int, ...]:
        return tuple((length - kept) // 2 for length, kept in zip(lengths, size)) if self.center_crop else self.offset

    def shapes(self, data: Shape, *others: Shape) -> None:
        require_images(data, *others)
        size = self.h_w if self.num_args == 1 else others[0][2:]
        others[-1].require(*data[:2], *size)
        if any(not 0 <= at <= n - kept for at, n, kept in zip(self.corner(data[2:], size), data[2:], size)):
            raise MXNetError(f"the size {size} at {self.corner(data[2:], size)} does not lie within {data[2:]}.")

    def formula(self, data: Value, like: Value = None) -> Value:
        height, width = size = self.h_w if like is None else like.shape[2:]
        top, left = self.corner(data.shape[2:], size)
        return Slice((None, None, top, left), (None, None, top + height, left + width))(data)


def _blended(data: Value, axis: int, places: Value, weights: Value) -> Value:
    """Return, along `axis`, the weighted sum of the `places` in each row of those two matrices."""
    weights = shaped(as_type(weights, data.dtype), (*weights.shape, *[1] * (3 - axis)))
    return (Take(axis)(data, as_type(places, np.int64)) * weights).sum(axis + 1)


def _column(beside: Value, count: int) -> Value:
    return shaped(counting(beside, 0, count, np.float64), (count, 1))


@register("_contrib_AdaptiveAvgPooling2D")
class AdaptiveAvgPooling2D(Real, Widening):
    """Average evenly spread windows of each image, so that it gets the height and width `output_size`, or 1 x 1."""

    output_size: Ints = ()

    @property
    def size(self) -> tuple[int, ...]:
        return self.output_size if len(self.output_size) > 1 else (self.output_size or (1,)) * 2

    def check(self) -> None:
        require_pair("output_size", self.size, 1)

    def shapes(self, data: Shape, out: Shape) -> None:
        require_images(data)
        out.require(*data[:2], *self.size)

    def formula(self, data: Value) -> Value:
        for axis, length, count in zip((2, 3), data.shape[2:], self.size):
            window = _column(data, count)
            first, end = floor(window * length / count), -floor((window + 1) * -length / count)
            places = first + counting(data, 0, min(length, -(-length // count) + bool(length % count)), np.float64)
            data = _blended(data, axis, MINIMUM(places, end - 1), (places < end) / (end - first))
        return data


@register("_contrib_BilinearResize2D")
class BilinearResize2D(Widening):
    """Resize images by linear interpolation. `align_corners` keeps the corner pixels' centres, and not their edges.

    "size" gives `height` and `width`, or scales by `scale_height` and `scale_width`. "odd_scale" scales too, and takes
    an odd length n to (n - 1) * scale + 1. "like" takes the size of `like`. The other modes round each length.
    """

    inputs = ("data", "like")
    height: int = 1
    width: int = 1
    scale_height: float | None = None
    scale_width: float | None = None
    mode: Literal["size", "odd_scale", "like", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"] = "size"
    align_corners: bool = True

    def check(self) -> None:
        require_pair("the size", (self.height, self.width), 1)
        scales = self.scale_height, self.scale_width
        if (scales != (None, None) or self.mode == "odd_scale") and not all(0 < (x or 0) < 2**31 for x in scales):
            raise MXNetError(f"scale_height and scale_width must both be positive, and are {scales}.")

    @property
    def used_inputs(self) -> tuple[str, ...]:
        return self.inputs[: 1 + (self.mode == "like")]

    def _resized(self, length: int, wanted: int, scale: float | None) -> int:
        if self.mode.startswith("to_"):
            return length + (length + ("odd" in self.mode)) % 2 * (1 if self.mode.endswith("up") else -1)
        if scale is None or length is UNKNOWN:
            return wanted if scale is None else length
        odd = length % 2 if self.mode == "odd_scale" else 0
        # In float32, as in MXNet, where 10 * 0.7 is 7.
        return int(np.float32(length - odd) * np.float32(scale)) + odd

    def size(self, data: tuple[int, ...], like: tuple[int, ...]) -> tuple[int, ...]:
        if self.mode == "like":
            return like[2:]
        return tuple(map(self._resized, data[2:], (self.height, self.width), (self.scale_height, self.scale_width)))

    def shapes(self, data: Shape, *others: Shape) -> None:
        require_images(data, *others)
        others[-1].require(*data[:2], *self.size(data[:], others[0][:]))
        require_images(others[-1])

    def dtypes(self, data: Type, *others: Type) -> None:
        same_type(data, others[-1])
        require_real(data)

    def formula(self, data: Value, *like: Value) -> Value:
        for axis, length, count in zip((2, 3), data.shape[2:], self.size(data.shape, (data, *like)[-1].shape)):
            if self.align_corners or count == 1:
                centres = _column(data, count) * (length - 1) / max(1, count - 1)
            else:
                centres = Clip(0, length - 1)((_column(data, count) + 0.5) * length / count - 0.5)
            places = floor(centres) + counting(data, 0, 2, np.float64)
            data = data if count == length else _blended(data, axis, places, 1 - absolute(places - centres))
        return data
