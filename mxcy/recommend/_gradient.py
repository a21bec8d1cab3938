"""Models that are trained by gradient descent on a stream of batches."""

import itertools
import os
import tempfile
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import mxcy as mx
from mxcy import gluon
from mxcy.recommend import _saved
from mxcy.recommend._arrays import VALUES_IN_A_PIECE, to_ndarray
from mxcy.recommend._model import Model, option, within
from mxcy.recommend._text import InputError

# Python prepares batches while the engine trains, but no more than this many, so that memory stays bounded.
STEPS_AHEAD = 4


class _Objective(gluon.HybridBlock):
    """A network and its loss as one graph."""

    def __init__(self, network: Any, loss: Callable[..., Any]) -> None:
        super().__init__(prefix="")
        self.network, self.loss = network, loss

    def hybrid_forward(self, F: Any, *batch: Any) -> Any:
        return F.sum(self.loss(F, *batch))


class GradientModel(Model):
    """A model that defines `batches` and a `loss`. Its Trainers get `kvstore`.

    With the name of a dist store, every rank calls `fit` with the same data, and trains on its own part of each batch.
    Gradients are summed over a batch, not averaged. `regularization` is the strength of the model's penalty.
    """

    learning_rate: float | None = option(None, 0.0)
    regularization: float | None = option(None, 0.0)
    batch_size: int | None = option(None, 1, 2**24)
    kvstore: Any = "device"

    defaults = {"learning_rate": 0.1, "regularization": 0.0}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._objective: Any = None
        self._trainers: list[gluon.Trainer] = []
        # Saved states stay bytes until training goes on, so a model that only predicts never touches them.
        self._stored_states: list[np.ndarray] = []
        self._dist_stores: list[Any] = []
        # How many ranks divide each batch. It is 1 outside of training, so that a fingerprint is the same for any.
        self._sharers = 1
        # Into how many parts the examples were cut, while `batches` has one of those.
        self._parts = 1

    @abstractmethod
    def batches(self, examples: Any, rng: np.random.Generator) -> Iterable[Sequence[Any]]:
        """Yield one epoch of arguments for `loss`: NumPy arrays, SciPy matrices or NDArrays. Shuffle with `rng`."""

    @abstractmethod
    def loss(self, F: Any, *batch: Any) -> Any:
        """Return each row's loss with its penalty, from `network`. This is traced once, like a `hybrid_forward`."""

    def optimizers(self) -> Sequence[tuple[Any, str, dict[str, Any]]]:
        """Return the first three arguments of each Trainer: parameters, an optimizer's name, and its options."""
        return [(self.network.collect_params(), "adagrad", {"learning_rate": self.setting["learning_rate"]})]

    def rows_per_batch(self, rows: int, steps: int = 64, most: int = 4096) -> int:
        """Return `batch_size`, or else a size that cuts `rows` into about `steps` nearly equal batches.

        Of several ranks, each gets its share of that.
        """
        rows = max(rows * self._parts, 1)
        batches = -(-rows // min(max(rows // steps, 16), most))
        return -(-(self.batch_size or -(-rows // batches)) // self._sharers)

    def own_batches(self, examples: Any, rng: np.random.Generator, rank: int, ranks: int) -> Iterable[Sequence[Any]]:
        """Yield one rank's part of an epoch: the `batches` of its part of the pairs or the tokens.

        With examples of another kind, the ranks take turns at the `batches` of all of them.
        """
        part = examples._own_part(rank, ranks) if ranks > 1 and hasattr(examples, "_own_part") else None
        if part is None:
            yield from itertools.islice(self.batches(examples, rng), rank, None, ranks)
            return
        self._parts = ranks
        try:
            if len(part):
                yield from self.batches(part, rng.spawn(ranks)[rank])
        finally:
            self._parts = 1

    def train_epoch(self, examples: Any, rng: np.random.Generator) -> float:
        """Take one step for each of the `batches`, and return the mean loss."""
        if self._objective is None:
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

    def _train_on(self, batches: Iterable[Sequence[Any]]) -> tuple[float, int]:
        total, rows, pending = 0.0, 0, deque[Any]()
        for batch in batches:
            arrays = [to_ndarray(values, self.context) for values in batch]
            with mx.autograd.record():
                loss = self._objective(*arrays)
            loss.backward()
            for trainer in self._trainers:
                trainer.step(1)
            rows += arrays[0].shape[0]
            pending.append(loss)
            if self.context.device_type == "gpu":
                # Reading a loss would wait for the card, so they are summed there.
                pending = deque([mx.nd.add_n(*(each.astype("float64", copy=False) for each in pending))])
            elif len(pending) > STEPS_AHEAD:
                total += float(pending.popleft().asscalar())
        return total + sum(float(loss.asscalar()) for loss in pending), rows

    def fingerprint(self, examples: Any) -> Iterator[Any]:
        """Yield the arrays of one epoch."""
        for batch in self.batches(examples, np.random.default_rng(0)):
            for values in batch:
                if hasattr(values, "stype"):
                    values = values.asscipy() if values.stype == "csr" else values.asnumpy()
                yield from (values,) if isinstance(values, np.ndarray) else (values.data, values.indices, values.indptr)

    def quantize(self, bits: int = 8) -> Self:
        """See `Model.quantize`. The optimizers' states are dropped."""
        super().quantize(bits)
        self._objective, self._trainers, self._stored_states = None, [], []
        return self

    # The optimizers' life

    def _build(self) -> None:
        super()._build()
        self._objective, self._trainers, self._stored_states = None, [], []

    def _attach(self) -> None:
        while self._dist_stores:
            self._dist_stores.pop().close()
        optimizers = self.optimizers()
        self._dist_stores = [mx.kv.create(self.kvstore) for _ in optimizers if self._team.is_distributed]
        stores = self._dist_stores or itertools.repeat(self.kvstore)
        trainers = [gluon.Trainer(*arguments, kvstore=store) for arguments, store in zip(optimizers, stores)]
        for trainer, states in zip(trainers, self._stored_states):
            _load_states(trainer, states.tobytes())
        self._objective, self._trainers, self._stored_states = _Objective(self.network, self.loss), trainers, []
        self._objective.hybridize(static_alloc=True)

    def _grow(self, epochs_done: int) -> None:
        states = [np.concatenate(list(_saved_states(trainer))) for trainer in self._trainers] or self._stored_states
        super()._grow(epochs_done)
        self._stored_states = states

    def _save_checkpoint(self, folder: Path, description: dict[str, Any]) -> None:
        if not self._team.is_distributed:
            super()._save_checkpoint(folder, description)
            return
        # The Trainers' checkpoints go into a new folder, and count once the manifest names that.
        shards = self._team.lead(lambda: f"shards-{os.urandom(8).hex()}")
        for at, trainer in enumerate(self._trainers):
            trainer.save_sharded(folder / shards / str(at))
        self._team.lead(lambda: _saved.write(folder, _saved.CHECKPOINT, description | {"shards": shards}, {}))

    def _load_checkpoint(self, folder: Path, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
        if "shards" not in description:
            self._adopt(arrays)
            return
        if not _saved.SHARDS.fullmatch(description["shards"]):
            raise ValueError("its checkpoint names no folder of shards")
        self._start()
        self._attach()
        for at, trainer in enumerate(self._trainers):
            trainer.load_sharded(folder / description["shards"] / str(at))

    def _learnt(self) -> dict[str, _saved.Savable]:
        states: Sequence[_saved.Savable] = [*map(_saved_states, self._trainers)] or self._stored_states
        return super()._learnt() | {f"optimizer/{at}": each for at, each in enumerate(states)}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        super()._adopt(arrays)
        self._stored_states = list(within(arrays, "optimizer/").values())


def _saved_states(trainer: gluon.Trainer) -> Iterator[np.ndarray]:
    """Yield the bytes of a Trainer's states, in pieces."""
    with tempfile.TemporaryDirectory(prefix="mxcy-") as scratch:
        trainer.save_states(path := os.path.join(scratch, "states"))
        for start in range(0, os.path.getsize(path), VALUES_IN_A_PIECE):
            yield np.fromfile(path, np.uint8, VALUES_IN_A_PIECE, offset=start)


def _load_states(trainer: gluon.Trainer, content: bytes) -> None:
    """Give a Trainer the states, but not the settings, that another saved. Rows that are new since then get zeros."""
    reader, parameters = mx.optimizer.get_updater(mx.optimizer.SGD()), trainer.optimizer.param_dict
    reader.set_states(content)
    if not isinstance(reader.states, dict) or not reader.states.keys() <= parameters.keys():
        raise InputError("The saved optimizer states are not those of this model.")
    reader.states = {index: _padded(state, parameters[index].shape[0]) for index, state in reader.states.items()}
    with tempfile.TemporaryDirectory(prefix="mxcy-") as scratch:
        (path := Path(scratch, "states")).write_bytes(reader.get_states())
        trainer.load_states(path)


def _padded(state: Any, rows: int) -> Any:
    if isinstance(state, list | tuple):
        return type(state)(_padded(part, rows) for part in state)
    if not isinstance(state, mx.nd.NDArray) or state.shape[0] >= rows:
        return state
    return mx.nd.concat(
        state, mx.nd.zeros((rows - state.shape[0], *state.shape[1:]), state.context, state.dtype), dim=0
    )
