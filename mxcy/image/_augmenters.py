"""Changes of an image as objects, for `ImageIter`. None writes to its input."""

import json
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import host_values
from mxcy.dense.kernels import pixels
from mxcy.image import _functions as functions
from mxcy.image._functions import Size
from mxcy.ndarray import NDArray

__all__ = [
    "Augmenter",
    "BrightnessJitterAug",
    "CastAug",
    "CenterCropAug",
    "ColorJitterAug",
    "ColorNormalizeAug",
    "ContrastJitterAug",
    "CreateAugmenter",
    "ForceResizeAug",
    "HorizontalFlipAug",
    "HueJitterAug",
    "LightingAug",
    "RandomCropAug",
    "RandomGrayAug",
    "RandomOrderAug",
    "RandomSizedCropAug",
    "ResizeAug",
    "SaturationJitterAug",
    "SequentialAug",
]

_IMAGENET_MEAN, _IMAGENET_STD = (123.68, 116.28, 103.53), (58.395, 57.12, 57.375)
_TO_YIQ = np.array([pixels.LUMA, [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
_FROM_YIQ = np.array([[1, 0.956, 0.621], [1, -0.272, -0.647], [1, -1.107, 1.705]])
_TO_GREY = np.array([[0.21, 0.72, 0.07]] * 3)


class Augmenter:
    """The base class of augmenters, which define `__call__`. The keywords are the settings that `dumps` reports."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> Any:
        """Return the class's name and the settings as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=lambda array: _values(array).tolist())

    def __call__(self, src: NDArray) -> NDArray:
        raise TypeError(f"{type(self).__name__} must define __call__.")


def _values(array: Any) -> np.ndarray:
    return array.asnumpy() if isinstance(array, NDArray) else np.asarray(array)


def _changed(src: NDArray, change: Callable[[np.ndarray, Any], np.ndarray], amount: Any) -> NDArray:
    values = pixels.real(host_values(src, "image.Augmenter"))
    return nd.array(change(values, amount), src.context, values.dtype)


class SequentialAug(Augmenter):
    """The augmenters `ts`, one after the other."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> Any:
        """Return the class's name, and the `dumps` of each part."""
        return [type(self).__name__.lower(), [each.dumps() for each in self.ts]]

    def __call__(self, src: NDArray) -> NDArray:
        for each in self.ts:
            src = each(src)
        return src


class RandomOrderAug(SequentialAug):
    """The augmenters `ts`, in a new order each time."""

    def __call__(self, src: NDArray) -> NDArray:
        random.shuffle(self.ts)
        return SequentialAug(self.ts)(src)


class _Sizing(Augmenter):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)
        self.size, self.interp = size, interp


class ResizeAug(_Sizing):
    """Scales the shorter edge to `size`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sizing):
    """Scales to `size`, whatever the proportions."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.imresize(src, self.size[0], self.size[1], self.interp)


class CenterCropAug(_Sizing):
    """Applies `center_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.center_crop(src, self.size, self.interp)[0]


class RandomCropAug(_Sizing):
    """Applies `random_crop`."""

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Applies `random_size_crop`."""

    def __init__(
        self, size: Size, area: Any, ratio: Sequence[float], interp: int = 2, *, min_area: float | None = None
    ) -> None:
        self.size, self.area, self.ratio, self.interp = size, area if min_area is None else min_area, ratio, interp
        super().__init__(**vars(self))

    def __call__(self, src: NDArray) -> NDArray:
        return functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class BrightnessJitterAug(Augmenter):
    """Multiplies by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)
        self.brightness = brightness

    def __call__(self, src: NDArray) -> NDArray:
        return _changed(src, pixels.with_brightness, 1 + random.uniform(-self.brightness, self.brightness))


class ContrastJitterAug(Augmenter):
    """Multiplies the distances from the mean grey by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)
        self.contrast = contrast

    def __call__(self, src: NDArray) -> NDArray:
        return _changed(src, pixels.with_contrast, 1 + random.uniform(-self.contrast, self.contrast))


class SaturationJitterAug(Augmenter):
    """Multiplies the distances from each pixel's grey by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)
        self.saturation = saturation

    def __call__(self, src: NDArray) -> NDArray:
        return _changed(src, pixels.with_saturation, 1 + random.uniform(-self.saturation, self.saturation))


class HueJitterAug(Augmenter):
    """Turns the colours in YIQ space, by up to `hue` half turns."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)
        self.hue = hue

    def __call__(self, src: NDArray) -> NDArray:
        turn = np.eye(3)
        turn[1:, 1:] = pixels.rotation(180 * random.uniform(-self.hue, self.hue))
        return _changed(src, np.matmul, (_FROM_YIQ @ turn @ _TO_YIQ).T)


class ColorJitterAug(RandomOrderAug):
    """Jitters brightness, contrast and saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        super().__init__(
            [kind(amount) for kind, amount in zip(kinds, (brightness, contrast, saturation)) if amount > 0]
        )


class LightingAug(Augmenter):
    """Adds the columns of `eigvec`, each times its `eigval` and a normal number of the deviation `alphastd`."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        self.alphastd, self.eigval, self.eigvec = alphastd, _values(eigval), _values(eigvec)
        super().__init__(**vars(self))

    def __call__(self, src: NDArray) -> NDArray:
        return _changed(src, np.add, self.eigvec @ (self.eigval * np.random.normal(0, self.alphastd, 3)))


class ColorNormalizeAug(Augmenter):
    """Applies `color_normalize`."""

    def __init__(self, mean: Any, std: Any) -> None:
        self.mean, self.std = (None if each is None else nd.array(each) for each in (mean, std))
        super().__init__(**vars(self))

    def __call__(self, src: NDArray) -> NDArray:
        return functions.color_normalize(src, self.mean, self.std)


class _Sometimes(Augmenter):
    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p


class RandomGrayAug(_Sometimes):
    """Makes all three channels grey, with the probability `p`."""

    def __call__(self, src: NDArray) -> NDArray:
        return _changed(src, np.matmul, _TO_GREY.T) if random.random() < self.p else src


class HorizontalFlipAug(_Sometimes):
    """Mirrors, with the probability `p`."""

    def __call__(self, src: NDArray) -> NDArray:
        return nd.image.flip_left_right(src) if random.random() < self.p else src


class CastAug(Augmenter):
    """Converts to the data type `typ`."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=np.dtype(typ).name)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """Return the usual augmenters for float32 images of `data_shape`, (channels, height, width).

    `resize` scales the shorter edge before the crop. True as `mean` or `std` stands for ImageNet's.
    """
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    mean, std = _IMAGENET_MEAN if mean is True else mean, _IMAGENET_STD if std is True else std
    steps = [
        (resize > 0, ResizeAug(resize, inter_method)),
        (True, RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method) if rand_resize else crop),
        (rand_mirror, HorizontalFlipAug(0.5)),
        (True, CastAug()),
        (brightness or contrast or saturation, ColorJitterAug(brightness, contrast, saturation)),
        (hue, HueJitterAug(hue)),
        (pca_noise > 0, LightingAug(pca_noise, pixels.EIGENVALUES, pixels.EIGENVECTORS)),
        (rand_gray > 0, RandomGrayAug(rand_gray)),
        (mean is not None or std is not None, ColorNormalizeAug(mean, std)),
    ]
    return [step for wanted, step in steps if wanted]
