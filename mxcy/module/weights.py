"""Setting a module's weights, and updating them."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from mxcy import kvstore, optimizer
from mxcy._checkpoints import Params
from mxcy._files import StrPath, atomic_write, read_saved
from mxcy._tape import Scope
from mxcy.base import MXNetError, as_list
from mxcy.dense import NDArray
from mxcy.graph.node import in_order
from mxcy.kvstore import checkpoint
from mxcy.kvstore.arrays import ids_for, total
from mxcy.kvstore.tables.in_file import InFile
from mxcy.module.batches import as_array
from mxcy.symbol import Symbol


def label_inputs(symbol: Symbol) -> set[str]:
    """Return the variables that are named as labels, or that an operator takes as its label."""
    labels = {name for name in symbol.list_arguments() if name.endswith("label")}
    for node in in_order(symbol._heads):
        roles = node.op.input_names(len(node.inputs)) if node.op else ()
        labels.update(entry.node.name for role, entry in zip(roles, node.inputs) if role == "label")
    return labels


def copies(args: Params, auxs: Params) -> tuple[Params, Params]:
    return {name: array.copy() for name, array in args.items()}, {name: array.copy() for name, array in auxs.items()}


def warn_of_extras(given: Mapping[str, Any] | None, own: Collection[str]) -> None:
    if extras := [name for name in given or () if name not in own]:
        warnings.warn(f"The module has no {extras}. Pass allow_extra=True to skip them quietly.", stacklevel=3)


def matched(given: Mapping[str, Any] | None, own: Mapping[str, NDArray], complete: bool) -> dict[str, NDArray]:
    """Return the given values that are for arrays in `own`, once they fit and, if `complete`, none is missing."""
    found: dict[str, Any] = {name: values for name, values in (given or {}).items() if name in own}
    found = {name: values if isinstance(values, InFile) else as_array(values) for name, values in found.items()}
    if complete and (missing := [name for name in own if name not in found]):
        raise MXNetError(f"There are no values for {missing}. Give them, or pass allow_missing=True.")
    for name, values in found.items():
        if values.shape != own[name].shape:
            raise MXNetError(f"{name!r} has the shape {own[name].shape}, and the given values have {values.shape}.")
    return found


def checked_row_ids(row_ids: Mapping[str, Any], weights: Mapping[str, NDArray]) -> dict[str, list[Any]]:
    """Return what a `sparse_row_id_fn` returned, as lists of arrays."""
    if not isinstance(row_ids, Mapping):
        raise TypeError(f"sparse_row_id_fn must return a dict of row ids by weight, not {type(row_ids).__name__}.")
    checked = {}
    for name, ids in row_ids.items():
        if name not in weights:
            raise MXNetError(f"sparse_row_id_fn gave rows of {name!r}, and the weights are {list(weights)}.")
        parts = as_list(ids)
        checked[name] = [ids_for(weights[name], part, repr(name)) for part in parts or [[]]]
    return checked


class Gradients(NamedTuple):
    """The weights that are learnt, and for each its gradient from every context that has one."""

    names: list[str]
    weights: list[NDArray]
    parts: list[list[NDArray]]


class Learner:
    """An optimizer, with the store that gradients pass through.

    A `KVStore` is handed the module's own arrays and updates them in place. So there is no second copy of a weight
    that could fall behind, and nothing to pull. Any other store only sums, over its workers.
    """

    def __init__(
        self,
        group: Any,
        symbol: Symbol,
        store: kvstore.KVStoreBase | None,
        method: Any,
        settings: Mapping[str, Any],
        batch_size: int,
    ) -> None:
        self.store, self._group, weights = store, group, group.weights
        rescale = 1 / (batch_size * (store.num_workers if store and "async" not in store.type else 1))
        if isinstance(method, str):
            defaults = {"sym": symbol, "param_idx2name": dict(enumerate(weights)), "rescale_grad": rescale}
            method = optimizer.create(method, **{**defaults, **settings})
        elif not isinstance(method, optimizer.Optimizer):
            raise TypeError(f"optimizer must be a name or an Optimizer, not {type(method).__name__}.")
        elif method.rescale_grad != rescale:
            message = f"The optimizer's rescale_grad is {method.rescale_grad}. The mean over a batch needs {rescale}."
            warnings.warn(message, stacklevel=3)
        self._indices = _indices(method.idx2name, weights)
        self._updater = optimizer.get_updater(method)
        if isinstance(store, kvstore.DistKVStore):
            group.tables.enter(store, group, self._indices)
            store._set_updater(self._updater)
            return
        group.tables.take_whole(weights)
        if isinstance(store, kvstore.KVStore):
            store._share(weights, self._indices)
            store._set_updater(self._updater)
        elif store is not None:
            for name, weight in weights.items():
                store.broadcast(name, weight, out=weight)

    @property
    def optimizer(self) -> Any:
        return self._updater.optimizer

    def step(self, gradients: Gradients) -> None:
        """Update all the weights in one call of the optimizer."""
        names, weights, parts = gradients
        store = self.store
        if isinstance(store, kvstore.DistKVStore):
            store._step(names, parts)
            return
        if isinstance(store, kvstore.KVStore):
            store.push(names, parts)
            return
        with Scope(False, None):
            sums = [total(each, weight._spec.ctx) for each, weight in zip(parts, weights)]
            if store is not None:
                # Copied, so that a gradient that is still being added to keeps this worker's part alone.
                sums = [each.copy() for each in sums]
                for name, each in zip(names, sums):
                    store.pushpull(name, each)
            if names:
                self._updater([self._indices[name] for name in names], sums, weights)

    def save_states(self, path: StrPath) -> None:
        if isinstance(self.store, kvstore.KVStore):
            self.store.save_optimizer_states(path)
        else:
            with atomic_write(path) as file:
                file.write(self._updater.get_states())

    def load_states(self, path: StrPath) -> None:
        if isinstance(self.store, kvstore.KVStore):
            self.store.load_optimizer_states(path)
        else:
            self._updater.set_states(read_saved(path))

    def _holdings(self) -> checkpoint.Holdings:
        arrays = {name: [weight] for name, weight in self._group.weights.items()}
        arrays |= dict(zip(self._group.aux_dict, self._group.aux_arrays))
        items = [checkpoint.Item(name, self._indices.get(name), each[0]._spec, each) for name, each in arrays.items()]
        return checkpoint.Holdings(items, self._updater)

    def save_sharded(self, folder: StrPath, extra: Any) -> None:
        if isinstance(self.store, kvstore.DistKVStore):
            self.store.save_sharded(folder, extra)
        else:
            checkpoint.save(folder, self._holdings(), extra)

    def load_sharded(self, folder: StrPath) -> Any:
        if isinstance(self.store, kvstore.DistKVStore):
            return self.store.load_sharded(folder)
        return checkpoint.load(folder, self._holdings())


def _indices(idx2name: dict[int, str], names: Collection[str]) -> dict[str, int]:
    """Return each weight's index for the optimizer, and enter the new ones: other modules may use it too."""
    indices = {name: index for index, name in idx2name.items()}
    for name in names:
        if name not in indices:
            indices[name] = max(idx2name, default=-1) + 1
            idx2name[indices[name]] = name
    return indices
