"""Metrics for predictions of classes."""

import math
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from typing import Any

import numpy as np

from mxcy.base import one_of
from mxcy.metric.base import EvalMetric, Names, alias, numpy_pairs, register


def _classes_of(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        classes = values.astype(np.int64)
    # ARM turns NaN into 0, which is a class.
    classes[values != values] = np.iinfo(np.int64).min
    return classes.ravel()


def _check_count(name: str, label: np.ndarray, count: int) -> None:
    if label.size != count:
        raise ValueError(f"{name}: there are {label.size} labels and {count} predictions.")


def _best_classes(name: str, label: np.ndarray, pred: np.ndarray, axis: int = 1) -> np.ndarray:
    """Return the predicted class for each label, from the classes themselves or from their scores along `axis`."""
    if pred.shape != label.shape and pred.ndim > 1:
        if pred.shape[axis] == 1:
            warnings.warn(f"{name}: the predictions have one column, so the best class is always 0.", stacklevel=3)
        pred = pred.argmax(axis)
    _check_count(name, label, pred.size)
    return _classes_of(pred)


def _chances(name: str, label: np.ndarray, pred: np.ndarray, axis: int, ignored: int | None = None) -> np.ndarray:
    """Return the probability that `pred` gives to each label that is not `ignored`."""
    rows = np.moveaxis(pred, axis, -1).reshape(-1, pred.shape[axis])
    _check_count(name, label, len(rows))
    classes = _classes_of(label)
    kept = np.flatnonzero(classes != ignored)
    classes = classes[kept]
    bad = (classes < 0) | (classes >= rows.shape[1])
    if bad.any():
        raise ValueError(f"{name}: the label {classes[bad][0]} is outside [0, {rows.shape[1]}).")
    return rows[kept, classes].astype(np.float64)


@alias("acc")
class Accuracy(EvalMetric):
    """The share of labels that are predicted: as classes, or as the highest score along `axis`."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis, has_global_stats=True)
        self.axis = axis

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            self._add((_best_classes(self.name, label, pred, self.axis) == _classes_of(label)).sum(), label.size)


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(EvalMetric):
    """The share of labels that are among the `top_k` highest scores of their row."""

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        name = f"{name.removesuffix(f'_{top_k}')}_{top_k}"
        super().__init__(name, output_names, label_names, top_k=top_k, has_global_stats=True)
        self.top_k = top_k

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            if pred.ndim != 2:
                raise ValueError(f"{self.name} needs a row of scores for each label, not the shape {pred.shape}.")
            _check_count(self.name, label, len(pred))
            count = min(self.top_k, pred.shape[1])
            best = np.argpartition(pred, -count)[:, -count:]
            self._add((best == _classes_of(label)[:, None]).sum(), label.size)


@alias("ce")
class CrossEntropy(EvalMetric):
    """The mean of `-log(p + eps)`, where p is the probability that is predicted for the label."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps, has_global_stats=True)
        self.eps = eps

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            self._add(-np.log(_chances(self.name, label, pred, -1) + self.eps).sum(), label.size)


@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy` under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(EvalMetric):
    """The exponential of the cross entropy along `axis`, over the labels other than `ignore_label`."""

    _LEAST_CHANCE = 1e-10

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, axis=axis, has_global_stats=True)
        self.ignore_label, self.axis = ignore_label, axis

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            chances = _chances(self.name, label, pred, self.axis, self.ignore_label)
            self._add(-np.log(np.maximum(chances, self._LEAST_CHANCE)).sum(), chances.size)

    def get(self) -> tuple[str, float]:
        """Return the name and the local perplexity."""
        return self.name, math.exp(super().get()[1])

    def get_global(self) -> tuple[str, float]:
        """Return the name and the perplexity since the last `reset`."""
        return self.name, math.exp(super().get_global()[1])


# How often each pair of a true and a predicted class was seen.
Confusion = Counter[tuple[int, int]]


def _confusion(truth: np.ndarray, predicted: np.ndarray) -> Confusion:
    return Counter(zip(truth.tolist(), predicted.tolist()))


def _correlation(confusion: Confusion, undefined: float) -> float:
    """Return Matthews' coefficient for any number of classes, or `undefined` if either side has just one."""
    true: Counter[int] = Counter()
    predicted: Counter[int] = Counter()
    for (label, guess), count in confusion.items():
        true[label] += count
        predicted[guess] += count
    total = confusion.total()
    spread = math.prod(total**2 - sum(count**2 for count in side.values()) for side in (true, predicted))
    agreement = sum(confusion[label, label] * total - count * predicted[label] for label, count in true.items())
    return agreement / math.sqrt(spread) if spread else undefined


class _BinaryMetric(EvalMetric, ABC):
    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        one_of("average", average, ("macro", "micro"))
        super().__init__(name, output_names, label_names, average=average, has_global_stats=True)
        self.average = average

    @abstractmethod
    def _score(self, confusion: Confusion) -> float: ...

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch, in which class 1 is the positive one."""
        batch: Confusion = Counter()
        for label, pred in numpy_pairs(labels, preds):
            if pred.shape != (label.size, 2):
                raise ValueError(f"{self.name} needs two scores for each of {label.size} labels, not {pred.shape}.")
            if len(classes := np.unique(label)) > 2:
                raise ValueError(f"{self.name} is for two classes, and the labels have {len(classes)}.")
            batch += _confusion(label.ravel() == 1, pred.argmax(1))
        if self.average == "macro":
            self._add_batch(self._score(batch))
            return
        self._local += batch
        self._global += batch
        self.num_inst, self.global_num_inst = self._local.total(), self._global.total()
        self.sum_metric = self._score(self._local) * self.num_inst
        self.global_sum_metric = self._score(self._global) * self.global_num_inst

    def reset(self) -> None:
        """Forget all batches."""
        super().reset()
        self._local: Confusion = Counter()
        self._global: Confusion = Counter()

    def reset_local(self) -> None:
        """Start the local figure again, and keep the global one."""
        super().reset_local()
        self._local = Counter()


@register
class F1(_BinaryMetric):
    """The harmonic mean of precision and recall: averaged over batches ("macro"), or of all rows ("micro")."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, confusion: Confusion) -> float:
        found = 2 * confusion[1, 1]
        return found / (found + confusion[0, 1] + confusion[1, 0]) if found else 0.0


@register
class MCC(_BinaryMetric):
    """Matthews' correlation for two classes: averaged over batches ("macro"), or of all rows ("micro")."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _score(self, confusion: Confusion) -> float:
        return _correlation(confusion, undefined=0.0)


@register
class PCC(EvalMetric):
    """Matthews' correlation for any number of classes, of all rows."""

    def __init__(
        self, name: str = "pcc", output_names: Names = None, label_names: Names = None, has_global_stats: bool = True
    ) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=has_global_stats)

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        for label, pred in numpy_pairs(labels, preds):
            batch = _confusion(_classes_of(label), _best_classes(self.name, label, pred))
            self._local += batch
            self._global += batch
        self.num_inst += 1
        self.global_num_inst += 1

    @property
    def sum_metric(self) -> float:
        """The local correlation, times the number of its batches."""
        return _correlation(self._local, undefined=math.nan) * self.num_inst

    @property
    def global_sum_metric(self) -> float:
        """The global correlation, times the number of its batches."""
        return _correlation(self._global, undefined=math.nan) * self.global_num_inst

    def reset(self) -> None:
        """Forget all batches."""
        self._global: Confusion = Counter()
        self.global_num_inst = 0
        self.reset_local()

    def reset_local(self) -> None:
        """Start the local figure again, and keep the global one."""
        self._local: Confusion = Counter()
        self.num_inst = 0
