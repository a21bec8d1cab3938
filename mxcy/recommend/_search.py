"""One run of `fit`: trials on held-out data, the final training, and the checkpoints that let either go on."""

import dataclasses
import hashlib
import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mxcy.recommend import _saved
from mxcy.recommend._text import InputError, counted, log
from mxcy.recommend.metrics import title

if TYPE_CHECKING:
    from mxcy.recommend._model import Model

Setting = Mapping[str, Any]
Trial = Callable[[Setting], float]

SMALLEST_GAIN = 5e-4  # As a share of the metric.
# An epoch is checkpointed once training has taken this many times as long as the last checkpoint did.
WORK_PER_CHECKPOINT = 10


@dataclass
class Curve:
    """One training of a network: its `setting`, and for each epoch the mean `loss` and the `validation` metric.

    The training on all the data has no validation.
    """

    setting: dict[str, Any]
    loss: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.setting = dict(self.setting)
        self.loss, self.validation = list(map(float, self.loss)), list(map(float, self.validation))


def climb(trial: Trial, start: Setting, ladders: Mapping[str, Sequence[Any]], rounds: int = 1) -> None:
    """Search one option after the other: step along its ladder from the best setting so far while that gains."""
    best = dict(start)
    lowest = trial(best)
    for name, ladder in list(ladders.items()) * rounds:
        origin = ladder.index(best[name])
        for rungs in (ladder[origin + 1 :], ladder[:origin][::-1]):
            for value in rungs:
                if not (error := trial({**best, name: value})) < lowest:
                    break
                best[name], lowest = value, error
            if best[name] != ladder[origin]:
                break


class Run:
    """Trains a model.

    An epoch depends only on the weights, the seed and its number, and each decision only on the model's `history`. So
    a checkpoint holds the history and the latest weights, and a resumed run replays its way to where it was.
    """

    def __init__(self, model: "Model", examples: Any, folder: Path | None = None) -> None:
        self.model, self.examples, self.folder = model, examples, folder
        self.identity = self._identity() if folder or model._team.size > 1 else ""
        if len(set(model._team.gather(self.identity))) > 1:
            raise InputError("The ranks were given different data or options. Give all the same: each takes its part.")
        self.next_checkpoint = 0.0
        self.resumed: tuple[dict[str, Any], dict[str, np.ndarray]] | None = None

    def resume(self) -> None:
        """Take over the folder's checkpoint, if there is one."""
        if self.folder is None or not (self.folder / _saved.CHECKPOINT).exists():
            log.info(f"{self.folder} has no checkpoint, so training starts from the beginning.")
            return
        description, _ = self.resumed = _saved.read(self.folder, _saved.CHECKPOINT)
        if description.get("run") != self.identity:
            raise InputError(
                f"The checkpoint in {self.folder} is of other data or options, or of a release of mxcy that trained "
                "this model differently. It is left as it is: resume it with those, or train anew without resume."
            )
        with _saved.blaming(self.folder):
            self.model.history = [Curve(**curve) for curve in description["history"]]
            done = sum(len(curve.loss) for curve in self.model.history)
        log.info(f"Resuming after {counted(done, 'epoch')}.")

    def fit(self) -> None:
        """Choose what the options leave open, and train on all the examples."""
        model = self.model
        setting, epochs = model._completed({}), model.epochs
        if epochs is None:
            setting, epochs = self._choose() or (setting, model.epochs_without_search)
        log.info(f"Training on all the data for {counted(epochs, 'epoch')}{_spelled(setting)}.")
        self._train(self._curve({**setting, "epochs": epochs}), self.examples, None, lambda c: len(c.loss) >= epochs)

    def _choose(self) -> tuple[dict[str, Any], int] | None:
        model = self.model
        if (parts := model.hold_out(self.examples, np.random.default_rng(model.seed))) is None:
            log.info("Nothing is held out for validation.")
            return None
        tried: list[Curve] = []
        patience, margin = model._caution(parts[1])

        def has_stalled(curve: Curve) -> bool:
            return len(curve.validation) >= min(model.most_epochs, self._best(curve)[1] + patience)

        def trial(candidate: Setting) -> float:
            curve = self._curve(model._completed(candidate))
            if curve not in tried:
                tried.append(curve)
                if not has_stalled(curve):
                    self._train(curve, *parts, has_stalled)
                epochs = self._best(curve)[1]
                figure = f"{title(model.metric)} {curve.validation[epochs - 1]:.4f}"
                log.info(f"Validation {figure} after {counted(epochs, 'epoch')}{_spelled(curve.setting)}.")
            return self._best(curve)[0]

        model.search(trial)
        best = tried[0]
        for curve in tried[1:]:
            error, epochs = self._best(curve)
            if (error + margin * abs(error), epochs) < self._best(best):
                best = curve
        return best.setting, self._best(best)[1]

    def _best(self, curve: Curve) -> tuple[float, int]:
        """Return the error and the number of the last epoch that brought a gain."""
        lowest, best = math.inf, 1
        for epoch, figure in enumerate(curve.validation, 1):
            error = -figure if self.model.higher_is_better else figure
            if error + SMALLEST_GAIN * abs(error) < lowest:
                lowest, best = error, epoch
        return lowest, best

    def _curve(self, setting: dict[str, Any]) -> Curve:
        history = self.model.history
        if not any(curve.setting == setting for curve in history):
            history.append(Curve(setting))
        return next(curve for curve in history if curve.setting == setting)

    def _train(self, curve: Curve, examples: Any, held_out: Any, is_done: Callable[[Curve], bool]) -> None:
        model = self.model
        model.setting = dict(curve.setting)
        if curve.loss and self.folder and self.resumed:
            with _saved.blaming(self.folder):
                model._load_checkpoint(self.folder, *self.resumed)
        else:
            model._start()
        self.resumed = None
        with progress(curve.setting.get("epochs"), len(curve.loss)) as bar:
            while not is_done(curve):
                curve.loss.append(model._epoch(examples, len(curve.loss)))
                if held_out is not None:
                    curve.validation.append(model._validation(held_out))
                bar.update()
                self._checkpoint()

    def _checkpoint(self) -> None:
        start = time.monotonic()
        if self.folder is None or self.model._team.lead(lambda: start < self.next_checkpoint):
            return
        description = {"run": self.identity, "history": list(map(dataclasses.asdict, self.model.history))}
        self.model._save_checkpoint(self.folder, description)
        self.next_checkpoint = start + (1 + WORK_PER_CHECKPOINT) * (time.monotonic() - start)

    def _identity(self) -> str:
        model, digest = self.model, hashlib.sha256()
        for part in (model.name, model.options, *model.state().values()):
            digest.update(_content(part))
        for part in model.fingerprint(self.examples):
            digest.update(_content(part))
        return digest.hexdigest()


def progress(epochs: int | None, done: int = 0) -> Any:
    """Return a bar that counts epochs, and shows only on a terminal."""
    from tqdm import tqdm

    return tqdm(total=epochs, initial=done, unit="epoch", leave=False, disable=None)


def _content(part: Any) -> Any:
    return np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else json.dumps(part).encode()


def _spelled(setting: Setting) -> str:
    options = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in setting.items())
    return f" with {options}" if options else ""
