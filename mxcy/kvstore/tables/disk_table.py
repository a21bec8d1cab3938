"""A table and its optimizer state in a file, behind a cache of rows."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import Spec, wrap_numpy
from mxcy.base import DENSE, ROW_SPARSE, MXNetError
from mxcy.context import cpu
from mxcy.dense import NDArray
from mxcy.kvstore.tables._row_cache import RowCache, gathered, stored_ids
from mxcy.kvstore.tables.disk import Disk
from mxcy.kvstore.tables.in_file import InFile, spilled
from mxcy.kvstore.tables.lazy_init import LazyInit
from mxcy.kvstore.tables.remote import Cached, all_rows, ids_in_pieces, rows_at
from mxcy.ndarray.serialization import InPieces

# With 32 bits for the place of a row, which is a slot or a position in a file that may be one third stale.
MOST_ROWS = 1_500_000_000
# What the cache keeps for a slot beside its values: the id, and the credit.
SLOT_BYTES = 5


class DiskTable(Cached):
    """`specs` are the dense specs of its columns: the weights, and then each array of their state.

    `copies` says of each state whether it starts as a copy of the weights, or else at zero.
    """

    def __init__(self, name: str, disk: Disk, specs: Sequence[Spec], copies: Sequence[bool], slots: int) -> None:
        if specs[0].shape[0] > MOST_ROWS:
            raise MXNetError(f"{name!r} has {specs[0].shape[0]:,} rows. A table on disk has at most {MOST_ROWS:,}.")
        self.name, self.disk, self.specs, self._copies = name, disk, specs, copies
        columns = [np.empty((slots, *spec.shape[1:]), spec.dtype) for spec in specs]
        # The optimizer updates these, as it would a table of `slots` rows.
        self.cached: list[NDArray] = [wrap_numpy(column, cpu()) for column in columns]
        self._grad_spec = self.cached[0]._spec.replace(stype=ROW_SPARSE)
        self._file = disk.new_file()
        self._cache = RowCache(self._file, specs[0].shape[0], columns)
        # How many steps have begun on it.
        self.version = 0
        self._lazy_init: LazyInit | None = None
        self._lock, self._pid = threading.RLock(), os.getpid()

    def fill(self, weights: Any, states: Sequence[Any] | None) -> None:
        """Take the first values, from what `rows_at` reads. Without `states`, those start afresh."""
        if isinstance(weights, LazyInit) and not states:
            self._lazy_init = weights
            return
        with self.held():
            for ids in ids_in_pieces(self.specs[0]):
                columns = self._with_states(rows_at(weights, ids))
                if states:
                    columns[1:] = [rows_at(state, ids) for state in states]
                self._cache.store(ids, [self._as_column(*each, len(ids)) for each in zip(columns, self.specs)])

    @staticmethod
    def _as_column(rows: np.ndarray | None, spec: Spec, count: int) -> np.ndarray:
        return (
            np.zeros((count, *spec.shape[1:]), spec.dtype) if rows is None else np.ascontiguousarray(rows, spec.dtype)
        )

    def _with_states(self, rows: np.ndarray) -> list[np.ndarray | None]:
        """Return the columns of rows that were never updated. None stands for zeros."""
        rows = rows.astype(self.specs[0].dtype, copy=False)
        return [rows, *[rows.astype(x.dtype) if is_copy else None for x, is_copy in zip(self.specs[1:], self._copies)]]

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keep out other threads, once the optimizer has left the cache."""
        if os.getpid() != self._pid:
            raise MXNetError(f"{self.name!r} is on disk, and cannot be used in a forked process.")
        with self._lock:
            for array in self.cached:
                array.wait_to_read()
            try:
                yield
            except OSError as error:
                raise OSError(error.errno, f"{error.strerror}, for the table {self.name!r}", self.disk.folder) from None

    def _slots(self, ids: np.ndarray, earns_credit: bool) -> np.ndarray:
        unseen = ids[self._cache.unseen(ids)]
        first_values = self._with_states(self._lazy_init.rows(unseen)) if self._lazy_init and len(unseen) else []
        return self._cache.admit(ids, first_values, earns_credit)

    def rows(self, ids: np.ndarray, column: int = 0) -> np.ndarray:
        """Return rows of a column, past the cache."""
        spec = self.specs[column]
        rows = np.empty((len(ids), *spec.shape[1:]), spec.dtype)
        with self.held():
            unseen = self._cache.unseen(ids)
            self._cache.read(ids, column, rows)
        if self._lazy_init and len(unseen):
            first_values = self._with_states(self._lazy_init.rows(ids[unseen]))[column]
            rows[unseen] = 0 if first_values is None else first_values
        return rows

    def fetch(self, grouped_ids: NDArray, for_training: bool) -> NDArray:
        ids, spec = stored_ids(grouped_ids), self.specs[0].replace(stype=ROW_SPARSE)
        if not for_training or len(ids) > len(self.cached[0]):
            return gathered(wrap_numpy(self.rows(ids), cpu()), np.arange(len(ids)), spec, ids)
        with self.held():
            return gathered(self.cached[0], self._slots(ids, True), spec, ids)

    def by_slot(self, grad: NDArray) -> NDArray:
        """Bring the rows of a row_sparse gradient into the cache, and return it as the gradient of that.

        The table must be `held` from here until the optimizer has been called.
        """
        ids = stored_ids(grad)
        if len(ids) > len(self.cached[0]):
            raise MXNetError(
                f"A step changes {len(ids):,} rows of {self.name!r}, and its cache holds {len(self.cached[0]):,}. "
                "Raise cache_bytes."
            )
        self.version += 1
        slots = self._slots(ids, False)
        order = np.argsort(slots)
        return gathered(grad, order, self._grad_spec, slots[order])

    def __deepcopy__(self, memo: Any) -> InFile:
        return Column(self, 0).__deepcopy__(memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return Column(self, 0).__reduce_ex__(protocol)


class Column(InPieces):
    """Stands for the weights of a table on disk, or for one array of their state."""

    def __init__(self, table: DiskTable, number: int) -> None:
        self.table, self.rows = table, functools.partial(table.rows, column=number)
        spec = table.specs[number].replace(stype=DENSE)
        super().__init__(spec, functools.partial(all_rows, self.rows, spec))

    def __deepcopy__(self, memo: Any) -> InFile:
        with self.table.disk.new_file() as file:
            return spilled(self.spec, self.pieces(), file)

    def copy(self) -> NDArray:
        """Return all of it, in memory."""
        return self.__deepcopy__(None).copy()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.copy().__reduce_ex__(protocol)
