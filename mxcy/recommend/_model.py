"""The interface that all models share."""

import dataclasses
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

import mxcy as mx
from mxcy.recommend import _saved
from mxcy.recommend._arrays import pieces_of
from mxcy.recommend._onnx import Scoring, write_onnx
from mxcy.recommend._saved import Savable, StrPath
from mxcy.recommend._search import Curve, Run, Setting, Trial, progress
from mxcy.recommend._team import Team
from mxcy.recommend._text import InputError
from mxcy.recommend.metrics import Metrics

LARGEST_DIM = 4096

_CLASSES: dict[str, type["Model"]] = {}
# Where a model runs is not part of what it is, and is not saved.
_PLACEMENT = ("ctx", "kvstore")


def option(default: Any, lowest: float, highest: float = math.inf) -> Any:
    """Declare an option that is a number in a range, and a whole one if `lowest` is an int. None leaves it to `fit`."""
    return dataclasses.field(default=default, metadata={"range": (lowest, highest)})


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Options:
    """Makes the annotated fields of each subclass its keyword arguments."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False)


class Model(_Options, ABC):
    """A network, and all that it takes to train it, to feed it and to store it.

    Without `epochs`, `fit` holds out a part of the data, chooses on it the stopping epoch and the options that are
    None, and then trains on all the data. The same data and `seed` give the same model. `ctx` is where it computes.

    After `fit`, `network` is the Gluon block that scores, `setting` has the values that were used, and `history` has a
    `Curve` for each training. A subclass is saved under the `name` in its class statement, or else its class's name.
    """

    epochs: int | None = option(None, 1, 10**6)
    seed: int = option(0, 0, 2**32 - 1)
    ctx: mx.Context | None = None

    name: ClassVar[str]
    # What `validate` returns.
    metric: ClassVar[str] = "loss"
    higher_is_better: ClassVar[bool] = False
    # The values of options that are None, and the changes to them that the search tries.
    defaults: ClassVar[Setting] = {}
    candidates: ClassVar[Sequence[Setting]] = ({},)
    # The share of the examples that `hold_out` aims at.
    _validation_share: ClassVar[float] = 0.1
    # A trial ends after `patience` epochs without a gain.
    patience: ClassVar[int] = 3
    most_epochs: ClassVar[int] = 50
    epochs_without_search: ClassVar[int] = 20
    # What an option was before it could be chosen, for the folders that were saved then.
    _former_options: ClassVar[Setting] = {}

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        cls.name = name or cls.__name__
        _CLASSES[cls.name] = cls

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if "range" in field.metadata and not (value is None and field.default is None):
                setattr(self, field.name, _in_range(field.name, value, *field.metadata["range"]))
            elif field.type is bool:
                if value not in (False, True):
                    raise InputError(f"{field.name} must be True or False, not {value!r}.")
                setattr(self, field.name, bool(value))
        self.context = mx.Context(self.ctx or mx.current_context())
        self._team = Team(getattr(self, "kvstore", None))
        self.network: Any = None
        self.setting: dict[str, Any] = {}
        self.history: list[Curve] = []
        self._is_fitted = False
        # Those of each value of a quantized table.
        self._bits: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that the model was made with, other than where it runs."""
        names = (field.name for field in dataclasses.fields(self))
        return {name: getattr(self, name) for name in names if name not in _PLACEMENT}

    # Using a model

    def fit(self, data: Any, *, checkpoint: StrPath | None = None, resume: bool = False) -> Self:
        """Train from the beginning, and return the model.

        The folder `checkpoint` gets the run's progress, and in the end the model. With `resume`, a run that was cut
        off goes on from there, and ends with the weights that it would have had.
        """
        if resume and checkpoint is None:
            raise ValueError("To resume, fit needs the folder of the checkpoint.")
        folder = None if checkpoint is None else Path(checkpoint)
        if folder:
            _saved.check_destination(folder)
        examples = self.prepare(data)
        self._is_fitted, self._bits, self.history, self.setting = False, None, [], self._completed({})
        run = Run(self, examples, folder)
        if resume:
            run.resume()
        run.fit()
        self._finish()
        if folder:
            self._team.lead(lambda: self.save(folder))
            self._team.lead(lambda: _saved.remove(folder, _saved.CHECKPOINT))
        return self

    def partial_fit(self, data: Any, epochs: int | None = None) -> Self:
        """Go on training with more data, for as many epochs as `fit` took by default. New ids get rows of their own.

        On a model that is not trained yet, this is `fit`.
        """
        epochs = None if epochs is None else _in_range("epochs", epochs, 1, 10**6)
        if not self._is_fitted:
            given, self.epochs = self.epochs, epochs or self.epochs
            try:
                return self.fit(data)
            finally:
                self.epochs = given
        if self._bits:
            raise InputError("A quantized model cannot be trained further. Use the model that it was made from.")
        epochs = epochs or self.setting["epochs"]
        examples, done = self.extend(data), sum(len(curve.loss) for curve in self.history)
        self._grow(done)
        self.history.append(curve := Curve({**self.setting, "epochs": epochs}))
        with progress(epochs) as bar:
            for epoch in range(done, done + epochs):
                curve.loss.append(self._epoch(examples, epoch))
                bar.update()
        self._finish()
        return self

    @abstractmethod
    def predict(self, data: Any) -> np.ndarray:
        """Return one number for each row."""

    @abstractmethod
    def evaluate(self, data: Any) -> Metrics:
        """Return the metrics on rows that training has not seen, beside those of a baseline."""

    def quantize(self, bits: int = 8) -> Self:
        """Keep 8 or 4 bits of each value of the embedding tables, and return the model. It can then only predict."""
        self.require_fitted()
        if bits not in (8, 4):
            raise InputError(f"bits must be 8 or 4, not {bits!r}.")
        if self._bits:
            raise InputError(f"This model is quantized already, to {self._bits} bits.")
        if not mx.contrib.quantization.quantize_tables(self.network, bits):
            raise InputError(f"This {self.name} model has no table that is wide enough to get smaller.")
        self._bits = int(bits)
        return self

    def save(self, folder: StrPath) -> None:
        """Store the model in a folder that is new, empty or a model. If that is cut off, the old model stays whole."""
        self.require_fitted()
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
        _saved.write(Path(folder), _saved.MODEL, description, self._learnt() | arrays)

    def export_onnx(self, path: StrPath, opset_version: int | None = None) -> None:
        """Write an ONNX model whose output "scores" has a number for each row. `scoring` says what it takes."""
        self.require_fitted()
        write_onnx(self.scoring(), self.network, path, opset_version)

    def scoring(self) -> Scoring:
        """Return the graph that `export_onnx` writes."""
        raise TypeError(f"{type(self).__name__} must define scoring to be exported.")

    def require_fitted(self) -> None:
        """Raise an error unless the model is trained."""
        if not self._is_fitted:
            raise InputError(f"This {type(self).__name__} is not trained. Call fit first.")

    # What a kind of model defines

    @abstractmethod
    def prepare(self, data: Any) -> Any:
        """Learn from the training data how to encode rows, such as their ids, and return it encoded: the examples."""

    @abstractmethod
    def extend(self, data: Any) -> Any:
        """Like `prepare`, but keep what is known. `build` may then make tables with more rows, after the old ones."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return what `prepare` and `extend` have learnt, by name: NumPy arrays, and values for JSON."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned. It comes from a file: raise ValueError if it makes no sense."""

    @abstractmethod
    def build(self) -> Any:
        """Return a new network for the present `setting`, not initialized."""

    @abstractmethod
    def train_epoch(self, examples: Any, rng: np.random.Generator) -> float:
        """Improve `network` by one pass over the examples, and return the mean loss."""

    @abstractmethod
    def fingerprint(self, examples: Any) -> Iterable[Any]:
        """Yield NumPy arrays, or values for JSON, that tell these examples from others. A checkpoint keeps a hash."""

    @abstractmethod
    def hold_out(self, examples: Any, rng: np.random.Generator) -> tuple[Any, Any] | None:
        """Return examples to train on and something for `validate`, or None if there are too few to choose by."""

    @abstractmethod
    def validate(self, held_out: Any) -> float:
        """Return the present network's `metric`."""

    def search(self, trial: Trial) -> None:
        """Call `trial` with each setting that is worth trying. It returns an error, and the lowest wins."""
        for candidate in self.candidates:
            trial(candidate)

    @classmethod
    def from_format_1(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], ...]:
        """Return the options, the state and the weights by name of a model that the first format stored."""
        raise ValueError(f"format 1 has no {cls.name} models")

    # The network's life

    def _completed(self, candidate: Setting) -> dict[str, Any]:
        proposed, options = {**self.defaults, **candidate}, self.options
        return {name: value if options.get(name) is None else options[name] for name, value in proposed.items()}

    def _caution(self, held_out: Any) -> tuple[int, float]:
        """Return a trial's patience, and the share of the error by which it must beat the best of the earlier ones."""
        return self.patience, 0.0

    def _build(self) -> None:
        # With a count of its own, a layer has the same name in every build, and so finds its saved weights.
        with mx.name.NameManager():
            self.network = self.build()
        self.network.hybridize(static_alloc=True)

    def _seed(self, *stage: int) -> np.random.Generator:
        rng = np.random.default_rng([self.seed, *stage])
        mx.random.seed(int(rng.integers(2**31)))
        return rng

    def _start(self, epochs_done: int = 0) -> None:
        self._seed(0, epochs_done)
        self._build()
        self.network.initialize(ctx=self.context)

    def _epoch(self, examples: Any, number: int) -> float:
        return float(self.train_epoch(examples, self._seed(1, number)))

    def _validation(self, held_out: Any) -> float:
        return self._team.lead(lambda: float(self.validate(held_out)))

    def _grow(self, epochs_done: int) -> None:
        old = self.network.collect_params()
        self._start(epochs_done)
        for name, parameter in self.network.collect_params().items():
            if parameter.shape and parameter.shape[0] > old[name].shape[0]:
                parameter.data()[: old[name].shape[0]] = old[name].data()
            else:
                parameter.set_data(old[name].data())

    def _finish(self) -> None:
        weights = (piece for parameter in self.network.collect_params().values() for piece in pieces_of(parameter))
        self._is_fitted = self._team.lead(lambda: all(np.isfinite([x.min(), x.max()]).all() for x in weights))
        if not self._is_fitted:
            raise InputError("Training diverged: some weights are not finite. Try a lower learning rate.")

    def _save_checkpoint(self, folder: Path, description: dict[str, Any]) -> None:
        _saved.write(folder, _saved.CHECKPOINT, description, self._learnt())

    def _load_checkpoint(self, folder: Path, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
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
    return {name: cls for name, cls in _CLASSES.items() if not inspect.isabstract(cls)}


def load(folder: StrPath, mmap: bool = False, **placement: Any) -> Any:
    """Return the model that `save` stored. `ctx` and `kvstore` say where it runs.

    With `mmap`, its arrays are read from the file as they are needed, and processes share them. The file never changes.
    """
    if unknown := placement.keys() - _PLACEMENT:
        raise TypeError(f"load takes ctx and kvstore, but no {', '.join(unknown)}.")
    folder = Path(folder)
    saved, arrays = _saved.read(folder, _saved.MODEL, mmap)
    with _saved.blaming(folder):
        name = saved["settings"]["model"] if saved["version"] == 1 else saved["model"]
        if (cls := models().get(name)) is None:
            raise InputError(f"{folder} holds a {name!r} model, which needs its class imported, or a later mxcy.")
        if saved["version"] == 1:
            options, state, weights = cls.from_format_1(saved["settings"], arrays)
            saved = {"options": options, "state": state, "history": [], "setting": {}}
            arrays = {f"weights/{key}": values for key, values in weights.items()}
        stored = {**cls._former_options, **saved["options"]}
        options = {key: value for key, value in stored.items() if key not in _PLACEMENT}
        try:
            # The values that were chosen must be as valid as those that were given.
            cls(**options)
            cls(**options | {key: value for key, value in saved["setting"].items() if key in options})
        except InputError as error:
            raise ValueError(error) from None
    model = cls(**options, **placement)
    with _saved.blaming(folder):
        chosen = {key: value for key, value in saved["setting"].items() if value is not None}
        model.setting = {**model._completed({}), "epochs": 1, **chosen}
        model.history = [Curve(**curve) for curve in saved["history"]]
        model.restore(saved["state"] | within(arrays, "state/"))
        model._bits = saved.get("bits")
        model._adopt(arrays)
    model._is_fitted = True
    return model


def within(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """Return the arrays whose names start with `prefix`, under the rest of their names."""
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


def _in_range(name: str, value: Any, lowest: float, highest: float) -> Any:
    whole = isinstance(lowest, int)
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest and value < math.inf):
        limits = f"from {lowest:,} to {highest:,}" if highest < math.inf else f"of at least {lowest:,}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {limits}, not {value!r}.")
    return int(value) if whole else float(value)
