"""The ways in which a Trainer updates: on each context, in a store of this process, or through a dist store.

The one for tables on disk is in `_on_disk`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

from mxcy import kvstore as stores
from mxcy._files import StrPath
from mxcy._tape import Leaf
from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.dense.array import zeros_of
from mxcy.gluon import _sharding
from mxcy.gluon.parameter import Parameter
from mxcy.kvstore import checkpoint
from mxcy.kvstore.mpi.server import APPLY, SUM_ONLY, UPDATE
from mxcy.ndarray import NDArray, load, load_frombuffer, save
from mxcy.numpy._handles import as_nd
from mxcy.optimizer import Optimizer, get_updater

_ONE_WITH_THE_UPDATE = "With update_on_kvstore, summing and updating are one. Call step, or turn it off."


class Replica(NamedTuple):
    """The trained parameters on one context, as parallel lists."""

    indices: list[int]
    grads: list[NDArray]
    weights: list[NDArray]
    leaves: list[Leaf]

    def only(self, kept: Sequence[bool]) -> "Replica":
        return Replica._make([item for item, keep in zip(column, kept) if keep] for column in self)

    def as_listed_by(self, parameters: Mapping[int, Parameter]) -> "Replica":
        """Return a replica in which some parameters' arrays are what their own `list_data` and `list_grad` give."""
        grads, weights = list(self.grads), list(self.weights)
        for at, index in enumerate(self.indices):
            if parameter := parameters.get(index):
                copy = parameter.list_ctx().index(weights[at].context)
                grads[at] = as_nd(parameter.list_grad()[copy])
                if parameter._overrides("list_data"):
                    weights[at] = as_nd(parameter.list_data()[copy])
        return self._replace(grads=grads, weights=weights)


def _by_parameter(replicas: list[Replica]) -> list[tuple[NDArray, ...]]:
    return list(zip(*(replica.grads for replica in replicas)))


class OnContexts:
    """Each context updates its own copy, after the store, if there is one, has summed the gradients.

    `store` may be the name of a local one. That is made when there are several contexts, and again when arrays change.
    """

    is_distributed = is_on_store = False
    # Unless empty, the reason why gradients cannot be summed before the update.
    why_no_halves = ""

    def __init__(self, parameters: list[Parameter], optimizer: Optimizer, store: Any, compression: Any) -> None:
        self._parameters, self._compression = parameters, compression
        self._store_name = store if isinstance(store, str) else None
        self.store: Any = None if self._store_name else store
        self.updaters = [get_updater(optimizer)]
        self.contexts: list[Context] = []
        # Whether the gradients are sums already.
        self.has_sums = False
        self._stored: set[int] = set()
        self._changes = checkpoint.Changes()

    def prepare(self, trained: dict[int, Parameter], contexts: list[Context]) -> None:
        """Follow the parameters to their present arrays."""
        for parameter in self._in_memory(trained).values():
            parameter._take_whole()
        self._move_to(contexts)
        if self._store_name:
            self.store, self._stored = stores.create(self._store_name) if len(contexts) > 1 else None, set()
            if self.store is not None and self._compression:
                self.store.set_gradient_compression(self._compression)
        if self.store is not None:
            if self.store.num_workers > 1:
                _sharding.refuse_growing(self._parameters)
            self._fill_store(self._in_memory(trained))

    def _in_memory(self, trained: dict[int, Parameter]) -> dict[int, Parameter]:
        _sharding.refuse_disk(trained.values(), "Make the Trainer in the block too, or after it.")
        return trained

    def _move_to(self, contexts: list[Context]) -> None:
        if contexts == self.contexts:
            return
        self.contexts = contexts
        # Each state then follows its weight at the next step.
        self.updaters[0]._ready.clear()
        if not (self.is_on_store or self.is_distributed):
            self.updaters[1:] = [get_updater(self.updaters[0].optimizer) for _ in contexts[1:]]
            self._copy_states()

    def _copy_states(self) -> None:
        first, *others = self.updaters
        states = first.get_states() if others else b""
        for updater in others:
            updater.optimizer = first.optimizer
            updater.set_states(states)

    def _fill_store(self, trained: dict[int, Parameter]) -> None:
        is_plain = type(self.store) is stores.KVStore
        if is_plain and self.store._updater is not None:
            raise MXNetError(
                "The store has an optimizer, so it cannot just sum gradients. Pass update_on_kvstore=True."
            )
        for index in sorted(trained.keys() - self._stored):
            copies = as_nd(trained[index].list_data())
            if is_plain:
                self.store.init(index, copies[0].grad)
            else:
                self.store.broadcast(index, copies[0], copies)
            self._stored.add(index)

    def with_news(self, replicas: list[Replica]) -> list[Replica]:
        """Return the parts of `replicas` that are to be updated."""
        if self.store is None:
            return [replica.only([leaf.fresh for leaf in replica.leaves]) for replica in replicas]
        # Copies must stay equal, so all follow if one has news. A stale gradient then counts as zero.
        kept = []
        for leaves in zip(*(replica.leaves for replica in replicas)):
            kept.append(self.store.num_workers > 1 or any(leaf.fresh for leaf in leaves))
            for leaf in leaves if kept[-1] and not self.has_sums else ():
                if not leaf.fresh:
                    leaf.grad._assign(zeros_of(leaf.grad._spec))
        return [replica.only(kept) for replica in replicas]

    def sum(self, replicas: list[Replica]) -> None:
        """Give every context the sums of the gradients."""
        if self.store is not None:
            self._sum(self.with_news(replicas))
            self.has_sums = True

    def _sum(self, replicas: list[Replica]) -> None:
        for index, copies in zip(replicas[0].indices, _by_parameter(replicas)):
            self.store.pushpull(index, list(copies))

    def update(self, replicas: list[Replica], with_sum: bool) -> None:
        """Take the optimizer's step. Without `with_sum`, the gradients are sums already."""
        if with_sum and self.store is not None:
            self._sum(replicas)
        for (indices, grads, weights, _), updater in zip(replicas, self.updaters):
            if indices and self._changes.since and updater is self.updaters[0]:
                self._changes.step(updater, updater.optimizer, indices, grads, weights)
            elif indices:
                updater(indices, grads, weights)

    def get_states(self) -> bytes:
        return self.updaters[0].get_states(dump_optimizer=True)

    def set_states(self, states: Any) -> None:
        self.updaters[0].set_states(states)
        self._copy_states()

    def save_states(self, path: StrPath | BinaryIO) -> None:
        save(path, self.updaters[0]._to_arrays(dump_optimizer=True))

    def load_states(self, path: StrPath) -> None:
        self.updaters[0]._restore(lambda: load(path))
        self._copy_states()

    def save_sharded(self, folder: StrPath, extra: Any, incremental: bool) -> None:
        holdings = _sharding.holdings(self._parameters, self.updaters[0])
        checkpoint.save(folder, holdings, extra, self._changes if incremental else None)

    def load_sharded(self, folder: StrPath) -> Any:
        extra = checkpoint.load(folder, _sharding.holdings(self._parameters, self.updaters[0]))
        self._copy_states()
        return extra


