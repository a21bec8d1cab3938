"""Tables that stay in a file of saved arrays, so that their rows can be taken without holding all."""

import itertools
import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from mxcy._core.array import Spec, from_numpy, from_parts
from mxcy._files import StrPath, open_saved
from mxcy.base import DENSE, ROW_SPARSE, MXNetError
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.ndarray import serialization

_WINDOW_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class InFile:
    """An array whose rows are dealt out in turn to `shards`: mapped files, each with where its rows begin.

    `indices` are the ids of the rows, unless all are there. A mapping outlasts a later save that replaces its file.
    """

    spec: Spec
    shards: Sequence[tuple[mmap.mmap, int]]
    indices: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.shape

    @property
    def dtype(self) -> Any:
        return self.spec.dtype.type

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """Return the rows with the given int64 ids."""
        if self.indices is None:
            return self._stored(ids)
        rows, places = np.zeros((len(ids), *self.shape[1:]), self.dtype), np.searchsorted(self.indices, ids)
        found = self.indices.take(places, mode="clip") == ids
        rows[found] = self._stored(places[found])
        return rows

    def copy(self) -> NDArray:
        """Return all of the array, as `nd.load` would."""
        places = np.arange(self.shape[0] if self.indices is None else len(self.indices))
        if self.spec.stype == DENSE:
            return from_numpy(self._stored(places), cpu())
        return from_parts(self.spec, self._stored(places), places if self.indices is None else self.indices)

    def _stored(self, places: np.ndarray) -> np.ndarray:
        count = self.shape[0] if self.indices is None else len(self.indices)
        shape = (-(-count // len(self.shards)), *self.shape[1:])
        rows, (within, owners) = np.empty((len(places), *shape[1:]), self.dtype), np.divmod(places, len(self.shards))
        for at, (mapping, offset) in enumerate(self.shards):
            # To touch a mapped page beyond the end of its file would kill the process.
            if mapping.size() < len(mapping):
                raise MXNetError("A file of saved arrays became shorter while a table was still in it.")
            own, stored = np.flatnonzero(owners == at), np.ndarray(shape, self.dtype, mapping, offset)
            for some in in_windows(mapping, within[own], stored.strides[0]):
                rows[own[some]] = stored[within[own[some]]]
        return rows

    def __deepcopy__(self, memo: Any) -> "InFile":
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A mapping cannot go to another process, so the values do.
        return self.copy().__reduce_ex__(protocol)


class _Reader(serialization._Reader):
    """Passes over the arrays that can be tables."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self._mapping = mapped(file)

    def _skip(self, size: int) -> int:
        self.expect(size)
        return self.file.seek(size, os.SEEK_CUR) - size

    def dense(self, spec: Spec) -> Any:
        return InFile(spec, [(self._mapping, self._skip(spec.nbytes))]) if can_be_table(spec) else super().dense(spec)

    def sparse(self, spec: Spec) -> Any:
        start = self.file.tell()
        if spec.stype == ROW_SPARSE and can_be_table(spec):
            (count, dtype), rows = self.index_header(), spec.shape[0]
            offset = self._skip(count * (spec.size // rows) * spec.dtype.itemsize)
            indices = self.values(count, dtype)
            if count and indices[0] >= 0 and int(indices[-1]) < rows and (indices[1:] > indices[:-1]).all():
                return InFile(spec, [(self._mapping, offset)], None if count == rows else indices)
        self.file.seek(start)
        return super().sparse(spec)


def mapped(file: Any) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def in_windows(mapping: mmap.mmap, places: np.ndarray, row_bytes: int) -> Iterator[slice]:
    """Cut ascending places into runs that lie close together, and unmap the pages of each run once it is used.

    To touch one row may map megabytes around it, and mapped pages count as the process's memory.
    """
    ends = np.flatnonzero(np.diff(places * row_bytes // _WINDOW_BYTES)) + 1
    for start, end in itertools.pairwise([0, *ends, len(places)] if len(places) else []):
        yield slice(start, end)
        mapping.madvise(mmap.MADV_DONTNEED)


def write_pieces(file: BinaryIO, pieces: Iterable[np.ndarray]) -> None:
    file.writelines(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data for piece in pieces)
    file.flush()


def spilled(spec: Spec, pieces: Iterable[np.ndarray], file: BinaryIO) -> InFile:
    """Write all rows of an array into an empty file, which may then be closed."""
    write_pieces(file, pieces)
    return InFile(spec, [(mapped(file), 0)])


def can_be_table(spec: Spec) -> bool:
    return spec.dtype.kind == "f" and spec.ndim > 1 and spec.size > 0


def load_lazily(path: StrPath, always: bool = False) -> Any:
    """Like `nd.load`, but on one of several ranks, or `always`, each array that can be a table comes as an `InFile`."""
    if (always or has_other_ranks()) and os.path.isfile(path) and os.path.getsize(path):
        with open_saved(path) as file:
            return _Reader(file).contents(os.fsdecode(path))
    return serialization.load(path)


def in_memory(array: NDArray | InFile) -> NDArray:
    return array.copy() if isinstance(array, InFile) else array
