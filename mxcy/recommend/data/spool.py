"""Blocks of rows in bounded memory. A log is parsed once, and each epoch reads these in an order of its own."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, cast

import numpy as np

from mxcy.recommend.data.rows import Entries, Rows

# Of a longer log, this many bytes stay in memory.
MOST_IN_MEMORY = 1 << 27
_Shape = tuple[np.dtype, tuple[int, ...]]


@contextlib.contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """Give a file that has no name, so that nothing is left behind even if the process is killed."""
    try:
        with tempfile.TemporaryFile(prefix="mxcy-") as file:
            yield file
    except OSError as error:
        if error.filename is not None or error.errno is None:
            raise
        cause = f"{error.strerror}, in the temporary folder. TMPDIR chooses another"
        raise OSError(error.errno, cause, tempfile.gettempdir()) from None


def keep_open(file: IO[bytes], owner: object) -> int:
    """Return a descriptor of a file that is closed when `owner` goes."""
    descriptor = os.dup(file.fileno())
    # At exit the system closes it, and daemon threads may be reading until then.
    weakref.finalize(owner, os.close, descriptor).atexit = False
    return descriptor


class Spool:
    """A sequence of `Rows`, of which the first stay in memory. `sizes` counts the rows of each."""

    def __init__(self, blocks: Iterable[Rows], part: tuple[int, int] = (0, 1)) -> None:
        """With `part=(r, n)`, only every n-th row from row r on is kept."""
        self.sizes: list[int] = []
        self._held: list[Rows] = []
        self._shapes: list[list[_Shape | None]] = []
        self._starts, room = [0], MOST_IN_MEMORY
        remaining = self._parts(blocks, *part)
        for block in remaining:
            self._held.append(block)
            if (room := room - sum(each.nbytes for each in _arrays(block) if each is not None)) < 0:
                self._write(remaining)

    def __getitem__(self, number: int) -> Rows:
        if number < len(self._held):
            return self._held[number]
        start, end = self._starts[(number := number - len(self._held)) : number + 2]
        arrays = [shape and np.empty(shape[1], shape[0]) for shape in self._shapes[number]]
        buffers = [array.data for array in arrays if array is not None and array.size]
        # A position of the file's own would be shared with other threads and forked children.
        if os.preadv(self._descriptor, buffers, start) < end - start:
            raise OSError("The temporary copy of a click log is cut short.")
        labels, cells, indptr, keys, values, *others = cast(list[np.ndarray], arrays)
        return Rows(labels, cells, Entries(indptr, keys, values), *others)

    def _parts(self, blocks: Iterable[Rows], skipped: int, step: int) -> Iterator[Rows]:
        for whole in blocks:
            block = whole if step == 1 else whole.select(np.arange(skipped, len(whole.labels), step))
            skipped = (skipped - len(whole.labels)) % step
            self.sizes.append(len(block.labels))
            yield block

    def _write(self, blocks: Iterable[Rows]) -> None:
        with scratch_file() as file:
            self._descriptor = keep_open(file, self)
            for arrays in map(_arrays, blocks):
                file.writelines(np.ascontiguousarray(each).data for each in arrays if each is not None and each.size)
                self._starts.append(file.tell())
                self._shapes.append([None if each is None else (each.dtype, each.shape) for each in arrays])


def _arrays(rows: Rows) -> list[np.ndarray | None]:
    return [rows.labels, rows.cells, *rows.entries, rows.ranks, rows.weights, rows.times, rows.users]
