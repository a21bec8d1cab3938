"""Operators on symbols. Written by tools/generate.py: change the operators, and run `make generate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from mxcy.ops.operator import OPERATORS
from mxcy.symbol.symbol import Symbol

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


def adjust_lighting(
    data: Symbol | None = None,
    alpha: Sequence[float] | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Add the three principal components of ImageNet's colours to an image, with the weights `alpha`."""
    return Symbol._create(
        OPERATORS["_image_adjust_lighting"](alpha=alpha), (data,), "adjust_lighting", name, attr, out, kwargs
    )


def crop(
    data: Symbol | None = None,
    x: int | None = None,
    y: int | None = None,
    width: int | None = None,
    height: int | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the rectangle of an image, or of a batch, whose top left corner is in the column `x` and the row `y`."""
    return Symbol._create(
        OPERATORS["_image_crop"](x=x, y=y, width=width, height=height), (data,), "crop", name, attr, out, kwargs
    )


def flip_left_right(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return the mirror image of an image or of a batch."""
    return Symbol._create(OPERATORS["_image_flip_left_right"](), (data,), "flip_left_right", name, attr, out, kwargs)


def flip_top_bottom(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return an image or a batch upside down."""
    return Symbol._create(OPERATORS["_image_flip_top_bottom"](), (data,), "flip_top_bottom", name, attr, out, kwargs)


def normalize(
    data: Symbol | None = None,
    mean: float | Sequence[float] = (0.0,),
    std: float | Sequence[float] = (1.0,),
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return `(data - mean) / std` for images with the channels first. Each is a number, or one for each channel."""
    return Symbol._create(
        OPERATORS["_image_normalize"](mean=mean, std=std), (data,), "normalize", name, attr, out, kwargs
    )


def random_brightness(
    data: Symbol | None = None,
    min_factor: float | None = None,
    max_factor: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Multiply an image by a factor between `min_factor` and `max_factor`."""
    return Symbol._create(
        OPERATORS["_image_random_brightness"](min_factor=min_factor, max_factor=max_factor),
        (data,),
        "random_brightness",
        name,
        attr,
        out,
        kwargs,
    )


def random_color_jitter(
    data: Symbol | None = None,
    brightness: float | None = None,
    contrast: float | None = None,
    saturation: float | None = None,
    hue: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Change an image's brightness, contrast, saturation and hue, each by up to so much, in a random order."""
    return Symbol._create(
        OPERATORS["_image_random_color_jitter"](
            brightness=brightness, contrast=contrast, saturation=saturation, hue=hue
        ),
        (data,),
        "random_color_jitter",
        name,
        attr,
        out,
        kwargs,
    )


def random_contrast(
    data: Symbol | None = None,
    min_factor: float | None = None,
    max_factor: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Multiply each value's distance from the image's mean grey by a factor between `min_factor` and `max_factor`."""
    return Symbol._create(
        OPERATORS["_image_random_contrast"](min_factor=min_factor, max_factor=max_factor),
        (data,),
        "random_contrast",
        name,
        attr,
        out,
        kwargs,
    )


def random_flip_left_right(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return an image or, half of the time, its mirror image."""
    return Symbol._create(
        OPERATORS["_image_random_flip_left_right"](), (data,), "random_flip_left_right", name, attr, out, kwargs
    )


def random_flip_top_bottom(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return an image, upside down half of the time."""
    return Symbol._create(
        OPERATORS["_image_random_flip_top_bottom"](), (data,), "random_flip_top_bottom", name, attr, out, kwargs
    )


def random_hue(
    data: Symbol | None = None,
    min_factor: float | None = None,
    max_factor: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Move an image's colours around the colour wheel, by between `min_factor` and `max_factor` turns."""
    return Symbol._create(
        OPERATORS["_image_random_hue"](min_factor=min_factor, max_factor=max_factor),
        (data,),
        "random_hue",
        name,
        attr,
        out,
        kwargs,
    )


def random_lighting(
    data: Symbol | None = None,
    alpha_std: float = 0.05,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """`adjust_lighting` with normal weights of the deviation `alpha_std`."""
    return Symbol._create(
        OPERATORS["_image_random_lighting"](alpha_std=alpha_std), (data,), "random_lighting", name, attr, out, kwargs
    )


def random_saturation(
    data: Symbol | None = None,
    min_factor: float | None = None,
    max_factor: float | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Multiply each value's distance from its pixel's grey by a factor between `min_factor` and `max_factor`."""
    return Symbol._create(
        OPERATORS["_image_random_saturation"](min_factor=min_factor, max_factor=max_factor),
        (data,),
        "random_saturation",
        name,
        attr,
        out,
        kwargs,
    )


def resize(
    data: Symbol | None = None,
    size: int | Sequence[int] | None = None,
    keep_ratio: bool = False,
    interp: int = 1,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Scale an image or a batch to `size`: (width, height), or one length for both or with `keep_ratio` the shorter.

    `interp` is one of OpenCV's methods: 0 nearest, 1 linear, 2 cubic, 3 area, 4 Lanczos.
    """
    return Symbol._create(
        OPERATORS["_image_resize"](size=size, keep_ratio=keep_ratio, interp=interp),
        (data,),
        "resize",
        name,
        attr,
        out,
        kwargs,
    )


def to_tensor(
    data: Symbol | None = None,
    name: str | None = None,
    attr: Mapping[str, str] | None = None,
    out: None = None,
    **kwargs: Any,
) -> Any:
    """Return an image, or a batch, as float32 divided by 255, with the channels before the height and width."""
    return Symbol._create(OPERATORS["_image_to_tensor"](), (data,), "to_tensor", name, attr, out, kwargs)
