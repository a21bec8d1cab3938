"""Batches of images from RecordIO files."""

import functools
import math
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from mxcy import _codecs, recordio
from mxcy import ndarray as nd
from mxcy._core.dispatch import draw_seed
from mxcy._files import StrPath
from mxcy.base import MXNetError, as_dtype, changed_by_cast
from mxcy.dense.kernels.pixels import rounded
from mxcy.io._batch import DataDesc, positive
from mxcy.io._stream import Chunk, ChunkIter, row_shape, share_of


class ImageRecordIter(ChunkIter):
    """Batches of `data_shape`, (channels, height, width), from a RecordIO file of images, decoded in threads.

    Each image is distorted as the other keywords say (see docs/data.md), cut to size, mirrored, and becomes
    `(pixels - mean) / std * scale`. The mean is by channel, or the array in the file `mean_img`, which is computed if
    it does not exist. A batch's `index` holds the records' ids. `path_imglist` replaces their labels.

    `shuffle` mixes all records anew for each epoch. The order follows `seed` or `shuffle_chunk_seed`, the distortions
    `seed_aug`, and both otherwise `mx.random.seed`, with any number of `preprocess_threads`. `shuffle_chunk_size`,
    `verbose`, `prefetch_buffer`, `ctx` and `device_id` change no result.
    """

    def __init__(
        self,
        path_imgrec: StrPath,
        data_shape: Sequence[int],
        *,
        batch_size: int,
        path_imgidx: StrPath | None = None,
        path_imglist: StrPath | None = None,
        label_width: int = 1,
        round_batch: bool = True,
        num_parts: int = 1,
        part_index: int = 0,
        shuffle: bool = False,
        seed: int | None = None,
        shuffle_chunk_seed: int | None = None,
        seed_aug: int | None = None,
        mirror: bool = False,
        rand_mirror: bool = False,
        mean_img: StrPath | None = None,
        mean_r: float = 0,
        mean_g: float = 0,
        mean_b: float = 0,
        mean_a: float = 0,
        std_r: float = 1,
        std_g: float = 1,
        std_b: float = 1,
        std_a: float = 1,
        scale: float = 1,
        max_random_contrast: float = 0,
        max_random_illumination: float = 0,
        dtype: DTypeLike | None = None,
        preprocess_threads: int = 4,
        data_name: str = "data",
        label_name: str = "softmax_label",
        shuffle_chunk_size: int = 0,
        verbose: bool = True,
        prefetch_buffer: int | None = None,
        ctx: str | None = None,
        device_id: int = 0,
        **distortion: Any,
    ) -> None:
        from mxcy.io._distortion import Distortion

        super().__init__(batch_size, round_batch)
        self._shape, self._dtype = row_shape("data_shape", data_shape), as_dtype(dtype)
        if len(self._shape) != 3 or self._shape[0] not in (1, 3, 4):
            raise ValueError(f"data_shape is (1, 3 or 4, height, width), not {data_shape}.")
        self._distortion, self._shuffle = Distortion(**distortion), shuffle
        self._threads = positive("preprocess_threads", preprocess_threads)
        self._label_width = positive("label_width", label_width)
        self._listed = read_image_list(path_imglist) if path_imglist else {}
        self._records = recordio.MXRecordIO(path_imgrec, "r")
        offsets = np.array(record_offsets(self._records, path_imgidx), np.int64)
        self._offsets = offsets[share_of(len(offsets), part_index, num_parts)]
        seed = shuffle_chunk_seed if seed is None else seed
        seed = draw_seed(self._context) if seed is None else seed
        self._order_rng = np.random.default_rng(seed)
        self._image_rng = np.random.default_rng([seed, 1] if seed_aug is None else seed_aug)
        self._mirror_chance = 1 if mirror else 0.5 if rand_mirror else 0
        self._jitter = max_random_contrast, max_random_illumination
        channels = np.s_[: self._shape[0], None, None]
        self._factor = scale / np.array([std_r, std_g, std_b, std_a], np.float32)[channels]
        self._mean = np.array([mean_r, mean_g, mean_b, mean_a], np.float32)[channels]
        if mean_img:
            self._mean = self._mean_image(mean_img, offsets)
        label_shape = (self.batch_size, label_width) if label_width > 1 else (self.batch_size,)
        self.provide_data = [DataDesc(data_name, (self.batch_size, *self._shape), self._dtype.type)]
        self.provide_label = [DataDesc(label_name, label_shape)]

    def _chunks(self) -> Iterator[Chunk]:
        order = self._order_rng.permutation(self._offsets) if self._shuffle else self._offsets
        return self._decoded(order, self._image_rng.spawn(1)[0], normalize=True)

    def _decoded(self, offsets: np.ndarray, rng: np.random.Generator, normalize: bool) -> Iterator[Chunk]:
        from concurrent.futures import ThreadPoolExecutor

        for at in range(0, len(offsets), self.batch_size):
            some = offsets[at : at + self.batch_size].tolist()
            data = np.empty((len(some), *self._shape), self._dtype if normalize else np.uint8)
            # Threads that last for one batch are never missed after a fork.
            with ThreadPoolExecutor(self._threads) as pool:
                work = functools.partial(self._load, normalize=normalize)
                labels, ids = zip(*pool.map(work, some, data, rng.spawn(len(some))))
            yield data, np.stack(labels), np.array(ids, np.uint64)

    def _load(self, offset: int, out: np.ndarray, rng: np.random.Generator, normalize: bool) -> tuple[Any, int]:
        record = self._records._existing_record(offset)
        try:
            header, encoded = recordio.unpack(record)
            if self._listed and header.id not in self._listed:
                raise ValueError(f"path_imglist has no line for the id {header.id}")
            label = self._listed[header.id][0] if self._listed else header.label
            image = _codecs.decode(encoded, {1: _codecs.GREY, 3: _codecs.COLOR, 4: _codecs.UNCHANGED}[len(out)])
            if image.shape[2] != len(out):
                raise ValueError("the image has no fourth channel")
            values = self._distortion.apply(image, self._shape[1:], rng).transpose(2, 0, 1)
            if normalize:
                contrast, illumination = (rng.uniform(-1, 1, 2) * self._jitter).tolist()
                values = rounded(((values - self._mean) * (1 + contrast) + illumination) * self._factor, out.dtype)
                values = values[..., ::-1] if rng.random() < self._mirror_chance else values
            out[:] = values
            return labels_of(label, self._label_width, np.dtype(np.float32)), header.id
        except (MXNetError, ValueError) as error:
            raise MXNetError(f"{self._records.uri}, the record at byte {offset}: {error}") from None

    def _mean_image(self, path: StrPath, offsets: np.ndarray) -> np.ndarray:
        if not os.path.exists(path) and len(offsets):
            chunks = self._decoded(offsets, np.random.default_rng(0), normalize=False)
            total = sum(data.sum(0, np.float64) for data, _, _ in chunks)
            nd.save(path, {"mean_img": nd.array(total / len(offsets))})
        saved = nd.load(path)
        arrays = list(saved.values()) if isinstance(saved, dict) else saved
        if [array.shape for array in arrays] != [self._shape]:
            raise MXNetError(f"{path} does not hold one mean image of the shape {self._shape}.")
        return arrays[0].asnumpy()


