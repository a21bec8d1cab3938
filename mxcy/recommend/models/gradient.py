"""Models that are trained by gradient descent on a stream of batches."""

import contextlib
import itertools
import os
import tempfile
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

import mxcy as mx
from mxcy import gluon
from mxcy.ndarray import NDArray
from mxcy.recommend import storage
from mxcy.recommend.data.arrays import to_ndarray
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.base import Model
from mxcy.recommend.models.learner import Examples
from mxcy.recommend.models.options import option
from mxcy.recommend.storage import within
from mxcy.recommend.training.run import DivergedError

# A Symbol while a block is traced, and an NDArray when it is called eagerly.
Tensor = Any
Batch = Sequence[np.ndarray | csr_array | NDArray]
# The first three arguments of a Trainer: parameters, an optimizer's name, and its options.
Optimizer = tuple[gluon.ParameterDict, str, State]
# Python prepares batches while the engine trains, but no more than this many, so that memory stays bounded.
STEPS_AHEAD = 4


class Weighted(tuple[np.ndarray | csr_array | NDArray, ...]):
    """A batch whose last array is not for `loss`, but the weight of each of its rows."""


def weighted(batch: Batch, weights: np.ndarray | None) -> Batch:
    return batch if weights is None else Weighted((*batch, weights))


class _Objective(gluon.HybridBlock):
    """A network and its loss as one graph."""

    def __init__(self, network: gluon.Block, loss: Callable[..., Tensor], is_weighted: bool) -> None:
        super().__init__(prefix="")
        self.network, self.loss, self.is_weighted = network, loss, is_weighted
        self.hybridize(static_alloc=True)

    def hybrid_forward(self, F: ModuleType, *batch: Tensor) -> Tensor:
        if self.is_weighted:
            return F.sum(self.loss(F, *batch[:-1]).reshape((-1,)) * batch[-1])
        return F.sum(self.loss(F, *batch))


