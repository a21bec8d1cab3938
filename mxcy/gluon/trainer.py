"""Applying an optimizer to parameters."""

import os
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, BinaryIO

from mxcy import kvstore as stores
from mxcy import optimizer as optimizers
from mxcy._core import backlog
from mxcy._core.dispatch import set_recording
from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.gluon import _sharding
from mxcy.gluon._on_disk import OnDisk
from mxcy.gluon._updating import OnContexts, OnLocalStore, OnOtherStore, OnRanks, Replica
from mxcy.gluon.parameter import Parameter
from mxcy.kvstore.compression import compressor_for

__all__ = ["Trainer"]

_is_fresh = attrgetter("fresh")


class Trainer:
    """Updates `params` from their gradients, with an optimizer or the name of one and its `optimizer_params`.

    The gradients of several contexts are summed through `kvstore`, a store or the name of one, unless that is None.
    Each context then updates its own copy. With `update_on_kvstore`, the default for a store that is not given by
    name, the store updates and the contexts copy from it.

    With a dist store, every rank makes the Trainer, and takes over rank 0's values. Parameters with row_sparse values
    or gradients are then sharded. `compression_params` go to the store's `set_gradient_compression`.

    As in MXNet, a subclass may override the halves of `step`: `_allreduce_grads()` and `_update(ignore_stale_grad)`.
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
        depths = {each: at for at, each in enumerate(params.values() if isinstance(params, Mapping) else params)}
        if not isinstance(optimizer, optimizers.Optimizer):
            optimizer = optimizers.create(optimizer, **optimizer_params or {})
        elif optimizer_params:
            raise ValueError("optimizer_params go with the name of an optimizer, not with one that is already made.")
        optimizer.param_dict = dict(enumerate(self._params))
        self._scale = optimizer.rescale_grad
        self._updating = _updating_for(self._params, depths, optimizer, kvstore, compression_params, update_on_kvstore)
        # Set by `contrib.amp.init_trainer`.
        self._loss_scaler: Any = None
        self._waiting: list[Parameter] = []
        self._replicas: list[Replica] | None = None
        if self._updating.is_distributed:
            self._prepare()

    # MXNet's subclasses and libraries read these.

    @property
    def _updaters(self) -> list[optimizers.Updater]:
        return self._updating.updaters

    @property
    def _optimizer(self) -> Any:
        return self._updating.updaters[0].optimizer

    @_optimizer.setter
    def _optimizer(self, optimizer: Any) -> None:
        for updater in self._updating.updaters:
            updater.optimizer = optimizer

    @property
    def _kvstore(self) -> Any:
        return self._updating.store

    @property
    def _update_on_kvstore(self) -> bool:
        return self._updating.is_on_store

    @property
    def _contexts(self) -> list[Context]:
        return self._updating.contexts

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
        self._rescale(batch_size)
        reduce, update = self._allreduce_grads, self._update
        if getattr(reduce, "__func__", None) is _OWN_REDUCE and getattr(update, "__func__", None) is _OWN_UPDATE:
            self._advance(ignore_stale_grad, True)
            return
        self._to_update(ignore_stale_grad)
        reduce()
        update(ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """Do the first half of `step`: give every context the sum of the gradients, as for clipping them."""
        self._require_halves()
        self._allreduce_grads()

    def update(self, batch_size: float, ignore_stale_grad: bool = False) -> None:
        """Do the second half of `step`, after `allreduce_grads`."""
        self._require_halves()
        self._rescale(batch_size)
        self._update(ignore_stale_grad)

    def _require_halves(self) -> None:
        if self._replicas is None:
            self._prepare()
        if self._updating.why_no_halves:
            raise MXNetError(self._updating.why_no_halves)

    def _rescale(self, batch_size: float) -> None:
        if not batch_size > 0:
            raise ValueError(f"batch_size must be positive, not {batch_size}.")
        self._updating.updaters[0].optimizer.rescale_grad = self._scale / batch_size

    def _allreduce_grads(self) -> None:
        """Sum the gradients, unless that is one with the update."""
        replicas = self._replicas or self._prepare()
        if not self._updating.why_no_halves:
            self._updating.sum(replicas)

    def _update(self, ignore_stale_grad: bool = False) -> None:
        self._advance(ignore_stale_grad, bool(self._updating.why_no_halves))

    def _advance(self, ignore_stale_grad: bool, with_sum: bool) -> None:
        replicas = self._to_update(ignore_stale_grad)
        self._updating.has_sums = False
        was_recording = set_recording(False)
        try:
            if self._self_listing:
                replicas = [replica.as_listed_by(self._self_listing) for replica in replicas]
            if self._loss_scaler is None or self._loss_scaler.allows_step(self, replicas):
                self._updating.update(replicas, with_sum)
            for replica in replicas:
                for leaf in replica.leaves:
                    leaf.fresh = False
        finally:
            set_recording(was_recording)

    def _to_update(self, ignore_stale_grad: bool) -> list[Replica]:
        replicas = self._replicas or self._prepare()
        if backlog.held:
            backlog.check(grad for replica in replicas for grad in replica.grads)
        if self._waiting and not ignore_stale_grad:
            self._waiting[0].list_data()
        if len(replicas) == 1 and all(map(_is_fresh, replicas[0].leaves)):
            return replicas
        for replica in () if ignore_stale_grad else replicas:
            for index, weight, leaf in zip(replica.indices, replica.weights, replica.leaves):
                if not leaf.fresh:
                    raise UserWarning(
                        f"No backward pass since the last step has reached parameter {self._params[index].name!r} on "
                        f"{weight.context}. If the model leaves it out on purpose, pass ignore_stale_grad=True."
                    )
        return self._updating.with_news(replicas)

    # What steps work on

    def _forget(self) -> None:
        self._replicas = None

    def _prepare(self) -> list[Replica]:
        for parameter in self._params:
            parameter._check_lent()
        trained = {index: each for index, each in enumerate(self._params) if each.grad_req != "null"}
        self._waiting = [each for each in trained.values() if not each._arrays]
        trained = {index: each for index, each in trained.items() if each._arrays}
        contexts = next((each.list_ctx() for each in trained.values()), self._contexts)
        for parameter in trained.values():
            if set(parameter.list_ctx()) != set(contexts):
                raise MXNetError(
                    f"Parameter {parameter.name!r} is on {parameter.list_ctx()}, and others on {contexts}."
                )
        self._updating.prepare(trained, contexts)
        self._self_listing = {
            index: each for index, each in trained.items() if each._overrides("list_data", "list_grad")
        }

        replicas = []
        for ctx in contexts or [None]:
            weights = [parameter._held_on(ctx) for parameter in trained.values()]
            leaves = [weight._source[0] for weight in weights]
            replicas.append(Replica(list(trained), [leaf.grad for leaf in leaves], weights, leaves))
        for parameter in self._params:
            parameter._watchers.add(self)
        self._replicas = replicas
        return replicas

    # Saving

    def _prepared(self) -> Any:
        if self._replicas is None:
            self._prepare()
        return self._updating

    def get_states(self) -> bytes:
        """Return what `save_states` would write. With a dist store, a rank that asks gets those of all ranks."""
        return self._prepared().get_states()

    def set_states(self, states: bytes | bytearray | memoryview) -> None:
        """Like `load_states`, for what `get_states` returned. With a dist store, every rank calls this."""
        self._prepared().set_states(states)

    def save_states(self, fname: StrPath | BinaryIO) -> None:
        """Save the optimizer's settings, states and update counts, atomically. Parameters are saved on their own."""
        self._prepared().save_states(fname)

    def load_states(self, fname: StrPath) -> None:
        """Go on from where `save_states` was called. The parameters keep their own `lr_mult` and `wd_mult`."""
        updating = self._prepared()
        try:
            updating.load_states(fname)
        except MXNetError as error:
            raise MXNetError(f"{os.fspath(fname)}: {error}") from None

    def save_sharded(self, folder: StrPath, extra: Any = None, incremental: bool = False) -> None:
        """Save the parameters, the optimizer and `extra`, which is plain data, as one atomic checkpoint.

        With a dist store every rank calls this, and writes its own part. Any number of ranks can load the folder.
        With `incremental`, only the rows that have changed since the last such save into the folder are written.
        """
        self._prepared().save_sharded(folder, extra, incremental)

    def load_sharded(self, folder: StrPath) -> Any:
        """Go on from `save_sharded`, and return its `extra`. The parameters must have the same names and shapes."""
        _sharding.finish_deferred(self._params, folder)
        return self._prepared().load_sharded(folder)

    def __getstate__(self) -> dict[str, Any]:
        # A copy has to find, and watch, the copies of the parameters.
        return vars(self) | {"_replicas": None}


