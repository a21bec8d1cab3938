"""Updating a model whose tables live in files."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.memory import release_cached
from mxcy._files import StrPath
from mxcy._tape import Scope, filled
from mxcy.base import DENSE, MXNetError
from mxcy.context import Context, cpu
from mxcy.gluon import _sharding
from mxcy.gluon._updating import OnContexts, Replica
from mxcy.gluon.parameter import Parameter
from mxcy.kvstore import checkpoint
from mxcy.kvstore.arrays import total
from mxcy.kvstore.tables.disk_table import SLOT_BYTES, Column, DiskTable
from mxcy.kvstore.tables.in_file import InFile, load_lazily
from mxcy.kvstore.tables.remote import FileRows, on_host
from mxcy.kvstore.tables.states import leaves_of, with_leaves
from mxcy.ndarray import NDArray
from mxcy.ndarray.serialization import InPieces
from mxcy.optimizer import Updater


class _Layout(NamedTuple):
    """A table's columns, as `DiskTable` takes them, and a state that shows how the optimizer nests them."""

    specs: list[Spec]
    copies: list[bool]
    state: Any

    @property
    def row_bytes(self) -> int:
        return SLOT_BYTES + sum(math.prod(spec.shape[1:]) * spec.dtype.itemsize for spec in self.specs)