class GradientModel(Model):
    """A model that defines `batches` and a `loss`. Its Trainers get `kvstore`.

    With the name of a dist store, every rank calls `fit` with the same data, and trains on its own part of each batch.
    Gradients are summed over a batch, not averaged. `regularization` is the strength of the model's penalty.
    """

    learning_rate: float | None = option(None, 0.0, help="the size of a step")
    regularization: float | None = option(None, 0.0, help="the strength of the penalty")
    batch_size: int | None = option(None, 1, 2**24, help="the rows in a step")
    kvstore: str | mx.kv.KVStore | None = "device"
    table_cache: int | None = option(
        None, 1, 2**24, help="keep embedding tables on disk, with a cache of this many MiB"
    )

    defaults = {"learning_rate": 0.1, "regularization": 0.0}

    def __post_init__(self) -> None:
        super().__post_init__()
        # By whether their batches are weighted.
        self._objectives: dict[bool, _Objective] = {}
        # The first batch since the network was built or resumed, and the loss of a row when the training began.
        self._first_batch: Batch | None = None
        self._first_loss: NDArray | None = None
        self._trainers: list[gluon.Trainer] = []
        # Saved states stay bytes until training goes on, so a model that only predicts never touches them.
        self._stored_states: list[np.ndarray] = []
        self._dist_stores: list[mx.kv.DistKVStore] = []
        # Those of the published model stay open until a draft has taken its place.
        self._published_stores: list[mx.kv.DistKVStore] = []
        # How many ranks divide each batch. It is 1 outside of training, so that a fingerprint is the same for any.
        self._sharers = 1
        # Into how many parts the examples were cut, while `batches` has one of those.
        self._parts = 1

    @abstractmethod
    def batches(self, examples: Examples, rng: np.random.Generator) -> Iterable[Batch]:
        """Yield one epoch of arguments for `loss`: NumPy arrays, SciPy matrices or NDArrays. Shuffle with `rng`."""

    @abstractmethod
    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return each row's loss with its penalty, from `network`. This is traced once, like a `hybrid_forward`."""

    def optimizers(self) -> Sequence[Optimizer]:
        """Return the first three arguments of each Trainer: parameters, an optimizer's name, and its options."""
        return [(self.network.collect_params(), "adagrad", {"learning_rate": self.setting["learning_rate"]})]

    def rows_per_batch(self, rows: int, steps: int = 64, most: int = 4096) -> int:
        """Return `batch_size`, or else a size that cuts `rows` into about `steps` nearly equal batches.

        Of several ranks, each gets its share of that.
        """
        rows = max(rows * self._parts, 1)
        batches = -(-rows // min(max(rows // steps, 16), most))
        return -(-(self.batch_size or -(-rows // batches)) // self._sharers)

    def own_batches(self, examples: Examples, rng: np.random.Generator, rank: int, ranks: int) -> Iterable[Batch]:
        """Yield one rank's part of an epoch: the `batches` of its part of the pairs or the tokens.

        With examples of another kind, the ranks take turns at the `batches` of all of them.
        """
        part = examples.own_part(rank, ranks) if ranks > 1 and hasattr(examples, "own_part") else None
        if part is None:
            yield from itertools.islice(self.batches(examples, rng), rank, None, ranks)
            return
        self._parts = ranks
        try:
            if len(part):
                yield from self.batches(part, rng.spawn(ranks)[rank])
        finally:
            self._parts = 1

    def train_epoch(self, examples: Examples, rng: np.random.Generator) -> float:
        """Take one step for each of the `batches`, and return the mean loss."""
        if not self._trainers:
            self._attach()
        team = self._team
        self._sharers = team.size
        try:
            total, rows = self._train_on(self.own_batches(examples, rng, team.rank, team.size))
        finally:
            self._sharers = 1
        for store in self._dist_stores:
            store.barrier()
        totals, counts = zip(*team.gather([total, rows]))
        return sum(totals) / max(sum(counts), 1)

    def _train_on(self, batches: Iterable[Batch]) -> tuple[float, int]:
        total, rows, pending = 0.0, 0, deque[NDArray]()
        for batch in batches:
            with mx.autograd.record():
                loss = self._loss_of(batch)
            loss.backward()
            self._first_batch = self._first_batch or batch
            if self._first_loss is None:
                self._first_loss = loss / batch[0].shape[0]
            for trainer in self._trainers:
                trainer.step(1)
            rows += batch[0].shape[0]
            pending.append(loss)
            if self.context.device_type == "gpu":
                # Reading a loss would wait for the GPU, so they are summed there.
                pending = deque([mx.nd.add_n(*(each.astype("float64", copy=False) for each in pending))])
            elif len(pending) > STEPS_AHEAD:
                total += float(pending.popleft().asscalar())
        return total + sum(float(loss.asscalar()) for loss in pending), rows

    def fingerprint(self, examples: Examples) -> Iterator[object]:
        """Yield the arrays of one epoch."""
        for batch in self.batches(examples, np.random.default_rng(0)):
            for values in batch:
                if isinstance(values, NDArray):
                    values = values.asscipy() if isinstance(values, mx.nd.sparse.CSRNDArray) else values.asnumpy()
                yield from (values,) if isinstance(values, np.ndarray) else (values.data, values.indices, values.indptr)

    def _loss_of(self, batch: Batch) -> NDArray:
        if (is_weighted := isinstance(batch, Weighted)) not in self._objectives:
            self._objectives[is_weighted] = _Objective(self.network, self.loss, is_weighted)
        return self._objectives[is_weighted](*(to_ndarray(values, self.context) for values in batch))

    # The optimizers' life

    def _draft(self) -> Self:
        draft = super()._draft()
        draft._published_stores, draft._dist_stores = draft._dist_stores, []
        return draft

    def _publish(self, draft: Self) -> Self:
        stores, draft._published_stores = draft._published_stores, []
        draft._objectives, draft._first_batch = {}, None
        super()._publish(draft)
        for store in stores:
            store.close()
        return self

    def _training(self, *stage: int) -> tuple[np.random.Generator, AbstractContextManager[object]]:
        rng, own_stream = super()._training(*stage)
        return rng, self._placing(own_stream)

    @contextlib.contextmanager
    def _placing(self, other: AbstractContextManager[object]) -> Iterator[None]:
        with other, contextlib.ExitStack() as stack:
            if self.table_cache:
                stack.enter_context(mx.kv.tables_on_disk(tempfile.gettempdir(), self.table_cache << 20))
            yield

    def _build(self) -> None:
        super()._build()
        self._objectives, self._trainers, self._stored_states = {}, [], []
        self._first_batch = self._first_loss = None

    def _attach(self) -> None:
        while self._dist_stores:
            self._dist_stores.pop().close()
        optimizers = self.optimizers()
        self._dist_stores = [mx.kv.create(str(self.kvstore)) for _ in optimizers if self._team.is_distributed]
        stores: Sequence[str | mx.kv.KVStore | None] = self._dist_stores or [self.kvstore] * len(optimizers)
        trainers = [gluon.Trainer(*arguments, kvstore=store) for arguments, store in zip(optimizers, stores)]
        for trainer, states in zip(trainers, self._stored_states):
            _load_states(trainer, states)
        self._trainers, self._stored_states = trainers, []

    def _grow(self, epochs_done: int) -> None:
        states = [next(self._states_of(trainer)) for trainer in self._trainers] or self._stored_states
        super()._grow(epochs_done)
        self._stored_states = states

    def _starting_loss(self) -> float:
        return 0.0 if self._first_loss is None else float(self._first_loss.asscalar())

    def _check(self) -> None:
        super()._check()
        batch, before = self._first_batch, self._starting_loss()
        after = float(self._loss_of(batch).asscalar()) / batch[0].shape[0] if batch else before
        before, after = np.mean(self._team.gather([before, after]), axis=0).tolist()
        # One batch is a small sample: its loss must double, or grow by a quarter as that of the last epoch has.
        doubled, grown = (before + share * abs(before) + 0.25 for share in (1, 0.25))
        if not after <= doubled or min(after, self.history[-1].loss[-1]) > grown:
            raise DivergedError(
                f"Training diverged: the loss rose from {before:.3g} to {after:.3g}. Try a lower learning rate."
            )

    def _save_checkpoint(self, folder: Path, description: State) -> None:
        description = description | {"first_loss": self._starting_loss()}
        if not self._team.is_distributed:
            super()._save_checkpoint(folder, description)
            return
        # The Trainers' checkpoints go into a new folder, and count once the manifest names that.
        shards = self._team.lead(lambda: f"shards-{os.urandom(8).hex()}")
        for at, trainer in enumerate(self._trainers):
            trainer.save_sharded(folder / shards / str(at))
        self._team.lead(lambda: storage.write(folder, storage.CHECKPOINT, description | {"shards": shards}, {}))

    def _load_checkpoint(self, folder: Path, description: State, arrays: Mapping[str, np.ndarray]) -> None:
        if "shards" not in description:
            self._adopt(arrays)
        elif not storage.SHARDS.fullmatch(description["shards"]):
            raise ValueError("its checkpoint names no folder of shards")
        else:
            self._start()
            self._attach()
            for at, trainer in enumerate(self._trainers):
                trainer.load_sharded(folder / description["shards"] / str(at))
        self._first_loss = mx.nd.array([description["first_loss"]]) if "first_loss" in description else None

    def _learnt(self) -> dict[str, storage.Savable]:
        states: Sequence[storage.Savable] = [*map(self._states_of, self._trainers)] or self._stored_states
        return super()._learnt() | {f"optimizer/{at}": each for at, each in enumerate(states)}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        super()._adopt(arrays)
        self._stored_states = list(within(arrays, "optimizer/").values())

    def _states_of(self, trainer: gluon.Trainer) -> Iterator[np.ndarray]:
        """Yield the bytes of a Trainer's states, once they are needed. Those of tables on disk stay there."""
        if not self.table_cache:
            yield np.frombuffer(trainer.get_states(), np.uint8)
            return
        with tempfile.TemporaryFile() as file:
            trainer.save_states(file)
            file.flush()
            yield np.memmap(file, np.uint8, "r")


def _load_states(trainer: gluon.Trainer, content: np.ndarray) -> None:
    """Give a Trainer the states, but not the settings, that another saved. Rows that are new since then get zeros."""
    reader, parameters = mx.optimizer.get_updater(mx.optimizer.SGD()), trainer.optimizer.param_dict
    reader.set_states(content.data)
    if not isinstance(reader.states, dict) or not reader.states.keys() <= parameters.keys():
        raise InputError("The saved optimizer states are not those of this model.")
    reader.states = {index: _padded(state, parameters[index].shape[0]) for index, state in reader.states.items()}
    trainer.set_states(reader.get_states())


def _padded(state: object, rows: int) -> object:
    if isinstance(state, list | tuple):
        return type(state)(_padded(part, rows) for part in state)
    if not isinstance(state, mx.nd.NDArray) or state.shape[0] >= rows:
        return state
    return mx.nd.concat(
        state, mx.nd.zeros((rows - state.shape[0], *state.shape[1:]), state.context, state.dtype), dim=0
    )
