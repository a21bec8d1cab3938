"""Operators on images, which have the axes (height, width, channels) until `to_tensor` puts the channels first."""

import math
from collections.abc import Sequence

import numpy as np

from mxcy.base import MXNetError
from mxcy.ops.attributes import Floats, Ints, Scalar, Scalars
from mxcy.ops.elementwise import as_type
from mxcy.ops.inference import Shape, Type, same_shape
from mxcy.ops.operator import Gradients, Operator, Value, register
from mxcy.ops.shape import Transpose
from mxcy.ops.slicing import Slice, Slicing


def _require_images(data: Shape) -> None:
    if len(data) not in (3, 4):
        raise MXNetError(f"data has the shape {data[:]}, and must be an image of three axes or a batch of them.")


@register("_image_to_tensor")
class ToTensor(Operator):
    """Return an image, or a batch, as float32 divided by 255, with the channels before the height and width."""

    def shapes(self, data: Shape, out: Shape) -> None:
        _require_images(data)
        out.require(*data[:-3], data[-1], data[-3], data[-2])

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.float32)

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return as_type(Transpose((1, 2, 0) if len(data.shape) == 3 else (0, 2, 3, 1))(grad) / 255, data.dtype)


@register("_image_normalize")
class Normalize(Operator):
    """Return `(data - mean) / std` for images with the channels first. Each is a number, or one for each channel."""

    mean: Floats = (0.0,)
    std: Floats = (1.0,)

    def shapes(self, data: Shape, out: Shape) -> None:
        same_shape(data, out)
        _require_images(data)
        if any(len(values) != 1 and len(values) != data[-3] for values in (self.mean, self.std)):
            raise MXNetError(f"mean={self.mean} and std={self.std} do not fit the {data[-3]} channels of {data[:]}.")

    def gradient(self, grad: Value, data: Value, out: Value) -> Gradients:
        return Normalize(std=self.std)(grad)


@register("_image_crop")
class CropImage(Slicing):
    """Return the rectangle of an image, or of a batch, whose top left corner is in the column `x` and the row `y`."""

    x: int
    y: int
    width: int
    height: int

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> Slice:
        batch = (None,) * (len(data) - 3)
        return Slice((*batch, self.y, self.x), (*batch, self.y + self.height, self.x + self.width))

    def shapes(self, data: Shape, out: Shape) -> None:
        _require_images(data)
        out.require(*data[:-3], self.height, self.width, data[-1])
        if not (0 <= self.x < self.x + self.width <= data[-2] and 0 <= self.y < self.y + self.height <= data[-3]):
            raise MXNetError(f"{self.width}x{self.height} pixels at ({self.x}, {self.y}) are not within {data[:]}.")


class Flip(Slicing):
    def shapes(self, data: Shape, out: Shape) -> None:
        same_shape(data, out)
        _require_images(data)

    def along(self, axis: int) -> Slice:
        return Slice((None,) * (axis + 1), (None,) * (axis + 1), (1,) * axis + (-1,))


@register("_image_flip_left_right")
class FlipLeftRight(Flip):
    """Return the mirror image of an image or of a batch."""

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> Slice:
        return self.along(len(data) - 2)


@register("_image_flip_top_bottom")
class FlipTopBottom(Flip):
    """Return an image or a batch upside down."""

    def as_slice(self, data: Sequence[int], out: Sequence[int]) -> Slice:
        return self.along(len(data) - 3)


@register("_image_resize")
class Resize(Operator):
    """Scale an image or a batch to `size`: (width, height), or one length for both or with `keep_ratio` the shorter.

    `interp` is one of OpenCV's methods: 0 nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos.
    """

    size: Ints
    keep_ratio: bool = False
    interp: int = 1

    def check(self) -> None:
        if len(self.size) not in (1, 2) or min(self.size) < 1:
            raise MXNetError(f"size is one or two positive lengths, not {self.size}.")
        if not 0 <= self.interp <= 4:
            raise MXNetError(f"interp is from 0 to 4, not {self.interp}.")

    def target(self, height: int, width: int) -> tuple[int, int]:
        """Return the new height and width."""
        if len(self.size) == 2 or not self.keep_ratio:
            return self.size[-1], self.size[0]
        return height * self.size[0] // min(height, width), width * self.size[0] // min(height, width)

    def shapes(self, data: Shape, out: Shape) -> None:
        _require_images(data)
        if data.complete and not data[-3] * data[-2]:
            raise MXNetError(f"an image of the shape {data[:]} has no pixels to scale.")
        out.require(*data[:-3], *self.target(data[-3], data[-2]), data[-1])


class Retouching(Operator):
    """Changes one grey or RGB image. uint8 results are held within 0 and 255."""

    def shapes(self, data: Shape, out: Shape) -> None:
        same_shape(data, out)
        if len(data) != 3 or data[2] not in (1, 3):
            raise MXNetError(f"data has the shape {data[:]}, and must be (height, width, 1 or 3).")


@register("_image_adjust_lighting")
class AdjustLighting(Retouching):
    """Add the three principal components of ImageNet's colours to an image, with the weights `alpha`."""

    alpha: Scalars

    def check(self) -> None:
        if len(self.alpha) != 3:
            raise MXNetError(f"alpha is three numbers, not {self.alpha}.")


class RandomRetouching(Retouching):
    random = True

    def check(self) -> None:
        if not all(0 <= value < math.inf for value in self.scalars):
            raise MXNetError(f"the attributes {self.scalars} must be finite, and not negative.")


@register("_image_random_flip_left_right")
class RandomFlipLeftRight(RandomRetouching):
    """Return an image or, half of the time, its mirror image."""


@register("_image_random_flip_top_bottom")
class RandomFlipTopBottom(RandomRetouching):
    """Return an image, upside down half of the time."""


class RandomFactor(RandomRetouching):
    min_factor: Scalar
    max_factor: Scalar


@register("_image_random_brightness")
class RandomBrightness(RandomFactor):
    """Multiply an image by a factor between `min_factor` and `max_factor`."""


@register("_image_random_contrast")
class RandomContrast(RandomFactor):
    """Multiply each value's distance from the image's mean grey by a factor between `min_factor` and `max_factor`."""


@register("_image_random_saturation")
class RandomSaturation(RandomFactor):
    """Multiply each value's distance from its pixel's grey by a factor between `min_factor` and `max_factor`."""


@register("_image_random_hue")
class RandomHue(RandomFactor):
    """Move an image's colours around the colour wheel, by between `min_factor` and `max_factor` turns."""


@register("_image_random_color_jitter")
class RandomColorJitter(RandomRetouching):
    """Change an image's brightness, contrast, saturation and hue, each by up to so much, in a random order."""

    brightness: Scalar
    contrast: Scalar
    saturation: Scalar
    hue: Scalar


@register("_image_random_lighting")
class RandomLighting(RandomRetouching):
    """`adjust_lighting` with normal weights of the deviation `alpha_std`."""

    alpha_std: Scalar = 0.05
