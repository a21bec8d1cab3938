"""The store of one process."""

import functools
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy._files import StrPath, atomic_write, read_saved
from mxcy._tape import Scope
from mxcy.base import CSR, DENSE, ROW_SPARSE, MXNetError, as_list
from mxcy.dense import NDArray
from mxcy.kvstore.arrays import checked_rows, ids_for, rows_of, total
from mxcy.kvstore.base import Key, Keys, KVStoreBase, Values
from mxcy.kvstore.compression import Compressor, compressor_for
from mxcy.optimizer import Updater, get_updater

# They differ in where gradients are summed, which on the host is one place.
NAMES = ("local", "device", "local_update_cpu", "local_allreduce_cpu", "local_allreduce_device")


class KVStore(KVStoreBase):
    """Arrays by integer or string key. Make one with `create`; `handle` is its type.

    Every method takes one key or a list of them, and for each key one array or a list with one for each context.
    Work runs in the order it was asked for, as its inputs become ready: `priority` never changes a result.
    """

    def __init__(self, handle: str = "local") -> None:
        self._type = handle
        self._values: dict[Key, NDArray] = {}
        # What the optimizer knows a value by, where that is not its key.
        self._indices: dict[Any, int] = {}
        self._updater: Any = None
        self._compressor: Compressor | None = None

    @property
    def type(self) -> str:
        """The name that the store was created with."""
        return self._type

    def init(self, key: Keys, value: Values) -> None:
        """Start each key with a copy of its value. A key is started once, before it is pushed or pulled."""
        groups = by_key(key, value)
        self._check_new(groups)
        with Scope(False, None):
            self._values.update({name: arrays[0].copy() for name, arrays in groups.items()})

    def _check_new(self, groups: dict[Key, list[NDArray]]) -> None:
        for name, arrays in groups.items():
            if self._spec_of(name) is not None or len(arrays) > 1:
                raise MXNetError(f"The key {name!r} is initialized twice. Use push to change its value.")

    def _spec_of(self, key: Key) -> Spec | None:
        return self._values[key]._spec if key in self._values else None

    def _current(self, keys: Sequence[Key]) -> list[NDArray]:
        """Return the whole values, to be copied from."""
        return [self._values[key] for key in keys]

    def _current_rows(self, keys: Sequence[Key], ids: Sequence[np.ndarray]) -> list[NDArray]:
        return [rows_of(self._values[key], each) for key, each in zip(keys, ids)]

    def _share(self, weights: Mapping[str, NDArray], indices: Mapping[str, int]) -> None:
        """Make a module's arrays themselves the values of their names, so that it sees updates without pulling."""
        taken = [name for name, array in weights.items() if self._values.get(name, array) is not array]
        if taken := taken or [name for name in self._indices if name not in weights]:
            raise MXNetError(f"The store already holds {taken}. Give each module a store of its own.")
        self._values.update(weights.items())
        self._indices.update({name: indices[name] for name in weights})

    def push(self, key: Keys, value: Values, priority: int = 0) -> None:
        """Sum each key's values. The sum is the gradient for the optimizer, or with none set, the new value."""
        groups = self._known(key, value)
        stored = [self._values[name] for name in groups]
        with Scope(False, None):
            if compressor := self._compressor:
                for name, arrays in groups.items():
                    arrays[:] = [compressor.rounded((name, at), array) for at, array in enumerate(arrays)]
            sums = [total(arrays, old.context) for arrays, old in zip(groups.values(), stored)]
            if isinstance(self._updater, Updater):
                self._updater([self._indices.get(name, name) for name in groups], sums, stored)
                return
            for (name, arrays), new, old in zip(groups.items(), sums, stored):
                # The sum of one array is the caller's own, which must be neither kept nor scaled in place.
                new = new.astype(old.dtype, copy=len(arrays) == 1)
                if self._updater is None:
                    # With the storage type of the sum, so that sparse gradients stay sparse.
                    self._values[name] = new
                else:
                    self._updater(name, new, old)

    def pull(self, key: Keys, out: Values | None = None, priority: int = 0, ignore_sparse: bool = True) -> None:
        """Copy each key's whole value into `out`. With `ignore_sparse`, sparse arrays in `out` are left alone."""
        groups = {}
        for name, targets in self._known(key, out).items():
            if kept := [target for target in targets if not ignore_sparse or target.stype == DENSE]:
                groups[name] = kept
            if len(kept) < len(targets):
                message = f"pull left a sparse array for the key {name!r} unchanged."
                warnings.warn(f"{message} Use row_sparse_pull, or pass ignore_sparse=False.", stacklevel=2)
        with Scope(False, None):
            for targets, stored in zip(groups.values(), self._current(list(groups))):
                for target in targets:
                    if target is not stored:
                        target._assign(stored)

    def pushpull(self, key: Keys, value: Values, out: Values | None = None, priority: int = 0) -> None:
        """Push, and then pull whole values into `out`, or else back into `value`, be they dense or sparse."""
        if out is not None:
            self._known(key, out)
        self.push(key, value)
        self.pull(key, value if out is None else out, ignore_sparse=False)

    def broadcast(self, key: Keys, value: Values, out: Values, priority: int = 0) -> None:
        """Start each key with its value, and copy that into `out`."""
        self.init(key, value)
        self.pull(key, out, ignore_sparse=False)

    def row_sparse_pull(self, key: Keys, out: Values | None = None, priority: int = 0, row_ids: Any = None) -> None:
        """Make each row_sparse array in `out` hold just the rows that `row_ids` names, which may repeat.

        `row_ids` is one array for all of `out`, or is nested like it. The work follows the ids, not the table.
        """
        self._known(key, out)
        if row_ids is None:
            raise TypeError("row_sparse_pull needs row_ids.")
        names, outs, checked = [], [], []
        for name, targets, ids in _with_ids(_pairs(key, out), row_ids):
            spec: Any = self._spec_of(name)
            if spec.stype == CSR or any(target.stype != ROW_SPARSE for target in targets):
                raise MXNetError(
                    f"Key {name!r}: row_sparse_pull copies dense or row_sparse rows into row_sparse arrays."
                )
            names.append(name)
            outs.append(targets)
            here, owner = self._values.get(name), f"Key {name!r}"
            checked.append(checked_rows(ids, spec.shape[0], owner) if here is None else ids_for(here, ids, owner))
        with Scope(False, None):
            for targets, rows in zip(outs, self._current_rows(names, checked)):
                for target in targets:
                    target._assign(rows)

    def _known(self, key: Keys, value: Values | None) -> dict[Key, list[NDArray]]:
        """Group arrays by key, once every key is in the store and every array has the shape of its value."""
        groups = by_key(key, value)
        for name, arrays in groups.items():
            if (spec := self._spec_of(name)) is None:
                raise MXNetError(f"The key {name!r} is not in the store. Call init first.")
            shape = spec.shape
            for array in arrays:
                if array.shape != shape:
                    raise MXNetError(f"The key {name!r} has the shape {shape}, not {array.shape}.")
        return groups

    def set_gradient_compression(self, compression_params: dict[str, Any]) -> None:
        """With `{"type": "2bit", "threshold": t}`, round each pushed dense array to 0 and ±t before it is summed.

        What rounding leaves is added to the next push from the same context and rank.
        """
        self._compressor = compressor_for(compression_params)

    def set_optimizer(self, optimizer: Any) -> None:
        """Treat pushed values as gradients, and update the stored ones with `optimizer`."""
        self._updater = get_updater(optimizer)

    def _set_updater(self, updater: Callable[[Any, NDArray, NDArray], None]) -> None:
        """Have `push` call `updater(key, sum, stored)`, which changes `stored` in place."""
        self._updater = updater

    def save_optimizer_states(self, fname: StrPath, dump_optimizer: bool = False) -> None:
        """Save the optimizer's states atomically, and with `dump_optimizer` its settings too."""
        states = self._stateful_updater().get_states(dump_optimizer)
        with atomic_write(fname) as file:
            file.write(states)

    def load_optimizer_states(self, fname: StrPath) -> None:
        """Load what `save_optimizer_states` saved."""
        self._stateful_updater().set_states(read_saved(fname))

    def _stateful_updater(self) -> Any:
        if not hasattr(self._updater, "get_states"):
            raise MXNetError("The store has no optimizer. Call set_optimizer first.")
        return self._updater


