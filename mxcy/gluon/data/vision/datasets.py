"""Labelled images, as uint8 arrays of the shape (height, width, channels).

A `transform` gets an image and its label, and returns the sample. The public data sets are read from `root`, by default
a folder under `$MXNET_HOME/datasets` or `~/.mxnet/datasets`, and files that are not there are downloaded.
"""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxcy import image, recordio
from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.context import cpu
from mxcy.gluon.data._public import archived_files, folder_of, local_file
from mxcy.gluon.data.dataset import Dataset, RecordFileDataset
from mxcy.io._mnist import read_mnist
from mxcy.util import as_chosen

__all__ = ["CIFAR10", "CIFAR100", "MNIST", "FashionMNIST", "ImageFolderDataset", "ImageRecordDataset"]

_Transform = Callable[[Any, Any], Any] | None
_EXTENSIONS = (".jpg", ".jpeg", ".png")


def _sample(transform: _Transform, pixels: Any, label: Any) -> Any:
    pixels = as_chosen(pixels)
    return (pixels, label) if transform is None else transform(pixels, label)


class _InMemory(Dataset):
    def __init__(self, images: np.ndarray, labels: np.ndarray, transform: _Transform) -> None:
        self._data, self._label, self._transform = nd.array(images, cpu(), "uint8"), labels.astype(np.int32), transform

    def __getitem__(self, idx: Any) -> Any:
        return _sample(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)


class MNIST(_InMemory):
    """Handwritten digits of 28 by 28 pixels, by LeCun, Cortes and Burges."""

    _name = "mnist"

    def __init__(self, root: StrPath | None = None, train: bool = True, transform: _Transform = None) -> None:
        folder, part = folder_of(self._name, root), "train" if train else "t10k"
        files = (local_file(self._name, folder, f"{part}-{kind}-ubyte.gz") for kind in ("images-idx3", "labels-idx1"))
        images, labels = read_mnist(*files)
        super().__init__(images[..., None], labels, transform)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in the form of MNIST."""

    _name = "fashion-mnist"


def _cifar(name: str, root: StrPath | None, archive: str, files: Sequence[str], labels: int) -> tuple[Any, Any]:
    width, parts = labels + 3 * 32 * 32, []
    for path in archived_files(name, folder_of(name, root), archive, files):
        parts.append(np.fromfile(path, np.uint8))
        if not len(parts[-1]) or len(parts[-1]) % width:
            raise MXNetError(f"{path} is cut off, or is not CIFAR's binary form, with {width} bytes for each image.")
    rows = np.concatenate(parts).reshape(-1, width)
    return rows[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), rows[:, :labels]


class CIFAR10(_InMemory):
    """Krizhevsky's colour images of 32 by 32 pixels in 10 classes, from their binary form."""

    def __init__(self, root: StrPath | None = None, train: bool = True, transform: _Transform = None) -> None:
        files = [f"data_batch_{number}.bin" for number in range(1, 6)] if train else ["test_batch.bin"]
        images, labels = _cifar("cifar10", root, "cifar-10-binary.tar.gz", files, 1)
        super().__init__(images, labels[:, 0], transform)


class CIFAR100(_InMemory):
    """Like `CIFAR10`, in 20 classes, or with `fine_label` in 100."""

    def __init__(
        self, root: StrPath | None = None, fine_label: bool = False, train: bool = True, transform: _Transform = None
    ) -> None:
        images, labels = _cifar("cifar100", root, "cifar-100-binary.tar.gz", ["train.bin" if train else "test.bin"], 2)
        super().__init__(images, labels[:, 1 if fine_label else 0], transform)


class ImageRecordDataset(RecordFileDataset):
    """The images of an indexed RecordIO file: in RGB, or with `flag` 0 in grey."""

    def __init__(self, filename: StrPath, flag: int = 1, transform: _Transform = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        header, encoded = recordio.unpack(super().__getitem__(idx))
        return _sample(self._transform, image.imdecode(encoded, self._flag), header.label)


class ImageFolderDataset(Dataset):
    """The JPEG and PNG files in `root/CLASS/`: in RGB, or with `flag` 0 in grey. Hidden names are left out.

    `synsets` lists the classes in the order of their labels, and `items` the pairs of a path and a label.
    """

    def __init__(self, root: StrPath, flag: int = 1, transform: _Transform = None) -> None:
        self._flag, self._transform = flag, transform
        self.synsets: list[str] = []
        self.items: list[tuple[str, int]] = []
        others = []
        for folder in _visible(os.path.expanduser(root)):
            if not os.path.isdir(folder):
                others.append(folder)
                continue
            for path in _visible(folder):
                if path.lower().endswith(_EXTENSIONS):
                    self.items.append((path, len(self.synsets)))
                else:
                    others.append(path)
            self.synsets.append(os.path.basename(folder))
        if others:
            message = f"{len(others)} names are not JPEG or PNG files in a class's folder, such as {others[0]}"
            warnings.warn(f"{message}. They are left out.", stacklevel=2)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _sample(self._transform, image.imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)


def _visible(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if not name.startswith(".")]
