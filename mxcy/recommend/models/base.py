"""The interface that all models share.

What a model has learnt never changes. `fit` and `partial_fit` work on a draft, and then give the model the draft's
attributes in one assignment. A method that only reads is `on_snapshot`, so it sees the old ones or the new ones.
"""

import dataclasses
import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

import mxcy as mx
from mxcy.recommend import storage
from mxcy.recommend.data.arrays import pieces_of
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.options import PLACEMENT, HasOptions, in_range, option
from mxcy.recommend.ranks import Team
from mxcy.recommend.serving.onnx import Scoring, write_onnx
from mxcy.recommend.storage import Savable, StrPath, within
from mxcy.recommend.threads import derived
from mxcy.recommend.training.run import DivergedError, Run
from mxcy.recommend.training.search import Curve, Setting, Stopping, Trial, climb

# Each kind of model has its own form of the data that it trains on, and of what it validates on.
Examples = Any
_Model = TypeVar("_Model", bound="Model")
_Arguments, _Result = ParamSpec("_Arguments"), TypeVar("_Result")
_CLASSES: dict[str, type["Model"]] = {}


def on_snapshot(
    method: Callable[Concatenate[_Model, _Arguments], _Result],
) -> Callable[Concatenate[_Model, _Arguments], _Result]:
    """Let a method of a trained model see the same attributes throughout, whatever other threads publish."""

    @functools.wraps(method)
    def reading(model: _Model, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        snapshot = object.__new__(type(model))
        snapshot.__dict__ = model.__dict__
        if not snapshot._is_fitted:
            snapshot.require_fitted()
        return method(snapshot, *arguments, **options)

    return reading


class Model(HasOptions, ABC):
    """Options, and what was learnt with them.

    Without `epochs`, `fit` holds out a part of the data, chooses on it the stopping epoch and the options that are
    None, and then trains on all the data. The same data and `seed` give the same model. `ctx` is where it computes.

    After `fit`, `setting` has the values that were used, `history` has a `Curve` for each training, and `network` is
    the Gluon block that scores, if there is one. A subclass defines `build` and `train_epoch`, or is a `ClosedForm`.
    It is saved under the `name` in its class statement, or else its class's name.
    """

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

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        cls.name = name or cls.__name__
        _CLASSES[cls.name] = cls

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

    # Changing a model

    def fit(
        self, data: object, *, checkpoint: StrPath | None = None, resume: bool = False, overwrite: bool = False
    ) -> Self:
        """Train from the beginning, and return the model. If that fails or is interrupted, it stays as it was.

        The folder `checkpoint` gets the run's progress, and in the end the model. With `resume`, a run that was cut
        off goes on from there, and ends with the weights that it would have had. With `overwrite`, it is given up.
        """
        folder = None if checkpoint is None else Path(checkpoint)
        if folder:
            self._team.together(lambda: storage.check_destination(folder, unfinished=resume or overwrite))
        elif resume or overwrite:
            raise ValueError("To resume or to overwrite, fit needs the folder of the checkpoint.")
        draft = self._draft()
        draft._fit(data, folder, resume)
        return self._publish(draft)

    def partial_fit(self, data: object, epochs: int | None = None) -> Self:
        """Go on training with more data, for as many epochs as `fit` took by default. New ids get rows of their own.

        On a model that is not trained yet, this is `fit`. If it fails or is interrupted, the model stays as it was.
        """
        epochs = None if epochs is None else in_range("epochs", epochs, 1, 10**6)
        draft = self._draft()
        if not draft._is_fitted:
            draft.epochs = epochs or self.epochs
            draft._fit(data)
            draft.epochs = self.epochs
        elif draft._bits:
            raise InputError("A quantized model cannot be trained further. Use the model that it was made from.")
        else:
            draft._update(draft.extend(data), epochs)
        return self._publish(draft)

    def quantize(self, bits: int = 8) -> Self:
        """Keep 8 or 4 bits of each value of the embedding tables, and return the model. It can then only predict."""
        self.require_fitted()
        if bits not in (8, 4):
            raise InputError(f"bits must be 8 or 4, not {bits!r}.")
        if self._bits:
            raise InputError(f"This model is quantized already, to {self._bits} bits.")
        draft = self._draft()
        if not draft._quantize(int(bits)):
            raise InputError(f"This {self.name} model has no table that is wide enough to get smaller.")
        return self._publish(draft)

    # Using it

    @abstractmethod
    def predict(self, data: object) -> np.ndarray:
        """Return one number for each row."""

    def predict_blocks(self, data: object) -> Iterator[np.ndarray]:
        """Yield what `predict` returns, a block at a time."""
        yield self.predict(data)

    @abstractmethod
    def evaluate(self, data: object) -> Metrics:
        """Return the metrics on rows that training has not seen, beside those of a baseline."""

    def read_training(self, source: object, like: object = None, **options: Any) -> Any:
        """Return a source as the data that `fit` takes, or with such data as `like`, as test rows for that."""
        raise TypeError(f"{type(self).__name__} must define read_training to read files.")

    @on_snapshot
    def save(self, folder: StrPath) -> None:
        """Store the model in a folder that is new, empty or a model. If that is cut off, the old model stays whole."""
        storage.write(Path(folder), storage.MODEL, *self._stored())

    @on_snapshot
    def export_onnx(self, path: StrPath, opset_version: int | None = None) -> None:
        """Write an ONNX model whose output "scores" has a number for each row. `scoring` says what it takes."""
        write_onnx(self.scoring(), self.network, path, opset_version)

    def scoring(self) -> Scoring:
        """Return the graph that `export_onnx` writes."""
        raise TypeError(f"{type(self).__name__} must define scoring to be exported.")

    def require_fitted(self) -> None:
        """Raise an error unless the model is trained."""
        if not self._is_fitted:
            raise InputError(f"This {type(self).__name__} is not trained. Call fit first.")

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

    # Drafts

    def _draft(self) -> Self:
        """Return a model with the same attributes, whose lists and dicts are its own."""
        draft = object.__new__(type(self))
        draft.__dict__ = {k: v.copy() if type(v) in (list, dict, set) else v for k, v in self.__dict__.copy().items()}
        draft._forget()
        return draft

    def _publish(self, draft: Self) -> Self:
        draft._forget()
        self.__dict__ = draft.__dict__
        return self

    def _forget(self) -> None:
        for name in [name for name in self.__dict__ if isinstance(getattr(type(self), name, None), derived)]:
            del self.__dict__[name]

    def _fit(self, data: object, folder: Path | None = None, resume: bool = False) -> None:
        examples = self.prepare(data)
        self._is_fitted, self._bits, self.history, self.setting = True, None, [], self._completed({})
        run = Run(self, examples, folder)
        if resume:
            run.resume()
        try:
            run.fit()
        except DivergedError:
            self._remove_checkpoint(folder)
            raise
        if folder:
            self._team.lead(lambda: self.save(folder))
        self._remove_checkpoint(folder)

    def _update(self, examples: Examples, epochs: int | None) -> None:
        Run(self, examples).update(epochs or self.setting.get("epochs", 1))

    def _remove_checkpoint(self, folder: Path | None) -> None:
        if folder:
            self._team.lead(lambda: storage.remove(folder, storage.CHECKPOINT))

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

    # Storing

    def _stored(self) -> tuple[State, dict[str, Savable]]:
        state = self.state()
        arrays = {f"state/{name}": value for name, value in state.items() if isinstance(value, np.ndarray)}
        description = {
            "model": self.name,
            "options": self.options,
            "setting": self.setting,
            "bits": self._bits,
            "history": list(map(dataclasses.asdict, self.history)),
            "state": {name: value for name, value in state.items() if not isinstance(value, np.ndarray)},
        }
        return description, self._learnt() | arrays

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


def models() -> dict[str, type[Model]]:
    """Return the class of each model by its name, with those that the program itself has defined."""
    whole = {name: cls for name, cls in _CLASSES.items() if not inspect.isabstract(cls) and name[0] != "_"}
    return {name: cls for name, cls in whole.items() if not cls.has_epochs or cls.build is not Model.build}


def class_named(name: str) -> type[Model] | None:
    return None if (cls := _CLASSES.get(name)) is None or inspect.isabstract(cls) else cls
