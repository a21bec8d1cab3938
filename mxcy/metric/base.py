"""The metric class, the table of metrics by name, and metrics made of other metrics or of functions."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy

from mxcy.registry import table_of

Names = Sequence[str] | None
MetricClass = TypeVar("MetricClass", bound=type["EvalMetric"])


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Return labels and predictions, once their lengths, or with `shape` their shapes, are equal.

    With `wrap`, an array comes back as a list of one.
    """
    sizes = (labels.shape, preds.shape) if shape else (len(labels), len(preds))
    if sizes[0] != sizes[1]:
        raise ValueError(
            f"The {'shape' if shape else 'number'} of labels is {sizes[0]}, and of predictions {sizes[1]}."
        )
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def listed(arrays: Any) -> list[Any]:
    return [arrays] if hasattr(arrays, "shape") else list(arrays)


def numpy_pairs(labels: Any, preds: Any) -> list[tuple[numpy.ndarray, numpy.ndarray]]:
    """Pair each array of labels with its predictions, in NumPy."""
    labels, preds = listed(labels), listed(preds)
    if len(labels) != len(preds):
        raise ValueError(
            f"There are {len(labels)} arrays of labels and {len(preds)} of predictions. "
            "A metric's label_names and output_names choose among them."
        )
    return [(numpy.asarray(label), numpy.asarray(pred)) for label, pred in zip(labels, preds)]