# A step whose halves are both these does them in one pass.
_OWN_REDUCE, _OWN_UPDATE = Trainer._allreduce_grads, Trainer._update


def _updating_for(
    parameters: list[Parameter],
    depths: Mapping[Parameter, int],
    optimizer: optimizers.Optimizer,
    kvstore: Any,
    compression: dict[str, Any] | None,
    is_on_store: bool | None,
) -> OnContexts:
    """Return the way of updating that a Trainer's arguments ask for."""
    compression = compression if compressor_for(compression) else None
    store = stores.create(kvstore) if kvstore and isinstance(kvstore, str) else kvstore or None
    can_update = store is not None and store.is_capable(stores.KVStoreBase.OPTIMIZER)
    if compression and store is not None:
        store.set_gradient_compression(compression)
    if isinstance(store, stores.DistKVStore) and store._is_async:
        if is_on_store is False:
            raise ValueError("dist_async updates the weights in the store, so update_on_kvstore cannot be False.")
        is_on_store = True
    if is_on_store is None:
        is_on_store = can_update and not isinstance(kvstore, str)
    if is_on_store and not can_update:
        raise ValueError(f"update_on_kvstore needs a store that can run an optimizer, not {kvstore!r}.")
    is_plain = type(store) is stores.KVStore
    arguments = parameters, optimizer, kvstore if is_plain else store, compression
    if [each for each in parameters if each._find_disk()]:
        if store is not None and not is_plain:
            _sharding.refuse_disk(parameters, f"The store {store.type!r} keeps its tables in memory.")
        return OnDisk(*arguments)
    if isinstance(store, stores.DistKVStore):
        return OnRanks(depths, bool(is_on_store), *arguments)
    return (OnContexts if not is_on_store else OnLocalStore if is_plain else OnOtherStore)(*arguments)