def record_offsets(records: recordio.MXRecordIO, index: StrPath | None, keys: Collection[int] = ()) -> list[int]:
    """Return where the records start: from an index, and then those of `keys` if there are any, or else by a scan."""
    if not index:
        return list(records._offsets())
    with recordio.MXIndexedRecordIO(index, records.uri, "r") as indexed:
        if absent := [key for key in keys if key not in indexed.idx]:
            raise MXNetError(f"{index} has no record {absent[0]}.")
        return [indexed.idx[key] for key in keys or indexed.keys]


def read_image_list(path: StrPath) -> dict[int, tuple[Any, str]]:
    """Return the labels and the path for each id of a `.lst` file."""
    entries = {}
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    key, first, *labels, name = line.strip().split("\t")
                    values = [float(label) for label in (first, *labels)]
                    if int(key) in entries or not all(map(math.isfinite, values)):
                        raise ValueError
                    entries[int(key)] = values, name.strip()
            except ValueError:
                message = f"{line.strip()[:60]!r} is not a new id, labels and a path, with tabs between them"
                raise MXNetError(f"{path}, line {number}: {message}.") from None
    return entries


def labels_of(given: Any, width: int, dtype: np.dtype) -> np.ndarray:
    """Return one image's labels, without an axis if there is one. Whole numbers stay exact."""
    values = np.ravel(given)
    if len(values) != width:
        raise MXNetError(f"An image has {len(values)} labels, and label_width is {width}.")
    if (lost := changed_by_cast(values, dtype) & ((values % 1 == 0) | (dtype.kind != "f"))).any():
        raise MXNetError(f"{dtype} cannot hold the label {values[lost][0]}.")
    labels = values.astype(dtype)
    return labels if width > 1 else labels[0]
