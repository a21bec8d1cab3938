"""Data for tests and examples. MNIST is kept in the folder `data`, and downloaded if it is not there."""

import bz2
import gzip
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from mxcy import _download
from mxcy._files import StrPath, atomic_write
from mxcy.gluon.data._public import local_file
from mxcy.io import DataBatch, DataIter, MNISTIter
from mxcy.io._mnist import read_mnist

__all__ = [
    "DummyIter",
    "download",
    "get_bz2_data",
    "get_mnist",
    "get_mnist_iterator",
    "get_mnist_ubyte",
    "get_zip_data",
]


class DummyIter(DataIter):
    """Yields the first batch of `real_iter` for ever, so that a benchmark does not wait for data."""

    def __init__(self, real_iter: Any) -> None:
        super().__init__(real_iter.batch_size)
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        self.provide_data, self.provide_label = real_iter.provide_data, real_iter.provide_label

    def next(self) -> DataBatch:
        """Return the one batch."""
        return self.the_batch


def download(
    url: str, fname: StrPath | None = None, dirname: StrPath | None = None, overwrite: bool = False, retries: int = 5
) -> str:
    """`gluon.utils.download`, to the file `fname` in the folder `dirname`."""
    return _download.download(url, os.path.join(dirname or "", fname or ""), overwrite, retries=retries)


def get_zip_data(data_dir: StrPath, url: str, data_origin_name: str) -> None:
    """Download an archive as `data_origin_name` and unpack it into `data_dir`, unless that file is there."""
    if not os.path.exists(archive := os.path.join(data_dir, data_origin_name)):
        _download.extract(download(url, archive), data_dir)


def get_bz2_data(data_dir: StrPath, data_name: str, url: str, data_origin_name: str) -> None:
    """Download a bzip2 file as `data_origin_name` and unpack it as `data_name`, unless that is in `data_dir`."""
    if not os.path.exists(target := os.path.join(data_dir, data_name)):
        packed = download(url, data_origin_name, data_dir)
        _unpack(bz2, packed, target)
        os.remove(packed)


def _unpack(codec: Any, source: StrPath, target: StrPath) -> None:
    with codec.open(source) as packed, atomic_write(target) as file:
        shutil.copyfileobj(packed, file)


def _mnist_files(part: str, folder: StrPath = "data") -> list[Path]:
    return [local_file("mnist", Path(folder), f"{part}-{kind}-ubyte.gz") for kind in ("images-idx3", "labels-idx1")]


def get_mnist(path: StrPath = "data") -> dict[str, np.ndarray]:
    """Return `train_data`, `train_label`, `test_data` and `test_label`. Images are float32 in [0, 1]."""
    arrays: dict[str, np.ndarray] = {}
    for name, part in (("train", "train"), ("test", "t10k")):
        images, labels = read_mnist(*_mnist_files(part, path))
        arrays |= {f"{name}_data": images[:, None] / np.float32(255), f"{name}_label": labels.astype(np.int8)}
    return arrays


def get_mnist_ubyte() -> None:
    """Put MNIST's four unpacked files into `data`."""
    for path in (*_mnist_files("train"), *_mnist_files("t10k")):
        if path.suffix == ".gz" and not path.with_suffix("").exists():
            _unpack(gzip, path, path.with_suffix(""))


def get_mnist_iterator(
    batch_size: int, input_shape: tuple[int, ...], num_parts: int = 1, part_index: int = 0
) -> tuple[MNISTIter, ...]:
    """Return iterators over MNIST's training and test images, which are flat unless `input_shape` has three axes."""
    options: dict[str, Any] = {"flat": len(input_shape) != 3, "num_parts": num_parts, "part_index": part_index}
    parts = map(_mnist_files, ("train", "t10k"))
    return tuple(MNISTIter(images, labels, batch_size, input_shape=input_shape, **options) for images, labels in parts)
