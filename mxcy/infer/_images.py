"""Images of any origin and size, as the batches that a network was trained on."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mxcy import _codecs
from mxcy.base import import_extra, one_of
from mxcy.infer._checkpoint import Buffer
from mxcy.ndarray import NDArray

Box = tuple[float, float, float, float]
_CHOICES = {
    "channels": ("RGB", "BGR", "L"),
    "layout": ("NCHW", "NHWC"),
    "interpolation": ("nearest", "bilinear", "bicubic", "lanczos"),
}


class Picture(NamedTuple):
    """The `values` that a network gets, at `size`. They show the `window` of an image of the size `original`."""

    values: np.ndarray
    size: tuple[int, int]
    window: Box
    original: tuple[int, int]


@dataclass(frozen=True)
class Preprocessing:
    """How a network's images were made in training. Calling it on one image gives that image's values.

    An image is stretched to `size`, which is (width, height) or one length for both, or with None is left as it is.
    With `crop` it keeps its proportions: it is scaled to cover `size / crop`, and the middle is cut out. Its values,
    from 0 to 255, become `(value * scale - mean) / std`, with `mean` and `std` in the order of `channels`. "L" is grey.
    """

    size: int | tuple[int, int] | None = None
    _: KW_ONLY
    crop: float | None = None
    scale: float = 1 / 255
    mean: float | Sequence[float] = 0.0
    std: float | Sequence[float] = 1.0
    channels: Literal["RGB", "BGR", "L"] = "RGB"
    layout: Literal["NCHW", "NHWC"] = "NCHW"
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] = "bilinear"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            one_of(name, getattr(self, name), choices)
        size = np.asarray(1 if self.size is None else self.size)
        if size.shape not in ((), (2,)) or size.dtype.kind not in "iu" or size.min() < 1:
            raise ValueError(f"size is a number of pixels, or (width, height), not {self.size!r}.")
        if self.crop is not None and (self.size is None or not 0 < self.crop <= 1):
            raise ValueError(f"crop needs a size, and is a fraction in (0, 1], not {self.crop!r}.")
        for name in ("mean", "std"):
            if np.shape(getattr(self, name)) not in ((), (len(self.channels),)):
                raise ValueError(f"{name} is one number, or one for each of the channels {self.channels!r}.")
        if not np.all(np.greater(self.std, 0)):
            raise ValueError(f"std must be above 0, not {self.std!r}.")

    def __call__(self, image: Any) -> np.ndarray:
        """Return float32 values without the axis of the batch."""
        return self._picture(image).values

    def _picture(self, image: Any) -> Picture:
        pixels = _pixels(image, _codecs.GREY if self.channels == "L" else _codecs.COLOR)
        original = pixels.shape[1], pixels.shape[0]
        width, height = original if self.size is None else np.broadcast_to(self.size, 2).tolist()
        window = self._window(original, (width, height))
        if (width, height) != original or window != (0, 0, *original):
            pillow = import_extra("PIL.Image", "image")
            method = pillow.Resampling[self.interpolation.upper()]
            pixels = np.atleast_3d(_as_pillow(pixels).resize((width, height), method, window))
        values = pixels[..., :: -1 if self.channels == "BGR" else 1] * np.float32(self.scale)
        values -= np.asarray(self.mean, np.float32)
        values /= np.asarray(self.std, np.float32)
        return Picture(
            values.transpose(2, 0, 1) if self.layout == "NCHW" else values, (width, height), window, original
        )

    def _window(self, original: tuple[int, int], size: tuple[int, int]) -> Box:
        """The part that scaling to whole pixels and then cropping would leave. Only that part needs to be scaled."""
        if self.crop is None:
            return 0, 0, *original
        factor = max(int(wanted / self.crop) / length for wanted, length in zip(size, original))
        spans = []
        for wanted, length in zip(size, original):
            scaled = max(wanted, int(length * factor + 1e-6))
            start = round((scaled - wanted) / 2)
            spans.append((start * length / scaled, (start + wanted) * length / scaled))
        (left, right), (top, bottom) = spans
        return left, top, right, bottom


IMAGENET = Preprocessing(224, crop=0.875, mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def _as_pillow(pixels: np.ndarray) -> Any:
    return import_extra("PIL.Image", "image").fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _pixels(image: Any, flag: int) -> np.ndarray:
    if isinstance(image, Buffer):
        return _codecs.decode(image, flag, upright=True)
    if isinstance(image, str | os.PathLike):
        return _codecs.decode(Path(image).read_bytes(), flag, image, upright=True)
    if isinstance(image, np.ndarray | NDArray):
        pixels = image.asnumpy() if isinstance(image, NDArray) else image
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
            raise ValueError(
                f"An image is uint8, of the shape (height, width) or (height, width, 1, 3 or 4), not {pixels.dtype} of "
                f"{pixels.shape}. `predict` takes values that are ready for the network."
            )
        if not pixels.size:
            raise ValueError(f"An image of the shape {pixels.shape} has no pixels.")
        image = _as_pillow(np.atleast_3d(pixels))
    elif not isinstance(image, import_extra("PIL.Image", "image").Image):
        raise TypeError(f"An image is an array, a Pillow image, a path or a file's bytes, not {type(image).__name__}.")
    if 0 in image.size:
        raise ValueError(f"An image of the size {image.size} has no pixels.")
    return _codecs.pixels_of(image, flag, upright=True)


def is_single(images: Any) -> bool:
    """Whether it is one image, and not a collection of them."""
    if isinstance(images, np.ndarray | NDArray):
        return images.ndim != 4
    return isinstance(images, str | Buffer) or not isinstance(images, Iterable)


def batches(images: Any, preprocessing: Preprocessing, size: int | None) -> Iterator[tuple[np.ndarray, list[Picture]]]:
    """Yield neighbours of one shape together, `size` at most, so that the others are not yet in memory."""
    pictures = map(preprocessing._picture, [images] if is_single(images) else images)
    for _, alike in itertools.groupby(pictures, lambda picture: picture.size):
        while batch := list(itertools.islice(alike, size)):
            yield np.stack([picture.values for picture in batch]), batch
