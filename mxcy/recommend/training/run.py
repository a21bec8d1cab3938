"""One run of `fit`: trials on held-out data, the final training, and the checkpoints that let either go on."""

import dataclasses
import hashlib
import itertools
import json
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mxcy.recommend import storage
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted, log
from mxcy.recommend.metrics import title
from mxcy.recommend.training.search import Curve, Setting, spelled

if TYPE_CHECKING:
    from tqdm import tqdm

    from mxcy.recommend.models.learner import Learner

# An epoch is checkpointed once training has taken this many times as long as the last checkpoint did.
WORK_PER_CHECKPOINT = 10


class DivergedError(InputError):
    """Training ended worse than it began."""


class Run:
    """Trains a model that nobody else can see yet.

    An epoch depends only on the weights, the seed and its number, and each decision only on the model's `history`. So
    a checkpoint holds the history and the latest weights, and a resumed run replays its way to where it was.
    """

    def __init__(self, model: "Learner", examples: object, folder: Path | None = None) -> None:
        self.model, self.examples, self.folder = model, examples, folder
        self.identity = self._identity() if folder or model._team.size > 1 else ""
        if len(set(model._team.gather(self.identity))) > 1:
            raise InputError("The ranks were given different data or options. Give all the same: each takes its part.")
        self.next_checkpoint = 0.0
        self.resumed: tuple[State, dict[str, np.ndarray]] | None = None

    def resume(self) -> None:
        """Take over the folder's checkpoint, if there is one."""
        if self.folder is None or not (self.folder / storage.CHECKPOINT).exists():
            log.info(f"{self.folder} has no checkpoint, so training starts from the beginning.")
            return
        description, _ = self.resumed = storage.read(self.folder, storage.CHECKPOINT)
        if description.get("run") != self.identity:
            raise InputError(
                f"The checkpoint in {self.folder} is of other data or options, or of a release of mxcy that trained "
                "this model differently. It is left as it is: resume it with those, or train anew with overwrite."
            )
        with storage.blaming(self.folder):
            self.model.history = [Curve(**curve) for curve in description["history"]]
            done = sum(len(curve.loss) for curve in self.model.history)
        log.info(f"Resuming after {counted(done, 'epoch')}.")

    def fit(self) -> None:
        """Choose what the options leave open, and train on all the examples."""
        model = self.model
        if model._needs_validation():
            self.finish(*self.choose(model.hold_out(self.examples, np.random.default_rng(0))))
        else:
            self.finish(model._completed({}), model.epochs)

    def choose(self, parts: tuple[object, object] | None) -> tuple[Setting, int]:
        """Return the best setting and its epochs, given examples to train on and something for `validate`."""
        model, tried = self.model, list[Curve]()
        if parts is None:
            log.info("Nothing is held out for validation.")
            return model._completed({}), model.epochs_without_search
        stopping = model._stopping(parts[1])

        def trial(candidate: Setting) -> float:
            curve = self._curve(model._completed(candidate))
            if curve not in tried:
                tried.append(curve)
                if not stopping.has_stalled(curve):
                    self._train(curve, *parts, stopping.has_stalled)
                epochs = stopping.best(curve)[1]
                figure = f"{title(model.metric)} {curve.validation[epochs - 1]:.4f}"
                log.info(f"Validation {figure}{self._length('after', epochs)}{_with(curve.setting)}.")
            return stopping.best(curve)[0]

        model.search(trial)
        best = stopping.winner(tried)
        return best.setting, stopping.best(best)[1]

    def finish(self, setting: Setting, epochs: int | None) -> None:
        """Train on all the examples."""
        model = self.model
        log.info(
            f"Training {model.name.lstrip('_')} on all the data{self._length('for', epochs or 1)}{_with(setting)}."
        )
        if model.has_epochs:
            curve = self._curve({**setting, "epochs": epochs})
            self._train(curve, self.examples, None, lambda curve: len(curve.loss) >= (epochs or 1))
        else:
            model.history.append(Curve(dict(setting)))
            model.setting = dict(setting)
            model._epoch(self.examples, 0)
        model._check()

    def update(self, epochs: int) -> None:
        """Go on from what the model has learnt."""
        model, done = self.model, sum(len(curve.loss) for curve in self.model.history)
        model._grow(done)
        model.history.append(curve := Curve({**model.setting, "epochs": epochs} if model.has_epochs else model.setting))
        with progress(epochs) as bar:
            for epoch in range(done, done + epochs):
                curve.loss += model._epoch(self.examples, epoch)
                bar.update()
        model._check()

    def _length(self, word: str, epochs: int) -> str:
        return f" {word} {counted(epochs, 'epoch')}" if self.model.has_epochs else ""

    def _curve(self, setting: dict[str, object]) -> Curve:
        history = self.model.history
        if not any(curve.setting == setting for curve in history):
            history.append(Curve(setting))
        return next(curve for curve in history if curve.setting == setting)

    def _train(self, curve: Curve, examples: object, held_out: object, is_done: Callable[[Curve], bool]) -> None:
        model = self.model
        model.setting = dict(curve.setting)
        if curve.loss and self.folder and self.resumed:
            with storage.blaming(self.folder):
                model._load_checkpoint(self.folder, *self.resumed)
        else:
            model._start()
        self.resumed = None
        with progress(curve.setting.get("epochs"), len(curve.loss)) as bar:
            while not is_done(curve):
                curve.loss += model._epoch(examples, len(curve.loss))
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
        for part in itertools.chain(
            [model.name, model.options], model.state().values(), model.fingerprint(self.examples)
        ):
            digest.update(
                np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else json.dumps(part).encode()
            )
        return digest.hexdigest()


def progress(epochs: int | None, done: int = 0) -> "tqdm":
    """Return a bar that counts epochs, and shows only on a terminal."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0

    # From Python 3.14 on, tqdm's own lock is a named semaphore, which a kill would leave behind.
    Bar.set_lock(threading.RLock())
    return Bar(total=epochs, initial=done, unit="epoch", leave=False, disable=None)


def _with(setting: Setting) -> str:
    return f" with {spelled(setting)}" if setting else ""
