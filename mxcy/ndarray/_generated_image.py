"""Operators on arrays. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops.operator import OPERATORS

__all__ = [  # noqa: RUF022
    "to_tensor",
    "normalize",
    "crop",
    "flip_left_right",
    "flip_top_bottom",
    "resize",
    "adjust_lighting",
    "random_flip_left_right",
    "random_flip_top_bottom",
    "random_brightness",
    "random_contrast",
    "random_saturation",
    "random_hue",
    "random_color_jitter",
    "random_lighting",
]


def adjust_lighting(data: NDArray, alpha: Sequence[float], out: Any = None, name: str | None = None) -> Any:
    """Add the three principal components of ImageNet's colours to an image, with the weights `alpha`."""
    return invoke(OPERATORS["_image_adjust_lighting"](alpha=alpha), (data,), out)


def crop(data: NDArray, x: int, y: int, width: int, height: int, out: Any = None, name: str | None = None) -> Any:
    """Return the rectangle of an image, or of a batch, whose top left corner is in the column `x` and the row `y`."""
    return invoke(OPERATORS["_image_crop"](x=x, y=y, width=width, height=height), (data,), out)


def flip_left_right(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return the mirror image of an image or of a batch."""
    return invoke(OPERATORS["_image_flip_left_right"](), (data,), out)


def flip_top_bottom(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return an image or a batch upside down."""
    return invoke(OPERATORS["_image_flip_top_bottom"](), (data,), out)


def normalize(
    data: NDArray,
    mean: float | Sequence[float] = (0.0,),
    std: float | Sequence[float] = (1.0,),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Return `(data - mean) / std` for images with the channels first. Each is a number, or one for each channel."""
    return invoke(OPERATORS["_image_normalize"](mean=mean, std=std), (data,), out)


def random_brightness(
    data: NDArray, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """Multiply an image by a factor between `min_factor` and `max_factor`."""
    return invoke(OPERATORS["_image_random_brightness"](min_factor=min_factor, max_factor=max_factor), (data,), out)


def random_color_jitter(
    data: NDArray,
    brightness: float,
    contrast: float,
    saturation: float,
    hue: float,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Change an image's brightness, contrast, saturation and hue, each by up to so much, in a random order."""
    return invoke(
        OPERATORS["_image_random_color_jitter"](
            brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        ),
        (data,),
        out,
    )


def random_contrast(
    data: NDArray, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """Multiply each value's distance from the image's mean grey by a factor between `min_factor` and `max_factor`."""
    return invoke(OPERATORS["_image_random_contrast"](min_factor=min_factor, max_factor=max_factor), (data,), out)


def random_flip_left_right(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return an image or, half of the time, its mirror image."""
    return invoke(OPERATORS["_image_random_flip_left_right"](), (data,), out)


def random_flip_top_bottom(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return an image, upside down half of the time."""
    return invoke(OPERATORS["_image_random_flip_top_bottom"](), (data,), out)


def random_hue(data: NDArray, min_factor: float, max_factor: float, out: Any = None, name: str | None = None) -> Any:
    """Move an image's colours around the colour wheel, by between `min_factor` and `max_factor` turns."""
    return invoke(OPERATORS["_image_random_hue"](min_factor=min_factor, max_factor=max_factor), (data,), out)


def random_lighting(data: NDArray, alpha_std: float = 0.05, out: Any = None, name: str | None = None) -> Any:
    """`adjust_lighting` with normal weights of the deviation `alpha_std`."""
    return invoke(OPERATORS["_image_random_lighting"](alpha_std=alpha_std), (data,), out)


def random_saturation(
    data: NDArray, min_factor: float, max_factor: float, out: Any = None, name: str | None = None
) -> Any:
    """Multiply each value's distance from its pixel's grey by a factor between `min_factor` and `max_factor`."""
    return invoke(OPERATORS["_image_random_saturation"](min_factor=min_factor, max_factor=max_factor), (data,), out)


def resize(
    data: NDArray,
    size: int | Sequence[int],
    keep_ratio: bool = False,
    interp: int = 1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Scale an image or a batch to `size`: (width, height), or one length for both or with `keep_ratio` the shorter.

    `interp` is one of OpenCV's methods: 0 nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos.
    """
    return invoke(OPERATORS["_image_resize"](size=size, keep_ratio=keep_ratio, interp=interp), (data,), out)


def to_tensor(data: NDArray, out: Any = None, name: str | None = None) -> Any:
    """Return an image, or a batch, as float32 divided by 255, with the channels before the height and width."""
    return invoke(OPERATORS["_image_to_tensor"](), (data,), out)
