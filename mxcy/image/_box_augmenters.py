"""Changes of an image together with its objects, for `ImageDetIter`. They draw from Python's `random`.

A label is a NumPy array with a row for each object: its class, and its left, top, right and bottom as shares of the
image, and then anything else.
"""

import json
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy.base import as_list
from mxcy.image._augmenters import Augmenter, CreateAugmenter, ForceResizeAug, ResizeAug
from mxcy.image._functions import copyMakeBorder, fixed_crop
from mxcy.ndarray import NDArray

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
]

Labelled = tuple[NDArray, np.ndarray]
# The least and the most, or one number for both.
Range = Any


class DetAugmenter:
    """The base class of these augmenters, which define `__call__(src, label)` and return both."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def dumps(self) -> Any:
        """Return the class's name and the settings as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        raise TypeError(f"{type(self).__name__} must define __call__.")


class DetBorrowAug(DetAugmenter):
    """Applies an `Augmenter` that leaves the boxes right, such as one of colours or a resize."""

    def __init__(self, augmenter: Augmenter) -> None:
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> Any:
        """Return the class's name, and the `dumps` of the augmenter."""
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of `aug_list` at random, or with the probability `skip_prob` none."""

    def __init__(self, aug_list: Any, skip_prob: float = 0) -> None:
        super().__init__()
        self.aug_list, self.skip_prob = as_list(aug_list), skip_prob

    def dumps(self) -> Any:
        """Return the class's name, and the `dumps` of each part."""
        return [type(self).__name__.lower(), [each.dumps() for each in self.aug_list]]

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        if not self.aug_list or random.random() < self.skip_prob:
            return src, label
        return random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirrors left and right, with the probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        if random.random() >= self.p:
            return src, label
        mirrored = label.copy()
        mirrored[:, [1, 3]] = 1 - label[:, [3, 1]]
        return nd.flip(src, axis=1), mirrored


class _Reframing(DetAugmenter):
    def __init__(self, aspect_ratio_range: Range, area_range: Range, max_attempts: int, **kwargs: Any) -> None:
        super().__init__(
            aspect_ratio_range=aspect_ratio_range, area_range=area_range, max_attempts=max_attempts, **kwargs
        )
        self.aspect_ratio_range, self.area_range = (np.broadcast_to(x, 2) for x in (aspect_ratio_range, area_range))
        self.max_attempts = max_attempts
        if not all(0 <= least <= most and most > 0 for least, most in (self.aspect_ratio_range, self.area_range)):
            raise ValueError(f"A range goes upwards from 0 or more, unlike {aspect_ratio_range} or {area_range}.")

    def _frames(self, src: NDArray, inside: bool) -> Iterator[tuple[int, int, int, int]]:
        """Yield the (x, y, width, height) of random frames that lie inside the image, or around it."""
        height, width = src.shape[:2]
        for _ in range(self.max_attempts):
            aspect = random.uniform(*self.aspect_ratio_range)
            # The areas, over the image's, of the frames of this aspect that have its width or its height.
            touching, (least, most) = (width / height / aspect, aspect * height / width), self.area_range
            least, most = (least, min(most, *touching)) if inside else (max(least, *touching), most)
            area = random.uniform(least, most) * width * height
            across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if least <= most and across and down:
                x, y = (random.randint(*sorted((0, spare))) for spare in (width - across, height - down))
                yield x, y, across, down


def _in_frame(label: np.ndarray, src: NDArray, frame: Sequence[int]) -> np.ndarray:
    """Return the label with its boxes as shares of the frame."""
    moved = label.copy()
    moved[:, 1:5] = (label[:, 1:5] * np.tile(src.shape[1::-1], 2) - np.tile(frame[:2], 2)) / np.tile(frame[2:], 2)
    return moved


def _areas(label: np.ndarray) -> np.ndarray:
    return (label[:, 3:5] - label[:, 1:3]).clip(0).prod(1)


