"""A module's tables in an MPI job. The bound arrays stay empty, and each run gets the rows that it reads."""

import functools
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mxcy import initializer
from mxcy._tape import Scope
from mxcy.base import DENSE, ROW_SPARSE, MXNetError
from mxcy.dense import NDArray
from mxcy.dense.array import zeros_of
from mxcy.executor import Executor
from mxcy.graph.node import in_order
from mxcy.kvstore import DistKVStore
from mxcy.kvstore.launcher import has_other_ranks
from mxcy.kvstore.tables.disk import active_disk
from mxcy.kvstore.tables.in_file import InFile
from mxcy.kvstore.tables.lazy_init import lazy_init_for
from mxcy.kvstore.tables.remote import Sharded, Table, Unfetched, whole_of
from mxcy.kvstore.tables.row_fetch import RowFetcher, looks_up
from mxcy.symbol import Symbol


def lookup_tables(symbol: Symbol, weights: Collection[str]) -> set[str]:
    """Return the dense weights that are to be bound as row_sparse: in a job, those that only sparse lookups read."""
    if active_disk.get():
        raise MXNetError("tables_on_disk is for Gluon. Load the symbol as a SymbolBlock, or bind outside the block.")
    reads: dict[bool, set[str]] = {True: set(), False: set()}
    for node in in_order(symbol._heads) if has_other_ranks() else ():
        for at, entry in enumerate(node.inputs):
            if entry.node.op is None and entry.node.attrs.get("__storage_type__", "0") == "0":
                reads[looks_up(node, at) and getattr(node.op, "sparse_grad", False)].add(entry.node.name)
    return (reads[True] - reads[False]).intersection(weights)


class Tables:
    """Where the rows of weights come from. Modules that share their weights share this too."""

    def __init__(self, made_sparse: set[str]) -> None:
        self.made_sparse = made_sparse
        self.remote: dict[str, Table] = {}
        # The ids that `prepare` was last given.
        self.named: dict[str, Any] = {}
        self._store: DistKVStore | None = None
        # Whether an optimizer of this process updates the arrays. It would never see rows that lie elsewhere.
        self._are_whole = False
        self._served: weakref.WeakSet[Executor] = weakref.WeakSet()

    def _put(self, name: str, table: Table | None) -> None:
        if table is not None:
            self.remote[name] = table
        elif self.remote.pop(name, None) is None:
            return
        for executor in self._served:
            executor._supply = None

    def serve(self, executors: Sequence[Executor]) -> None:
        """Have executors fetch their rows."""
        for executor in executors:
            if executor._supply is None:
                supply = RowFetcher(executor._heads, executor._variables, self.remote, self.remote)
                executor._supply = functools.partial(supply.fill, tables=self.remote, named=self.named)
                self._served.add(executor)

    def assign(self, name: str, array: NDArray, values: Any) -> None:
        """Give a weight or an auxiliary state new values. Once there is a dist store, they are rank 0's."""
        if isinstance(values, InFile) and (
            self._are_whole or array.stype != ROW_SPARSE or array._spec.dtype.kind != "f"
        ):
            values = values.copy()
        if self._store is not None and name in self._store._held:
            self._store._set(name, values)
        elif isinstance(values, NDArray):
            self._put(name, None)
            if values is not array:
                array._assign(values)
        else:
            self._put(name, values)

    def initialize(self, desc: initializer.InitDesc, array: NDArray, fill: Any) -> None:
        """Have `fill` make the values, or for a table only note how it would."""
        own, rule = desc.attrs.get("__init__"), None
        if has_other_ranks() and array.stype == ROW_SPARSE and not self._are_whole and (own or desc.endswith("weight")):
            rule = lazy_init_for(initializer.create(own) if own else fill, desc, array._spec)
        values = rule or (array if self._store is None else zeros_of(array._spec))
        if isinstance(values, NDArray):
            fill(desc, values)
        self.assign(str(desc), array, values)

    def described(self, weights: dict[str, NDArray]) -> dict[str, Any]:
        """Return the weights in the storage types that the symbol gives them. Remote tables are `Unfetched`."""
        found: dict[str, Any] = dict(weights)
        with Scope(False, None):
            for name in weights.keys() & (self.remote.keys() | self.made_sparse):
                spec = weights[name]._spec.replace(stype=DENSE if name in self.made_sparse else None)
                found[name] = Unfetched(self.remote[name], spec) if name in self.remote else found[name].tostype(DENSE)
        return found

    def take_whole(self, weights: Mapping[str, NDArray]) -> None:
        """Hold all the rows in this process."""
        with Scope(False, None):
            for name, table in list(self.remote.items()):
                weights[name]._assign(whole_of(table, weights[name]._spec))
                self._put(name, None)
        self._store, self._are_whole = None, True

    def enter(self, store: DistKVStore, group: Any, indices: Mapping[str, int]) -> None:
        """Start a store with an executor group's weights and auxiliary states."""
        names, _, parts = group.gradients
        sparse = {name for name, grads in zip(names, parts) if grads[0].stype == ROW_SPARSE}
        arrays = {name: [weight] for name, weight in group.weights.items()} | dict(
            zip(group.aux_dict, group.aux_arrays)
        )
        values = []
        for name, copies in arrays.items():
            spec = copies[0]._spec.replace(stype=ROW_SPARSE if name in sparse else None)
            values.append(store._described(name, name, spec, indices.get(name), copies, name in names))
        if store is self._store:
            return
        store._declare(values)
        for value in values:
            array = arrays[value.name][0]
            store._set(value.key, self.remote.get(value.name, array))
            if value.is_table:
                self._put(value.name, Sharded(store, value))
                if array.stype == ROW_SPARSE:
                    with Scope(False, None):
                        array._assign(zeros_of(array._spec))
        self._store, self._are_whole = store, False
