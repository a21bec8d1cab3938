"""The interface that all models share.

What a model has learnt never changes. `fit` and `partial_fit` work on a draft, and then give the model the draft's
attributes in one assignment. A method that only reads is `on_snapshot`, so it sees the old ones or the new ones.
"""

import dataclasses
import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from mxcy.recommend import storage
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.learner import Examples, Learner
from mxcy.recommend.models.options import in_range
from mxcy.recommend.serving.onnx import Scoring, write_onnx
from mxcy.recommend.storage import Savable, StrPath
from mxcy.recommend.training.run import DivergedError, Run

_Model = TypeVar("_Model", bound="Model")
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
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


class Model(Learner):
    """Options, and what was learnt with them.

    Without `epochs`, `fit` holds out a part of the data, chooses on it the stopping epoch and the options that are
    None, and then trains on all the data. The same data and `seed` give the same model. `ctx` is where it computes.

    After `fit`, `setting` has the values that were used, `history` has a `Curve` for each training, and `network` is
    the Gluon block that scores, if there is one. A subclass defines `build` and `train_epoch`, or is a `ClosedForm`.
    It is saved under the `name` in its class statement, or else its class's name.
    """

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        cls.name = name or cls.__name__
        _CLASSES[cls.name] = cls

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

    def _adopt_index(self, saved: State, arrays: Mapping[str, np.ndarray]) -> None:
        """Take over the index, which only a model of items can have. All else is restored by now."""


def models() -> dict[str, type[Model]]:
    """Return the class of each model by its name, with those that the program itself has defined."""
    whole = {name: cls for name, cls in _CLASSES.items() if not inspect.isabstract(cls) and name[0] != "_"}
    return {name: cls for name, cls in whole.items() if not cls.has_epochs or cls.build is not Model.build}


def class_named(name: str) -> type[Model] | None:
    return None if (cls := _CLASSES.get(name)) is None or inspect.isabstract(cls) else cls
