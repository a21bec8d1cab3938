"""The side of a model that training sees: what a subclass defines, and the life of its network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import mxcy as mx
from mxcy.recommend import storage
from mxcy.recommend.data.arrays import pieces_of
from mxcy.recommend.data.state import State
from mxcy.recommend.models.options import PLACEMENT, HasOptions, option
from mxcy.recommend.ranks import Team
from mxcy.recommend.storage import Savable, within
from mxcy.recommend.threads import derived
from mxcy.recommend.training.run import DivergedError
from mxcy.recommend.training.search import Curve, Setting, Stopping, Trial, climb

# Each kind of model has its own form of the data that it trains on, and of what it validates on.
Examples = Any


class Learner(HasOptions, ABC):
    """What `Run` trains, in place. `Model` hands it drafts, so that no caller sees one that is half trained."""

    epochs: int | None = option(None, 1, 10**6, help="train this long, with no search and no early stopping")
    seed: int = option(0, 0, 2**32 - 1, help="the random seed")
    ctx: mx.Context | None = None

    name: ClassVar[str]
    has_epochs: ClassVar[bool] = True
    # What `validate` returns.
    metric: ClassVar[str] = "loss"
    higher_is_better: ClassVar[bool] = False
    # The values of options that are None and have no `start`, and the changes to them that the search tries.
    defaults: ClassVar[Setting] = {}
    candidates: ClassVar[Sequence[Setting]] = ({},)
    # A trial ends after `patience` epochs without a gain.
    patience: ClassVar[int] = 3
    most_epochs: ClassVar[int] = 50
    epochs_without_search: ClassVar[int] = 20

    def __post_init__(self) -> None:
        for each in self.declared():
            setattr(self, each.name, each.checked(getattr(self, each.name)))
        self.context = mx.Context(self.ctx or mx.current_context())
        self._team = Team(getattr(self, "kvstore", None))
        # A block of any class, whose parts its model knows.
        self.network: Any = None
        self.setting: State = {}
        self.history: list[Curve] = []
        self._is_fitted = False
        # Those of each value of a quantized table.
        self._bits: int | None = None

    @property
    def options(self) -> State:
        """The arguments that the model was made with, other than where it runs."""
        return {each.name: getattr(self, each.name) for each in self.declared() if each.name not in PLACEMENT}

    @property
    def rank(self) -> int:
        """This process's number among the ranks that train the model."""
        return self._team.rank

    # What a kind of model defines. These run on a draft, and give it new values in place of changing the old ones.

    @abstractmethod
    def prepare(self, data: object) -> Examples:
        """Learn from the training data how to encode rows, such as their ids, and return it encoded: the examples."""

    @abstractmethod
    def extend(self, data: object) -> Examples:
        """Like `prepare`, but keep what is known. `build` may then make tables with more rows, after the old ones."""

    @abstractmethod
    def state(self) -> State:
        """Return what `prepare` and `extend` have learnt, by name: NumPy arrays, and values for JSON."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Take over what `state` returned. It comes from a file: raise ValueError if it makes no sense."""

    def build(self) -> mx.gluon.HybridBlock:
        """Return a new network for the present `setting`, not initialized."""
        raise TypeError(f"{type(self).__name__} must define build, or be a ClosedForm.")

    def train_epoch(self, examples: Examples, rng: np.random.Generator) -> float:
        """Improve `network` by one pass over the examples, and return the mean loss."""
        raise TypeError(f"{type(self).__name__} must define train_epoch, or be a GradientModel.")

    @abstractmethod
    def fingerprint(self, examples: Examples) -> Iterable[object]:
        """Yield NumPy arrays, or values for JSON, that tell these examples from others. A checkpoint keeps a hash."""

    @abstractmethod
    def hold_out(self, examples: Examples, rng: np.random.Generator) -> tuple[Examples, Examples] | None:
        """Return examples to train on and something for `validate`, or None if there are too few to choose by."""

    @abstractmethod
    def validate(self, held_out: Examples) -> float:
        """Return the `metric` of what has been learnt so far."""

    def search(self, trial: Trial) -> None:
        """Call `trial` with each setting that is worth trying. It returns an error, and the lowest wins."""
        if ladders := {each.name: each.search for each in self.declared() if each.search}:
            climb(trial, self._starts(), ladders)
            return
        for candidate in self.candidates:
            trial(candidate)

    # What `Run` calls

    def _starts(self) -> State:
        return {**self.defaults, **{each.name: each.start for each in self.declared() if each.start is not None}}

    def _completed(self, candidate: Setting) -> State:
        proposed, options = {**self._starts(), **candidate}, self.options
        return {name: value if options.get(name) is None else options[name] for name, value in proposed.items()}

    def _needs_validation(self) -> bool:
        return self.epochs is None

    def _stopping(self, held_out: Examples) -> Stopping:
        return Stopping(self.patience, self.most_epochs, self.higher_is_better)

    def _training(self, *stage: int) -> tuple[np.random.Generator, AbstractContextManager[object]]:
        """Return the generator of a stage, and the context in which the library draws from a stream of its own."""
        rng = np.random.default_rng([self.seed, *stage])
        return rng, mx.random.seeded(int(rng.integers(2**31)))

    def _build(self) -> None:
        # With a count of its own, a layer has the same name in every build, and so finds its saved weights.
        with mx.name.NameManager():
            self.network = self.build()
        self.network.hybridize(static_alloc=True)

    def _start(self, epochs_done: int = 0) -> None:
        with self._training(0, epochs_done)[1]:
            self._build()
            self.network.initialize(ctx=self.context)

    def _epoch(self, examples: Examples, number: int) -> list[float]:
        """Return the epoch's loss, if there is such a thing."""
        rng, own_stream = self._training(1, number)
        self._forget()
        with own_stream:
            loss = float(self.train_epoch(examples, rng))
        self._forget()
        return [loss]

    def _validation(self, held_out: Examples) -> float:
        return self._team.lead(lambda: float(self.validate(held_out)))

    def _grow(self, epochs_done: int) -> None:
        old = self.network.collect_params()
        self._start(epochs_done)
        for name, parameter in self.network.collect_params().items():
            values = old[name].data()
            if parameter.shape and 0 < len(values) < parameter.shape[0]:
                (grown := parameter.data())[: len(values)] = values
                values = grown
            parameter.set_data(values)

    def _pad(self) -> None:
        """Give the ids that are new since training weights of 0."""
        old = self.network.collect_params()
        self._grow(sum(len(curve.loss) for curve in self.history))
        for name, parameter in old.items():
            if len(grown := self.network.collect_params()[name].data()) > parameter.shape[0]:
                grown[parameter.shape[0] :] = 0

    def _check(self) -> None:
        weights = (piece for parameter in self.network.collect_params().values() for piece in pieces_of(parameter))
        if not self._team.lead(lambda: all(np.isfinite([x.min(), x.max()]).all() for x in weights)):
            raise DivergedError("Training diverged: some weights are not finite. Try a lower learning rate.")

    def _quantize(self, bits: int) -> bool:
        shared = {name: each.data() for name, each in self.network.collect_params().items()}
        self._build()
        self.network.collect_params().load_dict(shared, self.context, copy=False)
        self._bits = bits
        return bool(mx.contrib.quantization.quantize_tables(self.network, bits))

    def _forget(self) -> None:
        for name in [name for name in self.__dict__ if isinstance(getattr(type(self), name, None), derived)]:
            del self.__dict__[name]

    # Storing

    def _save_checkpoint(self, folder: Path, description: State) -> None:
        learnt = self._learnt()
        self._team.lead(lambda: storage.write(folder, storage.CHECKPOINT, description, learnt))

    def _load_checkpoint(self, folder: Path, description: State, arrays: Mapping[str, np.ndarray]) -> None:
        self._adopt(arrays)

    def _learnt(self) -> dict[str, Savable]:
        return {f"weights/{name}": pieces_of(each) for name, each in self.network.collect_params().items()}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._build()
        if self._bits:
            mx.contrib.quantization.quantize_tables(self.network, self._bits)
        weights = {name: mx.nd.from_numpy(values) for name, values in within(arrays, "weights/").items()}
        self.network.collect_params().load_dict(weights, self.context, filename="its file", copy=False)