class EvalMetric:
    """The mean `sum_metric / num_inst`, which a subclass's `update` adds to.

    The local figure starts again at `reset_local`, and the global one only at `reset`. A subclass that also adds to
    `global_sum_metric` and `global_num_inst` passes `has_global_stats=True`. Other keywords go into `get_config`.
    """

    # How much of a batch the arrays now being scored are.
    _batch_share = 1.0

    def __init__(self, name: str, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        self.name = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats = kwargs.pop("has_global_stats", False)
        self._kwargs = kwargs
        self.reset()

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def get_config(self) -> dict[str, Any]:
        """Return the settings from which `create` makes a metric like this one."""
        names = {"name": self.name, "output_names": self.output_names, "label_names": self.label_names}
        return {**self._kwargs, "metric": type(self).__name__, **names}

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch: a list of label arrays, and the list of their predictions."""
        raise TypeError(f"{type(self).__name__} must define update(labels, preds).")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """Score one batch given by name, of which `label_names` and `output_names` choose a part."""
        self.update(
            list(_chosen(label, self.label_names, "label").values()),
            list(_chosen(pred, self.output_names, "output").values()),
        )

    def _update_short(self, label: Mapping[str, Any], pred: Mapping[str, Any], share: float) -> None:
        """Score a batch whose padding was cut off, so that a mean over batches counts it by its `share`."""
        self._batch_share = share
        try:
            self.update_dict(label, pred)
        finally:
            del self._batch_share

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric += float(total)
        self.global_sum_metric += float(total)
        self.num_inst += count
        self.global_num_inst += count

    def _add_batch(self, score: Any) -> None:
        self._add(score * self._batch_share, 1 if self._batch_share == 1 else self._batch_share)

    def reset(self) -> None:
        """Forget all batches."""
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0
        self.global_sum_metric: Any = 0.0
        self.global_num_inst: Any = 0

    def reset_local(self) -> None:
        """Start the local figure again, and keep the global one."""
        self.sum_metric, self.num_inst = 0.0, 0

    def get(self) -> tuple[Any, Any]:
        """Return the name and the local figure, which is NaN before the first batch."""
        return self.name, self.sum_metric / self.num_inst if self.num_inst else math.nan

    def get_global(self) -> tuple[Any, Any]:
        """Return the name and the figure since the last `reset`."""
        if not self._has_global_stats:
            return self.get()
        return self.name, self.global_sum_metric / self.global_num_inst if self.global_num_inst else math.nan

    def get_name_value(self) -> list[tuple[str, Any]]:
        """Return `get` as a list of (name, figure) pairs."""
        return _named(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """Return `get_global` as a list of (name, figure) pairs."""
        return _named(*self.get_global()) if self._has_global_stats else self.get_name_value()


def _named(names: Any, values: Any) -> list[tuple[str, Any]]:
    return list(zip(names, values)) if isinstance(names, list | tuple) else [(names, values)]


def _chosen(arrays: Mapping[str, Any], names: Names, kind: str) -> Mapping[str, Any]:
    if names is None:
        return arrays
    for name in names:
        if name not in arrays:
            raise KeyError(f"There is no {kind} named {name!r}, only {list(arrays)}.")
    return {name: arrays[name] for name in names}


_classes: dict[str, type[EvalMetric]] = table_of(EvalMetric)


def register(klass: MetricClass, name: str | None = None) -> MetricClass:
    """Let `create` make a class of metric by `name`, or by its own, in any case. Use it as a decorator."""
    _classes[(name or klass.__name__).lower()] = klass
    return klass


def alias(*aliases: str) -> Callable[[MetricClass], MetricClass]:
    """Return a decorator that registers a class of metric under its own name and these."""

    def decorate(klass: MetricClass) -> MetricClass:
        for name in aliases:
            register(klass, name)
        return register(klass)

    return decorate


def create(metric: Any, *args: Any, **kwargs: Any) -> EvalMetric:
    """Return a metric from its name, its `get_config` (or that as JSON), a function, or a list of any of these."""
    if isinstance(metric, EvalMetric):
        if args or kwargs:
            raise TypeError("A metric that is already made takes no more arguments.")
        return metric
    if isinstance(metric, list | tuple):
        return CompositeEvalMetric([create(each, *args, **kwargs) for each in metric])
    if isinstance(metric, Mapping):
        return create(**{**metric, **kwargs})
    if callable(metric):
        return CustomMetric(metric, *args, **kwargs)
    if isinstance(metric, str) and metric.startswith(("[", "{")):
        config = json.loads(metric)
        return create(config if isinstance(config, dict) else {"metric": config[0], **config[1]}, **kwargs)
    if not isinstance(metric, str) or metric.lower() not in _classes:
        raise ValueError(f"There is no metric named {metric!r}. Use one of {', '.join(sorted(_classes))}.")
    return _classes[metric.lower()](*args, **kwargs)


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics that are updated together."""

    def __init__(
        self,
        metrics: Iterable[Any] | None = None,
        name: str = "composite",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.metrics = [create(metric) for metric in metrics or ()]
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def add(self, metric: Any) -> None:
        """Append a metric, given in any form that `create` takes."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """Return one of the metrics."""
        if not -len(self.metrics) <= index < len(self.metrics):
            raise ValueError(f"There is no metric {index} among {len(self.metrics)}.")
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch with every metric."""
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        """Score one batch given by name with every metric."""
        labels, preds = _chosen(labels, self.label_names, "label"), _chosen(preds, self.output_names, "output")
        for metric in self.metrics:
            metric._update_short(labels, preds, self._batch_share)

    def reset(self) -> None:
        """Reset every metric."""
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        """Start every metric's local figure again."""
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[list[str], list[Any]]:
        """Return the list of names and the list of local figures."""
        return _unzipped([pair for metric in self.metrics for pair in metric.get_name_value()])

    def get_global(self) -> tuple[list[str], list[Any]]:
        """Return the list of names and the list of global figures."""
        return _unzipped([pair for metric in self.metrics for pair in metric.get_global_name_value()])

    def get_config(self) -> dict[str, Any]:
        """Return the settings, with those of each metric under "metrics"."""
        return {**super().get_config(), "metrics": [metric.get_config() for metric in self.metrics]}


def _unzipped(pairs: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in pairs], [value for _, value in pairs]


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, numpy.ndarray) else value


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)` on NumPy arrays. It returns a batch's score, or a sum and a count.

    With `allow_extra_outputs`, predictions that have no labels are passed over.
    """

    def __init__(
        self,
        feval: Callable[[numpy.ndarray, numpy.ndarray], Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = name if name.isidentifier() else f"custom({name})"
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        """Score one batch."""
        labels, preds = listed(labels), listed(preds)
        for label, pred in numpy_pairs(labels, preds[: len(labels)] if self._allow_extra_outputs else preds):
            result = self._feval(label, pred)
            if isinstance(result, tuple):
                self._add(*map(_number, result))
            else:
                self._add_batch(_number(result))

    def get_config(self) -> dict[str, Any]:
        """Raise a TypeError, since a function cannot be written as settings."""
        raise TypeError(f"The metric {self.name!r} is a function, so it has no configuration.")


def np(
    numpy_feval: Callable[[numpy.ndarray, numpy.ndarray], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """Return the metric of a function of NumPy labels and predictions."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