class DetRandomCropAug(_Reframing):
    """Cuts out a share of the image within `area_range`, whose width over height is within `aspect_ratio_range`.

    It must hold some object, and more than `min_object_covered` of each that it touches. An object of which
    `min_eject_coverage` or less is left is dropped. After `max_attempts` failures the image stays whole.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Range = (0.75, 1.33),
        area_range: Range = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        shares = {"min_object_covered": min_object_covered, "min_eject_coverage": min_eject_coverage}
        super().__init__(aspect_ratio_range, area_range, max_attempts, **shares)
        self.min_object_covered, self.min_eject_coverage = min_object_covered, min_eject_coverage

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        for frame in self._frames(src, inside=True):
            moved = _in_frame(label, src, frame)
            whole = _areas(moved)
            moved[:, 1:5] = moved[:, 1:5].clip(0, 1)
            covered = np.divide(_areas(moved), whole, out=np.zeros_like(whole), where=whole > 0)
            stays = covered > self.min_eject_coverage
            if stays.any() and (covered[covered > 0] > self.min_object_covered).all():
                return fixed_crop(src, *frame), moved[stays]
        return src, label


class DetRandomPadAug(_Reframing):
    """Puts the image somewhere on a canvas of the colour `pad_val`.

    The canvas's area over the image's is within `area_range`, and its width over height within `aspect_ratio_range`.
    After `max_attempts` failures the image stays as it is.
    """

    def __init__(
        self,
        aspect_ratio_range: Range = (0.75, 1.33),
        area_range: Range = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: Any = (128, 128, 128),
    ) -> None:
        super().__init__(aspect_ratio_range, area_range, max_attempts, pad_val=pad_val)
        self.pad_val = pad_val

    def __call__(self, src: NDArray, label: np.ndarray) -> Labelled:
        if (frame := next(self._frames(src, inside=False), None)) is None:
            return src, label
        (x, y, across, down), (height, width) = frame, src.shape[:2]
        colour = np.broadcast_to(self.pad_val, 3).tolist()
        padded = copyMakeBorder(src, -y, y + down - height, -x, x + across - width, values=colour)
        return padded, _in_frame(label, src, frame)


def CreateMultiRandCropAugmenter(
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Range = (0.75, 1.33),
    area_range: Range = (0.05, 1.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """Return a random choice among `DetRandomCropAug`s. An argument that is a list has a value for each of them."""
    settings = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    lists = [each if isinstance(each, list) else [each] for each in settings]
    count = max(map(len, lists))
    if any(len(each) not in (1, count) for each in lists):
        raise ValueError(f"The lists must be equally long, and have the lengths {list(map(len, lists))}.")
    crops = [DetRandomCropAug(*(each[at % len(each)] for each in lists)) for at in range(count)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = 2,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Range = (0.75, 1.33),
    area_range: Range = (0.05, 3.0),
    min_eject_coverage: Any = 0.3,
    max_attempts: Any = 50,
    pad_val: Any = (127, 127, 127),
) -> list[DetAugmenter]:
    """Return the usual augmenters for float32 images of `data_shape`, to which each is stretched.

    `rand_crop` and `rand_pad` are probabilities. Crops take the part of `area_range` below 1, and padding the part
    above. The other arguments are those of `CreateAugmenter` and `CreateMultiRandCropAugmenter`.
    """
    steps: list[DetAugmenter] = [DetBorrowAug(ResizeAug(resize, inter_method))] if resize > 0 else []
    if rand_crop > 0:
        settings = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
        steps.append(CreateMultiRandCropAugmenter(*settings, skip_prob=1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        aspects = float(np.min(aspect_ratio_range)), float(np.max(aspect_ratio_range))
        pad = DetRandomPadAug(aspects, (1, max(1.0, float(np.max(area_range)))), int(np.max(max_attempts)), pad_val)
        steps.append(DetRandomSelectAug(pad, 1 - rand_pad))
    colours = mean, std, brightness, contrast, saturation, hue, pca_noise, rand_gray
    _, *after_the_crop = CreateAugmenter(data_shape, 0, False, False, False, *colours)
    stretch = ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    return steps + [DetBorrowAug(each) for each in (stretch, *after_the_crop)]