def _shares(needs: dict[int, int], budget: int) -> dict[int, int]:
    """Divide a budget equally, but give none more than it needs. With long-tailed ids, that has the fewest misses."""
    shares: dict[int, int] = {}
    for index in sorted(needs, key=needs.__getitem__):
        shares[index] = min(needs[index], budget // (len(needs) - len(shares)))
        budget -= shares[index]
    return shares


class OnDisk(OnContexts):
    """Tables that exceed their share of the cache are in a `DiskTable`, and all else is updated on each context.

    The first updater holds the states of such a table as `Column`s, so they are saved like any others. Whatever
    replaces those or the weights, such as a load, is moved into a new file before the next step.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # For each table on disk, its state as the optimizer is given it: the arrays of the cache.
        self._cached_states: dict[int, Any] = {}
        self._trained: dict[int, Parameter] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cached_states": {}}

    # Where the tables are

    def prepare(self, trained: dict[int, Parameter], contexts: list[Context]) -> None:
        if len(contexts) > 1 and self.store is None and not self._store_name:
            raise MXNetError("Several contexts share one table on disk, so kvstore cannot be None.")
        self._trained = trained
        self._place_tables()
        super().prepare(trained, contexts)

    def _in_memory(self, trained: dict[int, Parameter]) -> dict[int, Parameter]:
        return {index: each for index, each in trained.items() if index not in self._cached_states}

    def _place_tables(self) -> None:
        states = self.updaters[0].states
        disks = {index: each._disk for index, each in self._trained.items() if each._disk}
        with Scope(False, None):
            layouts = {index: self._layout(index) for index in disks}
            needs = {index: layout.specs[0].shape[0] * layout.row_bytes for index, layout in layouts.items()}
            shares = _shares(needs, max((disk.cache_bytes for disk in disks.values()), default=0))
            was_on_disk, self._cached_states = set(self._cached_states), {}
            for index in (index for index in disks if shares[index] < needs[index]):
                table = self._on_disk(index, layouts[index], max(1, shares[index] // layouts[index].row_bytes))
                self._cached_states[index] = with_leaves(layouts[index].state, table.cached[1:])
            for index in states.keys() - self._cached_states.keys():
                self._settle_states(index)
            if was_on_disk - self._cached_states.keys():
                self._copy_states()

    def _settle_states(self, index: int) -> None:
        """Bring states out of a file that was loaded. Those of a table that is frozen on disk stay on disk."""
        updater = self.updaters[0]
        leaves = leaves_of(updater.states[index])
        if all(isinstance(leaf, NDArray) for leaf in leaves):
            return
        if index in self._trained or index not in range(len(self._parameters)) or not self._parameters[index]._disk:
            leaves = [leaf.copy() for leaf in leaves]
        leaves = [FileRows(leaf) if isinstance(leaf, InFile) else leaf for leaf in leaves]
        updater.states[index] = with_leaves(updater.states[index], leaves)
        updater._ready.discard(index)

    def _layout(self, index: int) -> _Layout:
        spec = self._trained[index]._arrays[0]._spec.replace(stype=DENSE, ctx=cpu())
        probe = filled(spec.replace((1, *spec.shape[1:])), 1)
        state = self.updaters[0].optimizer.create_state_multi_precision(index, probe)
        specs = [spec.replace((spec.shape[0], *leaf.shape[1:]), leaf.dtype) for leaf in leaves_of(state)]
        return _Layout([spec, *specs], [bool(np.any(leaf.asnumpy())) for leaf in leaves_of(state)], state)

    def _on_disk(self, index: int, layout: _Layout, slots: int) -> DiskTable:
        parameter, states = self._trained[index], self.updaters[0].states
        self._require_lazy(index)
        table, leaves = parameter._table, leaves_of(states[index]) if index in states else None
        is_settled = leaves is not None and all(isinstance(x, Column) and x.table is table for x in leaves)
        if isinstance(table, DiskTable) and table.specs == layout.specs and is_settled:
            return table
        shapes = [leaf.spec.shape if isinstance(leaf, InPieces) else leaf.shape for leaf in leaves or ()]
        if leaves is not None and shapes != [spec.shape for spec in layout.specs[1:]]:
            raise MXNetError(f"The states of {parameter.name!r} are not those that the optimizer's create_state makes.")
        assert parameter._disk
        new = DiskTable(parameter.name, parameter._disk, layout.specs, layout.copies, slots)
        new.fill(parameter._arrays[0] if table is None else table, leaves)
        parameter._move(new)
        states[index] = with_leaves(layout.state, [Column(new, number) for number in range(1, len(layout.specs))])
        release_cached()
        return new

    def _require_lazy(self, index: int) -> None:
        if not (optimizer := self.updaters[0].optimizer)._is_lazy():
            raise MXNetError(
                f"{self._parameters[index].name!r} is on disk, and {type(optimizer).__name__} may change all of its "
                "rows in each step. Use a built-in optimizer with lazy_update."
            )

    def _copy_states(self) -> None:
        first, *others = self.updaters
        part = Updater(first.optimizer)
        part.states = {index: x for index, x in first.states.items() if index in self._in_memory(self._trained)}
        part._counts = first._counts
        for updater in others:
            updater.optimizer = first.optimizer
            updater.set_states(part.get_states())

    # Steps

    def _sum(self, replicas: list[Replica]) -> None:
        super()._sum([self._without_tables(replica) for replica in replicas])
        for index, *grads in zip(replicas[0].indices, *(replica.grads for replica in replicas)):
            if index in self._cached_states and len(grads) > 1:
                summed = total(grads, grads[0].context)
                for grad in grads:
                    grad._assign(summed)

    def _without_tables(self, replica: Replica) -> Replica:
        return replica.only([index not in self._cached_states for index in replica.indices])

    def update(self, replicas: list[Replica], with_sum: bool) -> None:
        if with_sum and self.store is not None:
            self._sum(replicas)
        if replicas[0].indices:
            self._changes.step(self._update_first, self.updaters[0].optimizer, *replicas[0][:3])
        for replica, updater in zip(map(self._without_tables, replicas[1:]), self.updaters[1:]):
            if replica.indices:
                updater(*replica[:3])

    def _update_first(self, indices: Sequence[int], grads: Sequence[NDArray], weights: Sequence[NDArray]) -> None:
        """Take one step for all weights, with each table's cache in the place of the table."""
        updater, grads, weights = self.updaters[0], list(grads), list(weights)
        with contextlib.ExitStack() as stack:
            for at, index in enumerate(indices):
                if index in self._cached_states:
                    table: Any = self._parameters[index]._table
                    self._require_lazy(index)
                    stack.enter_context(table.held())
                    grads[at], weights[at] = table.by_slot(on_host(grads[at])), table.cached[0]
                    stack.callback(updater.states.__setitem__, index, updater.states[index])
                    updater.states[index] = self._cached_states[index]
            updater(indices, grads, weights)

    # Saving

    def _loaded(self) -> None:
        self._place_tables()
        self._copy_states()

    def set_states(self, states: Any) -> None:
        self.updaters[0].set_states(states)
        self._loaded()

    def load_states(self, path: StrPath) -> None:
        self.updaters[0]._restore(lambda: load_lazily(path, always=True))
        self._loaded()

    def load_sharded(self, folder: StrPath) -> Any:
        disk = next(each._disk for each in self._parameters if each._disk)
        extra = checkpoint.load(folder, _sharding.holdings(self._parameters, self.updaters[0]), disk)
        self._loaded()
        return extra
