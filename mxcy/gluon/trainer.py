"""Applying an optimizer to parameters."""

import os
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from mxcy import kvstore as stores
from mxcy import optimizer as optimizers
from mxcy._core import backlog
from mxcy._core.dispatch import set_recording
from mxcy._files import StrPath, atomic_write, read_saved
from mxcy._tape import Leaf
from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.dense.array import zeros_of
from mxcy.gluon import _sharding
from mxcy.gluon.parameter import Parameter
from mxcy.kvstore.compression import compressor_for
from mxcy.kvstore.server import APPLY, SUM_ONLY, UPDATE
from mxcy.ndarray import NDArray, load_frombuffer

__all__ = ["Trainer"]

_is_fresh = attrgetter("fresh")


class _Replica(NamedTuple):
    """The trained parameters on one context, as parallel lists."""

    indices: list[int]
    grads: list[NDArray]
    weights: list[NDArray]
    leaves: list[Leaf]

    def only(self, kept: Sequence[bool]) -> "_Replica":
        return _Replica._make([item for item, keep in zip(column, kept) if keep] for column in self)


class Trainer:
    """Updates `params` from their gradients, with an optimizer or the name of one and its `optimizer_params`.

    The gradients of several contexts are summed through `kvstore`, a store or the name of one, unless that is None.
    Each context then updates its own copy. With `update_on_kvstore`, the default for a store that is not given by
    name, the store updates and the contexts copy from it.

    With a dist store, every rank makes the Trainer, and takes over rank 0's values. Parameters with row_sparse values
    or gradients are then sharded. `compression_params` go to the store's `set_gradient_compression`.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: Any,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: dict[str, Any] | None = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        listed = [params[name] for name in sorted(params)] if isinstance(params, Mapping) else params
        if not isinstance(listed, list | tuple) or not all(isinstance(each, Parameter) for each in listed):
            raise ValueError("A Trainer takes a list or dict of Parameters, such as net.collect_params().")
        self._params = list(dict.fromkeys(listed))
        # A model lists its parameters roughly in the order of its layers, which their names do not keep.
        self._depths = {each: at for at, each in enumerate(params.values() if isinstance(params, Mapping) else params)}
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, **optimizer_params or {})
        elif optimizer_params:
            raise ValueError("optimizer_params go with the name of an optimizer, not with one that is already made.")
        optimizer.param_dict = dict(enumerate(self._params))
        self._optimizer, self._scale = optimizer, optimizer.rescale_grad
        self._updaters = [optimizers.get_updater(optimizer)]

        self._compression = compression_params if compressor_for(compression_params) else None
        self._given_store: Any = kvstore or None
        store = stores.create(kvstore) if kvstore and isinstance(kvstore, str) else self._given_store
        can_update = store is not None and store.is_capable(stores.KVStoreBase.OPTIMIZER)
        self._is_distributed = isinstance(store, stores.DistKVStore)
        if self._compression and store is not None:
            store.set_gradient_compression(self._compression)
        if isinstance(store, stores.DistKVStore) and store._is_async:
            if update_on_kvstore is False:
                raise ValueError("dist_async updates the weights in the store, so update_on_kvstore cannot be False.")
            update_on_kvstore = True
        if update_on_kvstore is None:
            update_on_kvstore = can_update and not isinstance(kvstore, str)
        if update_on_kvstore and not can_update:
            raise ValueError(f"update_on_kvstore needs a store that can run an optimizer, not {kvstore!r}.")
        self._update_on_kvstore = bool(update_on_kvstore)
        # A local store that only this trainer sees is made when it is needed, and again when the arrays change.
        self._owns_store = isinstance(kvstore, str) and type(store) is stores.KVStore
        self._kvstore: Any = None if self._owns_store else store
        self._stored: set[int] = set()
        self._summed = False
        # Set by `contrib.amp.init_trainer`.
        self._loss_scaler: Any = None
        # The weights' write counts after the last step, where a store updates copies of its own.
        self._versions: dict[int, int] = {}
        self._contexts: list[Context] = []
        self._waiting: list[Parameter] = []
        self._replicas: list[_Replica] | None = None
        if self._is_distributed:
            self._prepare()

    @property
    def optimizer(self) -> Any:
        """The optimizer."""
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The optimizer's present learning rate."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Change the optimizer's learning rate."""
        self._optimizer.set_learning_rate(lr)

    # Steps

    def step(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Sum the gradients over the contexts, divide them by `batch_size`, and update the parameters.

        A gradient that no `backward` has written since the last step is an error, and then nothing changes. With
        `ignore_stale_grad`, its parameter is skipped.
        """
        self._advance(batch_size, ignore_stale_grad, True)

    def allreduce_grads(self) -> None:
        """Do the first half of `step`: give every context the sum of the gradients, as for clipping them."""
        self._refuse_halves()
        replicas = self._replicas or self._prepare()
        if self._is_distributed:
            self._step_together(self._fresh(replicas, True), SUM_ONLY)
            self._summed = True
        elif self._kvstore is not None:
            self._exchange(self._fresh(replicas, True))
            self._summed = True

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Do the second half of `step`, after `allreduce_grads`."""
        self._refuse_halves()
        self._advance(batch_size, ignore_stale_grad, False)

    def _refuse_halves(self) -> None:
        if self._update_on_kvstore:
            raise MXNetError("With update_on_kvstore, summing and updating are one. Call step, or turn it off.")

    def _advance(self, batch_size: float, ignore_stale_grad: bool, exchange: bool) -> None:
        if not batch_size > 0:
            raise ValueError(f"batch_size must be positive, not {batch_size}.")
        replicas = self._replicas or self._prepare()
        if backlog.held:
            backlog.check(grad for replica in replicas for grad in replica.grads)
        if self._waiting and not ignore_stale_grad:
            self._waiting[0].list_data()
        if len(replicas) > 1 or not all(map(_is_fresh, replicas[0].leaves)):
            replicas = self._fresh(replicas, ignore_stale_grad)
            self._summed = False
        self._optimizer.rescale_grad = self._scale / batch_size
        was_recording = set_recording(False)
        try:
            if self._loss_scaler is not None and not self._loss_scaler.allows_step(self, replicas):
                updated = True
            elif updated := self._is_distributed:
                self._step_together(replicas, UPDATE if exchange else APPLY)
            else:
                updated = exchange and self._kvstore is not None and self._exchange(replicas)
            for (indices, grads, weights, leaves), updater in zip(replicas, self._updaters):
                if indices and not updated:
                    updater(indices, grads, weights)
                for leaf in leaves:
                    leaf.fresh = False
        finally:
            set_recording(was_recording)

    def _fresh(self, replicas: list[_Replica], ignore_stale_grad: bool) -> list[_Replica]:
        """Return the parts of `replicas` that are to be updated."""
        for replica in () if ignore_stale_grad else replicas:
            for index, weight, leaf in zip(replica.indices, replica.weights, replica.leaves):
                if not leaf.fresh:
                    raise UserWarning(
                        f"No backward pass since the last step has reached parameter {self._params[index].name!r} on "
                        f"{weight.context}. If the model leaves it out on purpose, pass ignore_stale_grad=True."
                    )
        if self._kvstore is None:
            return [replica.only([leaf.fresh for leaf in replica.leaves]) for replica in replicas]
        # Copies must stay equal, so all follow if one has news. A stale gradient then counts as zero.
        kept = []
        for leaves in zip(*(replica.leaves for replica in replicas)):
            kept.append(self._kvstore.num_workers > 1 or any(leaf.fresh for leaf in leaves))
            for leaf in leaves if kept[-1] and not self._summed else ():
                if not leaf.fresh:
                    leaf.grad._assign(zeros_of(leaf.grad._spec))
        return [replica.only(kept) for replica in replicas]

    def _step_together(self, replicas: list[_Replica], mode: str) -> None:
        """Send the gradients through a dist store, which also updates the weights unless it is only to sum."""
        indices, parts = replicas[0].indices, list(zip(*(replica.grads for replica in replicas)))
        if mode != UPDATE and any(self._params[index]._table for index in indices):
            raise MXNetError("The gradients of sharded tables are summed where their rows are. Call step.")
        fresh = zip(*([leaf.fresh for leaf in replica.leaves] for replica in replicas))
        absent = [index for index, flags in zip(indices, fresh) if True not in flags]
        self._kvstore._step(indices, [each[:1] for each in parts] if mode == APPLY else parts, absent, mode)

    def _exchange(self, replicas: list[_Replica]) -> bool:
        """Send the gradients through the store. Return whether that has updated the weights too."""
        indices, grads = replicas[0].indices, list(zip(*(replica.grads for replica in replicas)))
        if not self._update_on_kvstore:
            for index, copies in zip(indices, grads):
                self._kvstore.pushpull(index, list(copies))
            return False
        for index, weight in zip(indices, replicas[0].weights):
            if self._versions.get(index, weight._version) != weight._version:
                raise MXNetError(f"Parameter {self._params[index].name!r} was changed, but not its copy in the store.")
        weights = [self._params[index].list_data() for index in indices]
        # Our own store takes all keys at once, so that the weights share one step of the optimizer.
        if type(self._kvstore) is stores.KVStore:
            self._kvstore.pushpull(indices, grads, out=weights)
        else:
            for index, copies, out in zip(indices, grads, weights):
                self._kvstore.pushpull(index, list(copies), out=out)
        self._versions |= {index: each[0]._version for index, each in zip(indices, weights) if index in self._versions}
        return True

    # What steps work on

    def _forget(self) -> None:
        self._replicas = None

    def _prepare(self) -> list[_Replica]:
        for parameter in self._params:
            parameter._check_lent()
            if not self._is_distributed and parameter.grad_req != "null":
                parameter._take_whole()
        trained = {index: each for index, each in enumerate(self._params) if each.grad_req != "null"}
        self._waiting = [each for each in trained.values() if not each._arrays]
        trained = {index: each for index, each in trained.items() if each._arrays}
        contexts = next((each.list_ctx() for each in trained.values()), self._contexts)
        for parameter in trained.values():
            if set(parameter.list_ctx()) != set(contexts):
                raise MXNetError(
                    f"Parameter {parameter.name!r} is on {parameter.list_ctx()}, and others on {contexts}."
                )
        if contexts != self._contexts:
            states = self._updaters[0].get_states() if self._updaters[0].states else None
            self._contexts, self._updaters = contexts, [optimizers.get_updater(self._optimizer) for _ in contexts]
            if states is not None:
                for updater in self._updaters:
                    updater.set_states(states)
        if self._owns_store:
            self._kvstore, self._stored = stores.create(self._given_store) if len(contexts) > 1 else None, set()
            if self._kvstore is not None and self._compression:
                self._kvstore.set_gradient_compression(self._compression)
        if self._is_distributed:
            _sharding.enter(self._kvstore, self._params, self._depths, self._stored, self._updaters[0])
        elif self._kvstore is not None:
            self._fill_store(trained)

        replicas = []
        for ctx in contexts or [None]:
            weights = [parameter._held_on(ctx) for parameter in trained.values()]
            leaves = [weight._source[0] for weight in weights]
            replicas.append(_Replica(list(trained), [leaf.grad for leaf in leaves], weights, leaves))
        for parameter in self._params:
            parameter._watchers.add(self)
        self._replicas = replicas
        return replicas

    def _fill_store(self, trained: dict[int, Parameter]) -> None:
        store, is_local = self._kvstore, type(self._kvstore) is stores.KVStore
        if is_local and self._update_on_kvstore:
            # The store works on the first context's own arrays, so it cannot miss a `set_data`.
            weights = {index: each._arrays[0] for index, each in enumerate(self._params) if each._arrays}
            store._share(weights, {index: index for index in weights})
            store._set_updater(self._updaters[0])
            return
        if is_local and store._updater is not None:
            raise MXNetError(
                "The store has an optimizer, so it cannot just sum gradients. Pass update_on_kvstore=True."
            )
        if store.num_workers > 1:
            _sharding.refuse_growing(self._params)
        if self._update_on_kvstore and not self._stored:
            store.set_optimizer(self._optimizer)
        for index in sorted(trained.keys() - self._stored):
            copies = trained[index].list_data()
            if is_local:
                store.init(index, copies[0].grad)
            else:
                store.broadcast(index, copies[0], copies)
            if self._update_on_kvstore:
                self._versions[index] = copies[0]._version
            self._stored.add(index)

    # Saving

    def _store_with_states(self) -> Any:
        is_local = self._owns_store or type(self._kvstore) is stores.KVStore
        if not self._is_distributed and (is_local or not self._update_on_kvstore):
            return None
        self._prepare()
        return self._kvstore

    def get_states(self) -> bytes:
        """Return what `save_states` would write. With a dist store, a rank that asks gets those of all ranks."""
        if self._store_with_states() is None:
            return self._updaters[0].get_states(dump_optimizer=True)
        return self._dist_store()._get_states()

    def set_states(self, states: bytes | bytearray | memoryview) -> None:
        """Like `load_states`, for what `get_states` returned. With a dist store, every rank calls this."""
        if self._store_with_states() is not None:
            self._dist_store()._restore_states(lambda: load_frombuffer(states))
        else:
            for updater in self._updaters:
                updater.optimizer = self._updaters[0].optimizer
                updater._restore(lambda: load_frombuffer(states))
        self._optimizer = self._updaters[0].optimizer

    def _dist_store(self) -> stores.DistKVStore:
        if not self._is_distributed:
            raise MXNetError(f"The store {self._kvstore.type!r} keeps the optimizer's states. Use save_states.")
        return self._kvstore

    def save_states(self, fname: StrPath) -> None:
        """Save the optimizer's settings, states and update counts, atomically. Parameters are saved on their own."""
        if (store := self._store_with_states()) is not None:
            store.save_optimizer_states(fname, dump_optimizer=True)
            return
        states = self.get_states()
        with atomic_write(fname) as file:
            file.write(states)

    def load_states(self, fname: StrPath) -> None:
        """Go on from where `save_states` was called. The parameters keep their own `lr_mult` and `wd_mult`."""
        if (store := self._store_with_states()) is not None:
            store.load_optimizer_states(fname)
            self._optimizer = self._updaters[0].optimizer
            return
        try:
            self.set_states(read_saved(fname))
        except MXNetError as error:
            raise MXNetError(f"{os.fspath(fname)}: {error}") from None

    def save_sharded(self, folder: StrPath, extra: Any = None) -> None:
        """Save the parameters, the optimizer and `extra`, which is plain data, as one atomic checkpoint.

        With a dist store every rank calls this, and writes its own part. Any number of ranks can load the folder.
        """
        self._prepare()
        if self._is_distributed:
            self._kvstore.save_sharded(folder, extra)
        else:
            stores.checkpoint.save(folder, self._holdings(), extra)

    def load_sharded(self, folder: StrPath) -> Any:
        """Go on from `save_sharded`, and return its `extra`. The parameters must have the same names and shapes."""
        _sharding.finish_deferred(self._params, folder)
        self._prepare()
        if self._is_distributed:
            extra = self._kvstore.load_sharded(folder)
        else:
            extra = stores.checkpoint.load(folder, self._holdings())
            for updater in self._updaters[1:]:
                updater.optimizer = self._updaters[0].optimizer
                updater.set_states(self._updaters[0].get_states())
        self._optimizer = self._updaters[0].optimizer
        return extra

    def _holdings(self) -> stores.checkpoint.Holdings:
        if self._store_with_states() is not None:
            raise MXNetError(f"The store {self._kvstore.type!r} keeps the optimizer's states. Use save_states.")
        return _sharding.holdings(self._params, self._updaters[0])

    def __getstate__(self) -> dict[str, Any]:
        # A copy has to find, and watch, the copies of the parameters.
        return vars(self) | {"_replicas": None}
