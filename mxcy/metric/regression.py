"""Metrics for predictions of numbers."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from mxcy.base import one_of
from mxcy.metric.base import EvalMetric, Names, alias, listed, numpy_pairs, register


class _ErrorMetric(EvalMetric, ABC):
    @abstractmethod
    def _score(self, errors: np.ndarray) -> float: ...

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch. The figure is the mean of the batches' scores."""
        for label, pred in numpy_pairs(labels, preds):
            errors = np.subtract(self._aligned(label, pred), pred, dtype=np.float64)
            if errors.size:
                self._add_batch(self._score(errors))

    def _aligned(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        """One label may stand for a row of predictions, but a column is never crossed with a row."""
        if label.squeeze().shape == pred.squeeze().shape:
            return label.reshape(pred.shape)
        shape: tuple[int, ...] = label.shape + (1,) * (pred.ndim - label.ndim)
        if len(shape) != pred.ndim or any(ours not in (1, theirs) for ours, theirs in zip(shape, pred.shape)):
            raise ValueError(f"{self.name}: the labels have the shape {label.shape}, and predictions {pred.shape}.")
        return label.reshape(shape)


@register
class MAE(_ErrorMetric):
    """The mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _score(self, errors: np.ndarray) -> float:
        return np.abs(errors).mean()


@register
class MSE(_ErrorMetric):
    """The mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _score(self, errors: np.ndarray) -> float:
        return np.square(errors).mean()


@register
class RMSE(_ErrorMetric):
    """The root of each batch's mean squared error, averaged. For the root over all rows, take that of `MSE`."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def _score(self, errors: np.ndarray) -> float:
        return math.sqrt(np.square(errors).mean())


@register
class Loss(EvalMetric):
    """The mean of the outputs themselves."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, _: Any, preds: Any) -> None:
        """Add one batch of losses. There are no labels."""
        for losses in map(np.asarray, listed(preds)):
            self._add(losses.sum(dtype=np.float64), losses.size)


class _Spread(NamedTuple):
    """How many values there were, their mean, and the sum of their squared distances from it."""

    size: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def including(self, values: np.ndarray) -> "_Spread":
        size = self.size + values.size
        mean = self.mean + (values - self.mean).sum() / size
        return _Spread(size, mean, self.squares + self.size * (self.mean - mean) ** 2 + ((values - mean) ** 2).sum())


class _Moments(NamedTuple):
    """The spread of labels and of predictions, and the sum of the products of their distances from their means."""

    label: _Spread = _Spread()
    pred: _Spread = _Spread()
    products: float = 0.0

    def including(self, labels: np.ndarray, preds: np.ndarray) -> "_Moments":
        label, pred = self.label.including(labels), self.pred.including(preds)
        shift = self.label.size * (self.label.mean - label.mean) * (self.pred.mean - pred.mean)
        return _Moments(label, pred, self.products + shift + ((labels - label.mean) * (preds - pred.mean)).sum())

    def correlation(self) -> float:
        scale = math.sqrt(self.label.squares * self.pred.squares)
        return float(self.products / scale) if scale else math.nan


@alias("pearsonr")
class PearsonCorrelation(EvalMetric):
    """Pearson's correlation of labels and predictions: averaged over batches ("macro"), or of all rows ("micro")."""

    _local: _Moments
    _global: _Moments

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        one_of("average", average, ("macro", "micro"))
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)
        self.average = average

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            if label.squeeze().shape != pred.squeeze().shape:
                raise ValueError(f"{self.name}: the labels have the shape {label.shape}, and predictions {pred.shape}.")
            label, pred = label.ravel().astype(np.float64), pred.ravel().astype(np.float64)
            if label.size:
                self._add_batch(_Moments().including(label, pred).correlation())
                self.update_cov(label, pred)

    def update_variance(self, new_values: np.ndarray, *aggregate: Any) -> tuple[int, float, float]:
        """Return a count, a mean and a sum of squared distances from it, with `new_values` taken in."""
        return _Spread(*aggregate).including(new_values)

    def update_cov(self, label: np.ndarray, pred: np.ndarray) -> None:
        """Take flat labels and predictions into the "micro" figure."""
        self._local, self._global = self._local.including(label, pred), self._global.including(label, pred)

    def get(self) -> tuple[str, float]:
        """Return the name and the local correlation."""
        return super().get() if self.average == "macro" else (self.name, self._local.correlation())

    def get_global(self) -> tuple[str, float]:
        """Return the name and the correlation since the last `reset`."""
        return super().get_global() if self.average == "macro" else (self.name, self._global.correlation())

    def reset_micro(self) -> None:
        """Forget the rows behind the "micro" figures."""
        self._local = self._global = _Moments()

    def reset(self) -> None:
        """Forget all batches."""
        super().reset()
        self.reset_micro()

    def reset_local(self) -> None:
        """Start the local figure again, and keep the global one."""
        super().reset_local()
        self._local = _Moments()
