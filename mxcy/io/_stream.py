"""What the iterators over files share."""

import abc
from collections.abc import Iterator
from operator import index
from typing import Any

import numpy as np

from mxcy._core.array import from_numpy
from mxcy.base import MXNetError
from mxcy.context import current_context
from mxcy.io._batch import DataBatch, DataIter, positive

# Some rows: their data, their labels and their numbers.
Chunk = tuple[np.ndarray, ...]


class FileIter(DataIter, abc.ABC):
    """An iterator that makes each batch whole. As in MXNet, its `get` methods return arrays and not lists."""

    def reset(self) -> None:
        """Start the next epoch."""
        self._batch = DataBatch(None)
        self._broken = False

    def next(self) -> DataBatch:
        """Return the next batch, or raise StopIteration."""
        if not self.iter_next():
            raise StopIteration
        return self._batch

    def iter_next(self) -> bool:
        """Move to the next batch, and return whether there is one."""
        if self._broken:
            raise MXNetError("Reading was interrupted, or is going on in another thread. reset() starts a new epoch.")
        self._broken = True
        batch = self._read()
        self._batch, self._broken = batch or self._batch, False
        return batch is not None

    def getdata(self) -> Any:
        """Return the data array of the current batch."""
        return self._batch.data[0] if self._batch.data else None

    def getlabel(self) -> Any:
        """Return the label array of the current batch."""
        return self._batch.label[0] if self._batch.label else None

    def getindex(self) -> Any:
        """Return the numbers of the current batch's rows."""
        return self._batch.index

    def getpad(self) -> Any:
        """Return how many rows at the end of the current batch are padding."""
        return self._batch.pad

    @abc.abstractmethod
    def _read(self) -> DataBatch | None:
        """Return the epoch's next batch, if there is one."""


class ChunkIter(FileIter):
    """Dense batches from chunks of any length. The last is filled with the epoch's first rows, or with zeros."""

    def __init__(self, batch_size: int, round_batch: bool) -> None:
        super().__init__(positive("batch_size", batch_size))
        self._round_batch, self._context = round_batch, current_context()
        self.reset()

    def reset(self) -> None:
        """Start the next epoch."""
        super().reset()
        self._epoch: Iterator[Chunk] | None = None
        self._opening: Chunk | None = None

    @abc.abstractmethod
    def _chunks(self) -> Iterator[Chunk]:
        """Return the rows of a new epoch."""

    def _read(self) -> DataBatch | None:
        self._epoch = self._epoch or regrouped(self._chunks(), self.batch_size)
        if (rows := next(self._epoch, None)) is None:
            return None
        self._opening = self._opening or tuple(part.copy() for part in rows)
        if pad := self.batch_size - len(rows[0]):
            fill = np.resize if self._round_batch else lambda part, shape: np.zeros(shape, part.dtype)
            rows = joined([rows, tuple(fill(part, (pad, *part.shape[1:])) for part in self._opening)])
        data, label, numbers = rows
        return DataBatch([from_numpy(data, self._context)], [from_numpy(label, self._context)], pad, numbers)


def joined(chunks: list[Chunk]) -> Chunk:
    return chunks[0] if len(chunks) == 1 else tuple(map(np.concatenate, zip(*chunks)))


def regrouped(chunks: Iterator[Chunk], size: int) -> Iterator[Chunk]:
    """Yield the same rows in chunks of `size`, and then the rest."""
    held: list[Chunk] = []
    missing = size
    for chunk in chunks:
        while count := min(missing, len(chunk[0])):
            held.append(tuple(part[:count] for part in chunk))
            chunk, missing = tuple(part[count:] for part in chunk), missing - count
            if not missing:
                yield joined(held)
                held, missing = [], size
    if held:
        yield joined(held)


def check_part(part_index: int, num_parts: int) -> None:
    if not 0 <= index(part_index) < positive("num_parts", num_parts):
        raise ValueError(f"part_index must be in [0, {num_parts}), not {part_index}.")


def share_of(count: int, part_index: int, num_parts: int) -> slice:
    """Return one of the runs into which `count` rows are cut."""
    check_part(part_index, num_parts)
    return slice(count * part_index // num_parts, count * (part_index + 1) // num_parts)


def row_shape(name: str, shape: Any) -> tuple[int, ...]:
    return tuple(positive(name, length) for length in np.ravel(shape).tolist())