class OnLocalStore(OnContexts):
    """A plain local store updates the first context's own arrays, and so cannot miss a `set_data`. The others copy."""

    is_on_store, why_no_halves = True, _ONE_WITH_THE_UPDATE

    def _fill_store(self, trained: dict[int, Parameter]) -> None:
        weights = {index: each._arrays[0] for index, each in enumerate(self._parameters) if each._arrays}
        self.store._share(weights, {index: index for index in weights})
        self.store._set_updater(self.updaters[0])

    def update(self, replicas: list[Replica], with_sum: bool) -> None:
        if self.store is None:
            super().update(replicas, with_sum)
            return
        # All keys at once, so that the weights share one step of the optimizer.
        weights = list(zip(*(replica.weights for replica in replicas)))
        self.store.pushpull(replicas[0].indices, _by_parameter(replicas), out=weights)


class OnOtherStore(OnLocalStore):
    """A store of the program's own keeps the optimizer, and a copy of each weight. Only its public methods are used."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The weights' write counts after the last step.
        self._versions: dict[int, int] = {}

    def _fill_store(self, trained: dict[int, Parameter]) -> None:
        if not self._versions:
            self.store.set_optimizer(self.updaters[0].optimizer)
        for index in sorted(trained.keys() - self._versions.keys()):
            copies = as_nd(trained[index].list_data())
            self.store.broadcast(index, copies[0], copies)
            self._versions[index] = copies[0]._version

    def update(self, replicas: list[Replica], with_sum: bool) -> None:
        for index, weight in zip(replicas[0].indices, replicas[0].weights):
            if self._versions[index] != weight._version:
                name = self._parameters[index].name
                raise MXNetError(f"Parameter {name!r} was changed, but not its copy in the store.")
        for index, grads in zip(replicas[0].indices, _by_parameter(replicas)):
            self.store.pushpull(index, list(grads), out=(weights := as_nd(self._parameters[index].list_data())))
            self._versions[index] = weights[0]._version

    def save_states(self, path: Any) -> None:
        self.store.save_optimizer_states(path, dump_optimizer=True)

    def load_states(self, path: StrPath) -> None:
        self.store.load_optimizer_states(path)

    def _refuse(self, *arguments: Any, **named: Any) -> Any:
        raise MXNetError(f"The store {self.store.type!r} keeps the optimizer's states. Use save_states.")

    get_states = set_states = save_sharded = load_sharded = _refuse


class OnRanks(OnContexts):
    """A dist store holds the tables, sums the gradients of all ranks, and updates."""

    is_distributed = True

    def __init__(self, depths: Mapping[Parameter, int], is_on_store: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._depths, self.is_on_store = depths, is_on_store

    def prepare(self, trained: dict[int, Parameter], contexts: list[Context]) -> None:
        self._move_to(contexts)
        _sharding.enter(self.store, self._parameters, self._depths, self._stored, self.updaters[0])
        self.why_no_halves = _ONE_WITH_THE_UPDATE if self.is_on_store else ""
        if any(parameter.is_sharded for parameter in trained.values()):
            self.why_no_halves = "The gradients of sharded tables are summed where their rows are. Call step."

    def _step(self, replicas: list[Replica], mode: str) -> None:
        fresh = zip(*([leaf.fresh for leaf in replica.leaves] for replica in replicas))
        absent = [index for index, flags in zip(replicas[0].indices, fresh) if True not in flags]
        self.store._step(replicas[0].indices, _by_parameter(replicas[:1] if mode == APPLY else replicas), absent, mode)

    def _sum(self, replicas: list[Replica]) -> None:
        self._step(replicas, SUM_ONLY)

    def update(self, replicas: list[Replica], with_sum: bool) -> None:
        self._step(replicas, UPDATE if with_sum else APPLY)

    def get_states(self) -> bytes:
        return self.store._get_states()

    def set_states(self, states: Any) -> None:
        self.store._restore_states(lambda: load_frombuffer(states))

    def save_states(self, path: Any) -> None:
        self.store.save_optimizer_states(path, dump_optimizer=True)

    def load_states(self, path: StrPath) -> None:
        self.store.load_optimizer_states(path)

    def save_sharded(self, folder: StrPath, extra: Any, incremental: bool) -> None:
        self.store.save_sharded(folder, extra, incremental)

    def load_sharded(self, folder: StrPath) -> Any:
        return self.store.load_sharded(folder)
