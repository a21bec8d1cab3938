"""Data sets: samples by index."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._files import StrPath
from mxcy.gluon.data._batchify import default_batchify_fn, rows_of
from mxcy.gluon.data.sampler import FilterSampler
from mxcy.io._stream import check_part
from mxcy.recordio import MXIndexedRecordIO
from mxcy.sparse.creation import is_scipy

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


class Dataset:
    """The base class of data sets, which define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise TypeError(f"{type(self).__name__} must define __getitem__.")

    def __len__(self) -> int:
        raise TypeError(f"{type(self).__name__} must define __len__.")

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def filter(self, fn: Callable[[Any], Any]) -> "Dataset":
        """Return the data set of the samples for which `fn` is true."""
        return self.sample(FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> "Dataset":
        """Return one of `num_shards` runs of samples. The first ones may be one longer."""
        check_part(index, num_shards)
        length, longer = divmod(len(self), num_shards)
        return _Selection(self, range(*(part * length + min(part, longer) for part in (index, index + 1))))

    def take(self, count: int | None) -> "Dataset":
        """Return the data set of the first `count` samples, or for None of all."""
        return _Selection(self, range(len(self) if count is None else min(count, len(self))))

    def sample(self, sampler: Any) -> "Dataset":
        """Return the data set of the samples that one pass of `sampler` names."""
        return _Selection(self, list(sampler))

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> "Dataset":
        """Return the data set of `fn(*sample)`, computed on each access or, without `lazy`, now."""
        transformed = _Transformed(self, fn)
        return transformed if lazy else SimpleDataset(list(transformed))

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> "Dataset":
        """Like `transform`, but `fn` gets and replaces only the first part of each sample."""
        return self.transform(functools.partial(_on_first, fn), lazy)


class SimpleDataset(Dataset):
    """The items of a list or an array."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx]

    def __len__(self) -> int:
        return len(self._data)


class ArrayDataset(Dataset):
    """Tuples of the rows of some lists or arrays, which may be CSR or SciPy's. One array gives bare rows."""

    def __init__(self, *args: Any) -> None:
        self._data = [_indexable(column) for column in args]
        if len(set(lengths := [len(column) for column in self._data])) != 1:
            raise ValueError(f"ArrayDataset needs one or more arrays of one length, and got the lengths {lengths}.")

    def __getitem__(self, idx: Any) -> Any:
        return self._data[0][idx] if len(self._data) == 1 else tuple(column[idx] for column in self._data)

    def __len__(self) -> int:
        return len(self._data[0])


class RecordFileDataset(Dataset):
    """The records of a RecordIO file, as bytes. Its index lies beside it, and ends in `.idx`."""

    def __init__(self, filename: StrPath) -> None:
        self.filename, self.idx_file = filename, f"{os.path.splitext(filename)[0]}.idx"
        self._record = MXIndexedRecordIO(self.idx_file, filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._record.read_idx(self._record.keys[idx])

    def __len__(self) -> int:
        return len(self._record.keys)


class _Selection(Dataset):
    def __init__(self, source: Dataset, indices: Sequence[Any]) -> None:
        self._source, self._indices = source, indices

    def __getitem__(self, idx: Any) -> Any:
        return self._source[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)


class _Transformed(SimpleDataset):
    def __init__(self, source: Dataset, fn: Callable[..., Any]) -> None:
        super().__init__(source)
        self._fn = fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)


def _on_first(fn: Callable[[Any], Any], first: Any, *others: Any) -> Any:
    return (fn(first), *others) if others else fn(first)


def _indexable(column: Any) -> Any:
    if is_scipy(column):
        return nd.array(column)
    # An item of an NDArray keeps an axis, which a batch of labels must not have.
    return column.asnumpy() if isinstance(column, nd.NDArray) and column.ndim == 1 else column


def batch_of(dataset: Any, batchify_fn: Callable[[list[Any]], Any], indices: Sequence[Any]) -> Any:
    """Return `batchify_fn` of some samples. Where it gives the same, each array's rows are gathered in one step."""
    # A subclass may have changed what a sample is.
    kind = type(dataset)
    if kind is _Selection:
        return batch_of(dataset._source, batchify_fn, [dataset._indices[at] for at in indices])
    if batchify_fn is default_batchify_fn and kind in (ArrayDataset, SimpleDataset, np.ndarray):
        rows = np.asarray(indices)
        if rows.ndim == 1 and rows.dtype.kind in "iu":
            columns = dataset._data if kind is ArrayDataset else [getattr(dataset, "_data", dataset)]
            batch = [rows_of(column, rows) for column in columns]
            return batch if len(batch) > 1 else batch[0]
    return batchify_fn([dataset[at] for at in indices])
