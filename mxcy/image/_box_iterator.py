"""Batches of images with the objects in them."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from mxcy._files import StrPath
from mxcy.base import MXNetError, import_extra
from mxcy.image._augmenters import _IMAGENET_MEAN, _IMAGENET_STD, ForceResizeAug
from mxcy.image._box_augmenters import CreateDetAugmenter, Labelled
from mxcy.image._iterator import ImageIter
from mxcy.io import DataDesc
from mxcy.ndarray import NDArray


def _objects(label: Any) -> np.ndarray:
    """Return a row for each object whose box is not empty."""
    values = np.ravel(label).astype(np.float32)
    header, width = map(int, values[:2]) if len(values) >= 2 else (0, 0)
    if not 2 <= header <= len(values) or width < 5 or (len(values) - header) % width:
        raise MXNetError(
            "A label is the lengths of its header (2 or more) and of each object (5 or more), the rest of the header, "
            f"and the objects. This one has {len(values)} numbers, and starts with {values[:2].tolist()}."
        )
    rows = values[header:].reshape(-1, width)
    return rows[(rows[:, 3:5] > rows[:, 1:3]).all(1)]


class ImageDetIter(ImageIter):
    """An `ImageIter` whose labels have the axes (images, objects, values), filled up with rows of -1.

    A stored label starts with the length of its header and that of each object. An object is its class, and its left,
    top, right and bottom as shares of the image, and then anything else. Without `aug_list`, the other keywords go to
    `CreateDetAugmenter`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: StrPath | None = None,
        path_imglist: StrPath | None = None,
        path_root: StrPath | None = None,
        path_imgidx: StrPath | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Any] | None = None,
        imglist: Sequence[Sequence[Any]] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        sources = path_imgrec, path_imglist, path_root, path_imgidx, shuffle, part_index, num_parts
        augmenters: Any = CreateDetAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        super().__init__(
            batch_size, data_shape, 1, *sources, augmenters, imglist, data_name, label_name, "f4", last_batch_handle
        )
        labels = (self._sample(place)[0] if self.imgrec else self.imglist[place][0] for place in self.seq)
        shapes = {_objects(label).shape for label in labels} or {(0, 5)}
        if len(widths := {width for _, width in shapes}) > 1:
            raise MXNetError(f"All objects must have one length, and these have {sorted(widths)}.")
        self.label_shape: tuple[int, ...] = max(shapes)
        self.reshape(label_shape=self.label_shape)

    def reshape(self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None) -> None:
        """Change the shape of one image, or that of one label, which can only gain rows."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            # The step that gave the images their old size gives the new one.
            for step in (getattr(each, "augmenter", None) for each in self.auglist):
                if isinstance(step, ForceResizeAug) and tuple(step.size) == self.data_shape[:0:-1]:
                    step.size = data_shape[2], data_shape[1]
            self.data_shape = tuple(data_shape)
            self.provide_data = [DataDesc(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape = tuple(label_shape)
            self.provide_label = [DataDesc(self.provide_label[0][0], (self.batch_size, *label_shape))]

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        """Raise for a shape that does not hold every label."""
        if len(label_shape) != 2 or label_shape[0] < self.label_shape[0] or label_shape[1] != self.label_shape[1]:
            raise ValueError(f"Labels of the shape {self.label_shape} can gain rows, and not become {label_shape}.")

    def sync_label_shape(self, it: Self, verbose: bool = False) -> Self:
        """Give this iterator and `it` the larger of their labels' shapes, and return `it`. `verbose` logs the shape."""
        shape = max(self.label_shape[0], it.label_shape[0]), self.label_shape[1]
        for each in (it, self):
            each.reshape(label_shape=shape)
        if verbose:
            logging.info("The labels now have the shape %s.", shape)
        return it

    def augmentation_transform(self, data: NDArray, label: np.ndarray) -> Labelled:  # type: ignore[override]
        """Apply the augmenters."""
        augmenter: Any
        for augmenter in self.auglist:
            data, label = augmenter(data, label)
        return data, label

    def _augmented(self, image: NDArray, label: Any) -> Labelled:
        image, objects = self.augmentation_transform(image, _objects(label))
        filled = np.full(self.label_shape, -1, np.float32)
        filled[: len(objects)] = objects
        return image, filled

    def draw_next(
        self,
        color: Sequence[int] | None = None,
        thickness: int = 2,
        mean: Any = None,
        std: Any = None,
        clip: bool = True,
        *,
        id2labels: Mapping[int, str] | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield the epoch's remaining images as BGR uint8 pixels, augmented and with their boxes drawn in.

        `mean` and `std` undo a normalization, after which `clip` limits the values to 255. `color` is by default
        random, and `id2labels` names the classes.
        """
        pictures, drawing = (import_extra(f"PIL.{name}", "image") for name in ("Image", "ImageDraw"))
        mean, std = _IMAGENET_MEAN if mean is True else mean, _IMAGENET_STD if std is True else std
        for label, encoded in iter(self.next_sample, None):
            image, objects = self.augmentation_transform(self.imdecode(encoded), _objects(label))
            values = image.asnumpy() * np.asarray(1 if std is None else std) + np.asarray(0 if mean is None else mean)
            values = np.broadcast_to(values.clip(0, 255) if clip else values, (*values.shape[:2], 3))
            picture = pictures.fromarray(values[..., ::-1].astype(np.uint8))
            pen = drawing.Draw(picture)
            for row in objects:
                box, ink = (row[1:5] * np.tile(picture.size, 2)).tolist(), color or random.choices(range(256), k=3)
                pen.rectangle(box, outline=tuple(ink), width=thickness)
                pen.text((box[0] + thickness, box[1] + thickness), (id2labels or {}).get(int(row[0]), ""), tuple(ink))
            yield np.array(picture)
