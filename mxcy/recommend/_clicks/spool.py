"""Blocks of rows in a temporary file. A log is parsed once, and each epoch reads these in an order of its own."""

import itertools
import os
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Rows(NamedTuple):
    """Arrays with one row for each row of a log. Each is from NumPy, or is a SciPy CSR array."""

    labels: np.ndarray
    features: tuple[Any, ...]

    def select(self, rows: Any) -> "Rows":
        return Rows(self.labels[rows], tuple(part[rows] for part in self.features))

    @classmethod
    def joined(cls, blocks: Sequence["Rows"]) -> "Rows":
        from scipy.sparse import vstack

        columns = zip(*(block.features for block in blocks))
        features = (np.concatenate(each) if isinstance(each[0], np.ndarray) else vstack(each) for each in columns)
        return cls(np.concatenate([block.labels for block in blocks]), tuple(features))


def csr(values: np.ndarray, columns: np.ndarray, indptr: np.ndarray, width: int = 2**63 - 1) -> Any:
    """Return a SciPy array of these parts, by default as wide as a key can be large."""
    from scipy.sparse import csr_array

    return csr_array((values, columns, indptr), shape=(len(indptr) - 1, width))


class Spool:
    """A sequence of `Rows`. Its file has no name, so nothing is left behind even if the process is killed."""

    def __init__(self, blocks: Iterable[Rows], part: tuple[int, int] = (0, 1)) -> None:
        """With `part=(r, n)`, only every n-th row from row r on is kept."""
        (skipped, step), self._starts = part, [0]
        self._shapes: list[list[tuple[np.dtype, tuple[int, ...]]]] = []
        with tempfile.TemporaryFile(prefix="mxcy-") as file:
            self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
            for whole in blocks:
                block = whole if step == 1 else whole.select(np.arange(skipped, len(whole.labels), step))
                skipped = (skipped - len(whole.labels)) % step
                arrays = [block.labels, *itertools.chain.from_iterable(map(_arrays_of, block.features))]
                file.writelines(np.ascontiguousarray(array).data for array in arrays if array.size)
                self._starts.append(file.tell())
                self._shapes.append([(array.dtype, array.shape) for array in arrays])
                self._widths = [None if isinstance(part, np.ndarray) else part.shape[1] for part in block.features]

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, number: int) -> Rows:
        offset, arrays = self._starts[number], []
        for dtype, shape in self._shapes[number]:
            arrays.append(array := np.empty(shape, dtype))
            # A position of the file's own would be shared with other threads and forked children.
            if array.size and os.preadv(self._descriptor, [array.data], offset) != array.nbytes:
                raise OSError("The temporary copy of a click log is cut short.")
            offset += array.nbytes
        take = iter(arrays).__next__
        return Rows(take(), tuple(take() if w is None else csr(take(), take(), take(), w) for w in self._widths))


def _arrays_of(part: Any) -> tuple[np.ndarray, ...]:
    return (part,) if isinstance(part, np.ndarray) else (part.data, part.indices, part.indptr)