def _pairs(key: Keys, value: Values | None) -> list[tuple[Key, list[NDArray]]]:
    """Return each key, as often as it is given, with its arrays."""
    keys, values = (list(key), as_list(value)) if isinstance(key, list | tuple | range) else ([key], [value])
    if len(keys) != len(values):
        raise MXNetError(f"There are {len(keys)} keys and {len(values)} values.")
    pairs: list[tuple[Key, list[NDArray]]] = []
    for name, arrays in zip(keys, map(as_list, values)):
        if not isinstance(name, str | int | numbers.Integral):
            raise TypeError(f"A key is an integer or a string, not {type(name).__name__}.")
        if not arrays or not all(isinstance(array, NDArray) for array in arrays):
            raise TypeError(f"The key {name!r} needs an NDArray, or a list with one for each context.")
        pairs.append((name if isinstance(name, str) else int(name), arrays))
    return pairs


def by_key(key: Keys, value: Values | None) -> dict[Key, list[NDArray]]:
    groups: dict[Key, list[NDArray]] = {}
    for name, arrays in _pairs(key, value):
        groups.setdefault(name, []).extend(arrays)
    return groups


def _with_ids(pairs: list[tuple[Key, list[NDArray]]], row_ids: Any) -> list[tuple[Key, list[NDArray], Any]]:
    """Match ids to targets: one array for all of them, one for each key, or one for each target."""
    ids = [each for group in as_list(row_ids) for each in as_list(group)]
    if any(isinstance(each, numbers.Number) for each in ids):
        ids = [row_ids]
    single = [(name, [target]) for name, targets in pairs for target in targets]
    if len(ids) == 1:
        ids *= len(pairs)
    for candidates in (pairs, single):
        if len(ids) == len(candidates):
            return [(name, targets, each) for (name, targets), each in zip(candidates, ids)]
    raise MXNetError(f"There are {len(ids)} arrays of row ids for {len(single)} arrays in out.")


KVStoreBase.kv_registry.update({name: functools.partial(KVStore, name) for name in NAMES})
