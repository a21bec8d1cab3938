"""Batches from files in MNIST's format, IDX."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator

import numpy as np

from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.io._batch import DataDesc
from mxcy.io._blocks import is_compressed
from mxcy.io._stream import Chunk, ChunkIter, share_of


class MNISTIter(ChunkIter):
    """Batches of images, divided by 256, and their labels. The files may end in `.gz`.

    An image has the shape (1, height, width), or with `flat` one axis. `shuffle` draws one order from `seed`, which
    all epochs keep. As in MXNet, rows that do not fill a batch are left out; `round_batch` pads them instead.
    Nothing is printed, with or without `silent`, and `prefetch_buffer` and `ctx` change no result.
    """

    def __init__(
        self,
        image: StrPath = "./train-images-idx3-ubyte",
        label: StrPath = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        silent: bool = False,
        num_parts: int = 1,
        part_index: int = 0,
        *,
        round_batch: bool = False,
        input_shape: tuple[int, ...] | None = None,
        data_shape: tuple[int, ...] | None = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int | None = None,
        ctx: str | None = None,
    ) -> None:
        super().__init__(batch_size, round_batch)
        images, self._labels = read_mnist(image, label)
        shape = (math.prod(images.shape[1:]),) if flat else (1, *images.shape[1:])
        # MXNet's examples pass these, though it is `flat` that decides.
        if (stated := input_shape or data_shape) and math.prod(stated) != math.prod(shape):
            raise ValueError(f"The images of {image} have the shape {shape}, not {stated}.")
        self._images = images.reshape(len(images), *shape)
        self._order = np.arange(len(images), dtype=np.uint64)[share_of(len(images), part_index, num_parts)]
        if shuffle:
            np.random.default_rng(seed).shuffle(self._order)
        if not round_batch:
            self._order = self._order[: len(self._order) // batch_size * batch_size]
        self.provide_data = [DataDesc(data_name, (self.batch_size, *shape))]
        self.provide_label = [DataDesc(label_name, (self.batch_size,))]

    def _chunks(self) -> Iterator[Chunk]:
        for at in range(0, len(self._order), self.batch_size):
            rows = self._order[at : at + self.batch_size].copy()
            yield self._images[rows] * np.float32(1 / 256), self._labels[rows].astype(np.float32), rows


def read_mnist(image_path: StrPath, label_path: StrPath) -> tuple[np.ndarray, np.ndarray]:
    """Return uint8 images of the shape (count, height, width), and their labels."""
    images, labels = _read_idx(os.fspath(image_path), 3), _read_idx(os.fspath(label_path), 1)
    if len(images) != len(labels):
        raise MXNetError(f"{image_path} has {len(images)} images, and {label_path} has {len(labels)} labels.")
    return images, labels


def _read_idx(path: str, ndim: int) -> np.ndarray:
    try:
        with gzip.open(path) if is_compressed(path) else open(path, "rb") as file:
            header = file.read(4 + 4 * ndim)
            if header[:4] != bytes([0, 0, 8, ndim]) or len(header) < 4 + 4 * ndim:
                raise MXNetError(f"{path} is not an IDX file of bytes with {ndim} axes.")
            shape = np.frombuffer(header[4:], ">u4").tolist()
            # Memory follows what the file holds, not what it claims.
            size, values = math.prod(shape), bytearray()
            while len(values) <= size and (block := file.read(1 << 20)):
                values += block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MXNetError(f"{path}: the compressed data is damaged ({error}).") from None
    if len(values) != size:
        raise MXNetError(f"{path} holds {'more' if len(values) > size else 'less'} than its shape, {tuple(shape)}.")
    return np.frombuffer(values, np.uint8).reshape(shape)
