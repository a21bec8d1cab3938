"""Blocks that change an image, of the shape (height, width, channels) until `ToTensor` puts the channels first.

A size is (width, height), or one length for both. `interpolation` is 0 nearest, 1 linear, 2 cubic, 3 area or 4 Lanczos.
"""

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import image
from mxcy.gluon.block import Block
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn import HybridSequential, Lambda, Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]

_Size = int | Sequence[int]


def _pair(size: _Size) -> list[int]:
    return np.broadcast_to(size, 2).tolist()


class Compose(Sequential):
    """Applies blocks or functions in order. Neighbours that are hybrid blocks are compiled together."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        super().__init__()
        given = (each if isinstance(each, Block) else Lambda(each) for each in transforms)
        for hybrid, run in itertools.groupby(given, lambda block: isinstance(block, HybridBlock)):
            blocks = list(run)
            if hybrid and len(blocks) > 1:
                joined = HybridSequential()
                joined.add(*blocks)
                joined.hybridize()
                blocks = [joined]
            self.add(*blocks)


class RandomApply(Sequential):
    """Applies a transform, or a list of them, with the probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = Compose(transforms) if isinstance(transforms, list | tuple) else transforms, p

    def forward(self, x: Any) -> Any:
        """Return `x`, transformed or not."""
        return self.transforms(x) if random.random() <= self.p else x


class Cast(HybridBlock):
    """Converts to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return `x` in the new data type."""
        return F.cast(x, self._dtype)


class _Operator(HybridBlock):
    def __init__(self, operator: str, *attributes: Any) -> None:
        super().__init__()
        self._operator, self._attributes = operator, attributes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the operator of `F.image`."""
        return getattr(F.image, self._operator)(x, *self._attributes)


class ToTensor(_Operator):
    """Makes an image or a batch float32, divides it by 255, and puts the channels before the height and width."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_Operator):
    """Computes `(x - mean) / std` after `ToTensor`. Each is a number, or one for each channel."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__("normalize", mean, std)


class Resize(_Operator):
    """Scales to `size`. With `keep_ratio`, one length is that of the shorter edge."""

    def __init__(self, size: _Size, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size, keep_ratio, interpolation)


class CropResize(_Operator):
    """Cuts out the rectangle with its top left corner at (`x`, `y`), and scales it to `size` if that is given."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: _Size | None = None, interpolation: int | None = None
    ) -> None:
        super().__init__("crop", x, y, width, height)
        self._size, self._interpolation = size, interpolation

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Cut, and then scale."""
        part = super().hybrid_forward(F, x)
        return part if self._size is None else F.image.resize(part, self._size, False, self._interpolation)


class RandomFlipLeftRight(_Operator):
    """Mirrors half of the images."""

    def __init__(self) -> None:
        super().__init__("random_flip_left_right")


class RandomFlipTopBottom(_Operator):
    """Turns half of the images upside down."""

    def __init__(self) -> None:
        super().__init__("random_flip_top_bottom")


class RandomBrightness(_Operator):
    """Changes the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", max(0, 1 - brightness), 1 + brightness)


class RandomContrast(_Operator):
    """Changes the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", max(0, 1 - contrast), 1 + contrast)


class RandomSaturation(_Operator):
    """Changes the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", max(0, 1 - saturation), 1 + saturation)


class RandomHue(_Operator):
    """Moves the colours around the colour wheel, by up to `hue` of a turn either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", max(0, 1 - hue), 1 + hue)


class RandomColorJitter(_Operator):
    """Changes the brightness, contrast, saturation and hue, in a random order."""

    def __init__(self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0) -> None:
        super().__init__("random_color_jitter", brightness, contrast, saturation, hue)


class RandomLighting(_Operator):
    """Adds AlexNet's noise along the principal components of colour, with the deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha)


class CenterCrop(Block):
    """Applies `image.center_crop`."""

    def __init__(self, size: _Size, interpolation: int = 1) -> None:
        super().__init__()
        self._settings = _pair(size), interpolation

    def forward(self, x: Any) -> Any:
        """Return the middle of `x`."""
        return image.center_crop(x, *self._settings)[0]


class RandomResizedCrop(Block):
    """Cuts out a share of the area within `scale`, of a width over height within `ratio`, and scales it to `size`."""

    def __init__(
        self,
        size: _Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        self._settings = _pair(size), scale, ratio, interpolation

    def forward(self, x: Any) -> Any:
        """Return a random part of `x`."""
        return image.random_size_crop(x, *self._settings)[0]


class Rotate(Block):
    """Applies `image.imrotate`, after `ToTensor`."""

    def __init__(self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__()
        self._settings = rotation_degrees, zoom_in, zoom_out

    def forward(self, x: Any) -> Any:
        """Return `x` turned anticlockwise."""
        return image.imrotate(x, *self._settings)


class RandomRotation(Block):
    """Applies `image.random_rotate` with the probability `rotate_with_proba`, after `ToTensor`."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if not (angle_limits[0] < angle_limits[1] and 0 <= rotate_with_proba <= 1):
            raise ValueError(f"Expected rising limits and a probability, not {angle_limits} and {rotate_with_proba}.")
        self._settings, self._chance = (angle_limits, zoom_in, zoom_out), rotate_with_proba

    def forward(self, x: Any) -> Any:
        """Return `x`, turned or not."""
        return image.random_rotate(x, *self._settings) if np.random.random() <= self._chance else x
