"""Which row of a growing table belongs to which id."""

import functools
import os
from collections.abc import Callable

import numpy as np

from mxcy._core.array import expose, spec_of
from mxcy._tape import filled
from mxcy.base import DENSE
from mxcy.context import cpu
from mxcy.gluon import _id_table

MOST_ROWS = 2**31 - 2
# As `Slot` in _id_table.pyx.
_SLOT = np.dtype([("id", np.int64), ("state", np.int32), ("seen", np.uint32)])
_VERSION = 1
# Evicting passes over the whole map, so it frees this share of the rows at once.
_EVICTED_SHARE = 1 / 8
# Under a cap, at most about this many ids for each row wait for admission.
_WAITING_PER_ROW = 8


class IdMap:
    """Gives rows to the ids that were seen `min_count` times. At `max_rows`, the longest unused ids lose theirs.

    No result depends on where an id lies in the hash table, so its salt can be random, and ids cannot be chosen to
    collide. `layout` changes whenever an id loses its row.
    """

    def __init__(self, capacity: int, min_count: int, max_rows: int | None) -> None:
        self.min_count, self.max_rows = min_count, max_rows
        self._salt = int.from_bytes(os.urandom(8))
        self.layout = 0
        self.reset(capacity)

    def reset(self, capacity: int, entries: np.ndarray | None = None) -> None:
        """Start again with `capacity` rows, and with no ids or with `entries`."""
        entries = np.empty(0, _SLOT) if entries is None else entries
        self.capacity, self._clock = capacity, 0
        self.layout += 1
        vars(self).pop("_free", None)
        self._rebuild(entries)

    @functools.cached_property
    def _free(self) -> np.ndarray:
        """The rows without an id, ascending. They are listed on first use, since a file may claim any capacity."""
        states, is_free = self._entries()["state"], np.ones(self.capacity, bool)
        is_free[states[states > 0] - 1] = False
        return np.flatnonzero(is_free)

    def __len__(self) -> int:
        return self.capacity - len(self._free)

    def _entries(self) -> np.ndarray:
        slots = self._slots.view(_SLOT).ravel()
        return np.take(self._slots, np.flatnonzero(slots["state"]), axis=0).view(_SLOT).ravel()

    def _rebuild(self, entries: np.ndarray, spare: int = 0) -> None:
        length = 1 << (2 * (len(entries) + spare) + 16).bit_length()
        # The pool's memory lies on huge pages.
        slots = expose(filled(spec_of((length, 2), np.int64, DENSE, cpu()), 0), True)
        columns = (np.ascontiguousarray(entries[name]) for name in ("id", "state", "seen"))
        self._taken = _id_table.put(slots, self._salt, *columns)
        self._slots = slots

    def _by_age(self, entries: np.ndarray, count: int) -> np.ndarray:
        """Return the positions of the `count` longest unseen entries, less those of this batch. Low ids break ties."""
        ages = np.uint32(self._clock) - entries["seen"]
        count = min(count, int(np.count_nonzero(ages)))
        if not count:
            return np.empty(0, np.int64)
        youngest = np.partition(ages, len(ages) - count)[len(ages) - count]
        older, tied = np.flatnonzero(ages > youngest), np.flatnonzero(ages == youngest)
        return np.concatenate([older, tied[np.argsort(entries["id"][tied])[: count - len(older)]]])

    def find(self, ids: np.ndarray, touch: bool = False) -> tuple[np.ndarray, int]:
        """Return the row of each id, or -1, and how many ids have none."""
        rows = np.empty(len(ids), np.int64)
        return rows, _id_table.find(self._slots, self._salt, ids, rows, touch, self._clock)

    def admit(
        self, ids: np.ndarray, grow: Callable[[int], None], renew: Callable[[np.ndarray], None]
    ) -> tuple[np.ndarray, int]:
        """Like `find`, after giving rows to the ids that are due. Calls `grow(capacity)` and `renew(evicted rows)`."""
        self._clock = (self._clock + 1) % 2**32
        rows, missing = self.find(ids, True)
        if not missing:
            return rows, 0
        places = np.flatnonzero(rows < 0)
        strangers = ids[places]
        self._make_slots(missing)
        due = np.empty(missing, np.int64)
        count, taken = _id_table.tally(self._slots, self._salt, strangers, due, self.min_count, self._clock)
        self._taken += taken
        if not count:
            return rows, missing
        if count > len(self._free):
            self._grow(count, grow)
        if count > len(self._free):
            self._evict(count, renew)
        given, self._free = self._free[:count], self._free[count:]
        seen = np.full(len(given), self._clock, np.uint32)
        _id_table.put(self._slots, self._salt, due[: len(given)], given.astype(np.int32) + 1, seen)
        rows[places], missing = self.find(strangers)
        return rows, missing

    def _make_slots(self, count: int) -> None:
        waiting = self._taken - len(self)
        if self.max_rows is not None and waiting > _WAITING_PER_ROW * self.max_rows:
            entries = self._entries()
            places = np.flatnonzero(entries["state"] < 0)
            self._rebuild(np.delete(entries, places[self._by_age(entries[places], waiting // 2)]), count)
        elif 2 * (self._taken + count) > len(self._slots):
            self._rebuild(self._entries(), count)

    def _grow(self, count: int, grow: Callable[[int], None]) -> None:
        capacity = min(max(len(self) + count, self.capacity * 3 // 2), self.max_rows or MOST_ROWS)
        if capacity > self.capacity:
            grow(capacity)
            self._free = np.concatenate([self._free, np.arange(self.capacity, capacity)])
            self.capacity = capacity

    def _evict(self, count: int, renew: Callable[[np.ndarray], None]) -> None:
        entries = self._entries()
        places = np.flatnonzero(entries["state"] > 0)
        wanted = max(count - len(self._free), int(self.capacity * _EVICTED_SHARE))
        places = places[self._by_age(entries[places], wanted)]
        if len(places):
            rows = np.sort(entries["state"][places].astype(np.int64) - 1)
            self._rebuild(np.delete(entries, places), len(places))
            self.layout += 1
            renew(rows)
            self._free = np.sort(np.concatenate([self._free, rows]))

    def ids(self) -> np.ndarray:
        """Return the ids that have rows, in the order of those."""
        entries = self._entries()
        entries = entries[entries["state"] > 0]
        return entries["id"][np.argsort(entries["state"])]

    # Saved, it is an int64 matrix: (version, capacity, 0), and then (id, state, age) in the order of the ids.

    def to_matrix(self) -> np.ndarray:
        entries = self._entries()
        entries = entries[np.argsort(entries["id"])]
        columns = entries["id"], entries["state"], np.uint32(self._clock) - entries["seen"]
        return np.concatenate([[[_VERSION, self.capacity, 0]], np.stack(columns, axis=1)])

    def check_matrix(self, matrix: np.ndarray) -> None:
        """Raise a ValueError that says why `matrix` is not from `to_matrix`, if it is not."""
        if matrix.dtype != np.int64 or matrix.shape[1:] != (3,) or not len(matrix) or matrix[0, 0] != _VERSION:
            raise ValueError(f"these are not the ids of a GrowingEmbedding in format {_VERSION}")
        capacity, (ids, states, _) = matrix[0, 1], matrix[1:].T
        if not 0 < capacity <= (self.max_rows or MOST_ROWS):
            raise ValueError(f"the saved table has {capacity} rows, and max_rows is {self.max_rows or MOST_ROWS}")
        rows = np.sort(states[states > 0])
        in_range = np.all((states != 0) & (states >= -MOST_ROWS) & (states <= capacity))
        if not in_range or np.any(ids[1:] <= ids[:-1]) or np.any(rows[1:] == rows[:-1]):
            raise ValueError("the saved ids are damaged")

    def load_matrix(self, matrix: np.ndarray) -> None:
        entries = np.empty(len(matrix) - 1, _SLOT)
        entries["id"], entries["state"], entries["seen"] = matrix[1:, 0], matrix[1:, 1], -matrix[1:, 2] % 2**32
        self.reset(int(matrix[0, 1]), entries)
