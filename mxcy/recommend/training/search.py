"""The hyperparameter search, and what it keeps of each trial."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

# The values of options, by name.
Setting = Mapping[str, Any]
Trial = Callable[[Setting], float]

SMALLEST_GAIN = 5e-4  # As a share of the metric.


@dataclass
class Curve:
    """One training: its `setting`, and for each epoch the mean `loss` and the `validation` metric.

    The training on all the data has no validation, and a closed-form model has no loss.
    """

    setting: dict[str, Any]
    loss: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.setting = dict(self.setting)
        self.loss, self.validation = list(map(float, self.loss)), list(map(float, self.validation))


class Stopping(NamedTuple):
    """Early stopping: a trial ends after `patience` epochs without a gain, or after `most_epochs`.

    Where the metric is noisy, each epoch counts as the mean of those within `smoothing` of it, and a later trial must
    beat the earlier ones by the share `margin`.
    """

    patience: int
    most_epochs: int
    higher_is_better: bool
    smoothing: int = 0
    margin: float = 0.0

    def best(self, curve: Curve) -> tuple[float, int]:
        """Return the error and the number of the last epoch that brought a gain."""
        errors, lowest, best = np.multiply(curve.validation, -1 if self.higher_is_better else 1), math.inf, 1
        for at in range(len(errors)):
            reach = min(self.smoothing, at, len(errors) - 1 - at)
            error = float(errors[at - reach : at + reach + 1].mean())
            if error + SMALLEST_GAIN * abs(error) < lowest:
                lowest, best = error, at + 1
        return lowest, best

    def has_stalled(self, curve: Curve) -> bool:
        return len(curve.validation) >= min(self.most_epochs, self.best(curve)[1] + self.patience)

    def winner(self, curves: Sequence[Curve]) -> Curve:
        best = curves[0]
        for curve in curves[1:]:
            error, epochs = self.best(curve)
            if (error + self.margin * abs(error), epochs) < self.best(best):
                best = curve
        return best


def spelled(setting: Setting) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in setting.items())


def climb(trial: Trial, start: Setting, ladders: Mapping[str, Sequence[object]], rounds: int = 1) -> None:
    """Search one option after the other: step along its ladder from the best setting so far while that gains.

    Words have no order, so each of a ladder of those is tried.
    """
    best = dict(start)
    lowest = trial(best)
    for name, ladder in list(ladders.items()) * rounds:
        origin = ladder.index(best[name])
        is_ordered = not isinstance(best[name], str)
        for rungs in (ladder[origin + 1 :], ladder[:origin][::-1]):
            for value in rungs:
                if (error := trial({**best, name: value})) < lowest:
                    best[name], lowest = value, error
                elif is_ordered:
                    break
            if is_ordered and best[name] != ladder[origin]:
                break
