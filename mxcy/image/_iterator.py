"""Batches of images that pass through augmenters."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy import recordio
from mxcy._files import StrPath
from mxcy.base import MXNetError, as_dtype, one_of
from mxcy.image._augmenters import CreateAugmenter
from mxcy.image._functions import imdecode
from mxcy.io import DataBatch, DataDesc, DataIter
from mxcy.io._arrays import LAST_BATCH_HANDLES
from mxcy.io._batch import positive
from mxcy.io._image_records import labels_of, read_image_list, record_offsets
from mxcy.io._stream import share_of
from mxcy.ndarray import NDArray


class ImageIter(DataIter):
    """float32 batches of `data_shape`, (channels, height, width), and labels of `dtype`.

    Images come from the RecordIO file `path_imgrec`, or from files under `path_root`. The files are named by
    `path_imglist`, whose lines hold an id, labels and a path between tabs, or by `imglist`, whose items are labels and
    a path. Given with records, `path_imglist` supplies the labels, and with `path_imgidx` also chooses the records.

    Without `aug_list`, the other keywords go to `CreateAugmenter`. `last_batch_handle` is as for `NDArrayIter`.
    `shuffle` draws from Python's `random`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: StrPath | None = None,
        path_imglist: StrPath | None = None,
        path_root: StrPath | None = None,
        path_imgidx: StrPath | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Callable[[NDArray], NDArray]] | None = None,
        imglist: Sequence[Sequence[Any]] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        self.check_data_shape(data_shape)
        one_of("last_batch_handle", last_batch_handle, LAST_BATCH_HANDLES)
        if not (path_imgrec or path_imglist or imglist):
            raise ValueError("ImageIter needs path_imgrec, path_imglist or imglist.")
        self.data_shape, self.label_width, self.path_root = tuple(data_shape), label_width, path_root
        self.shuffle, self.last_batch_handle, self._dtype = shuffle, last_batch_handle, as_dtype(dtype)
        self.auglist = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        listed = {key: (item[:-1], item[-1]) for key, item in enumerate(imglist or (), 1)}
        self.imglist = read_image_list(path_imglist) if path_imglist else listed
        self.imgrec = recordio.MXRecordIO(path_imgrec, "r") if path_imgrec else None
        # Keys of `imglist`, or offsets in `imgrec`.
        places = record_offsets(self.imgrec, path_imgidx, self.imglist) if self.imgrec else list(self.imglist)
        self.seq = places[share_of(len(places), part_index, num_parts)]
        self.num_image = len(self.seq)
        label_shape = (batch_size, label_width) if positive("label_width", label_width) > 1 else (batch_size,)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, label_shape, self._dtype.type)]
        self.hard_reset()

    def reset(self) -> None:
        """Start the next epoch."""
        if self.shuffle:
            random.shuffle(self.seq)
        self.cur = 0

    def hard_reset(self) -> None:
        """Start the next epoch, without the images that would roll over."""
        self._carried: list[tuple[Any, Any]] = []
        self.reset()

    def next_sample(self) -> tuple[Any, bytes]:
        """Return the next label and the bytes of its image, or raise StopIteration."""
        if self.cur >= len(self.seq):
            raise StopIteration
        self.cur += 1
        return self._sample(self.seq[self.cur - 1])

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration."""
        fresh: Iterator[Any] = iter(self.next_sample, None)
        samples = self._carried + list(itertools.islice(fresh, self.batch_size - len(self._carried)))
        pad = self.batch_size - len(samples)
        self._carried = samples if pad and self.last_batch_handle == "roll_over" else []
        if not samples or (pad and self.last_batch_handle != "pad"):
            raise StopIteration
        samples += map(self._sample, itertools.islice(itertools.cycle(self.seq), pad))
        images, labels = zip(*itertools.starmap(self._prepared, samples))
        data, label = nd.array(nd.stack(*images), dtype=np.float32), nd.array(np.stack(labels), dtype=self._dtype)
        return DataBatch([data], [label], pad)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Raise for a shape that batches cannot have."""
        if len(data_shape) != 3 or data_shape[0] not in (1, 3):
            raise ValueError(f"data_shape is (1 or 3, height, width), not {data_shape}.")

    def check_valid_image(self, data: NDArray) -> None:
        """Raise for a decoded image that cannot be used."""
        if not data.size:
            raise MXNetError("The image has no pixels.")

    def imdecode(self, s: bytes) -> NDArray:
        """Return the image in a file's bytes."""
        try:
            return imdecode(s, int(self.data_shape[0] == 3))
        except MXNetError as error:
            batch = self.seq[max(0, self.cur - self.batch_size) : self.cur]
            place = next((place for place in batch + self.seq if self._sample(place)[1] == s), None)
            if place is not None:
                error.args = (
                    f"{f'{self.imgrec.uri}, byte {place}' if self.imgrec else self.imglist[place][1]}: {error}",
                )
            raise

    def read_image(self, fname: StrPath) -> bytes:
        """Return the bytes of a file under `path_root`."""
        return Path(self.path_root or "", fname).read_bytes()

    def augmentation_transform(self, data: NDArray) -> NDArray:
        """Apply the augmenters."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """Put the channels first."""
        return nd.transpose(datum, (2, 0, 1))

    def _sample(self, place: int) -> tuple[Any, bytes]:
        if self.imgrec is None:
            label, name = self.imglist[place]
            return label, self.read_image(name)
        header, encoded = recordio.unpack(self.imgrec._existing_record(place))
        return self.imglist[header.id][0] if self.imglist else header.label, encoded

    def _augmented(self, image: NDArray, label: Any) -> tuple[NDArray, np.ndarray]:
        return self.augmentation_transform(image), labels_of(label, self.label_width, self._dtype)

    def _prepared(self, label: Any, encoded: bytes) -> tuple[NDArray, np.ndarray]:
        image = self.imdecode(encoded)
        self.check_valid_image(image)
        image, label = self._augmented(image, label)
        image = self.postprocess_data(image)
        if image.shape != self.data_shape:
            raise MXNetError(f"The augmenters gave an image of {image.shape}, and data_shape is {self.data_shape}.")
        return image, label
