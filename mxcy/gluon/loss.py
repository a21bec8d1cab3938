"""Losses. Each gives one value for each example: the mean over all axes but `batch_axis`, unless it says otherwise."""

import math
from typing import Any

from mxcy import ndarray as nd
from mxcy.base import one_of
from mxcy.gluon.hybrid import HybridBlock
from mxcy.ops.cross_entropy import CrossEntropy

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

_TINY = 1e-12


# Users' own losses import these two by their names in MXNet.
def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    return x if F is nd and x.shape == y.shape else F.reshape_like(x, y)


def _apply_weighting(F: Any, loss: Any, weight: float | None = None, sample_weight: Any = None) -> Any:
    if sample_weight is not None:
        loss = F.broadcast_mul(loss, sample_weight)
    return loss if weight is None or weight == 1 else loss * weight


def _softrelu(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


class Loss(HybridBlock):
    """The base of losses. `weight` scales the loss, and so does a call's `sample_weight`, which must broadcast."""

    def __init__(self, weight: float | None, batch_axis: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"

    def _per_example(self, F: Any, loss: Any, sample_weight: Any, scale: float = 1) -> Any:
        loss = _apply_weighting(F, loss, scale if self._weight is None else scale * self._weight, sample_weight)
        if F is nd and loss.ndim <= 1 and self._batch_axis == 0:
            return loss
        return F.mean(loss, axis=self._batch_axis, exclude=True)


class L2Loss(Loss):
    """Half the squared error."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        return self._per_example(F, F.square(pred - _reshape_like(F, label, pred)), sample_weight, 0.5)


class L1Loss(Loss):
    """The absolute error."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        return self._per_example(F, F.abs(pred - _reshape_like(F, label, pred)), sample_weight)


class HuberLoss(Loss):
    """`error**2 / (2 * rho)` for errors up to `rho`, and `|error| - rho / 2` beyond."""

    def __init__(self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if rho <= 0:
            raise ValueError(f"rho must be positive, not {rho}.")
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        error = pred - _reshape_like(F, label, pred)
        near = F.clip(error, -self._rho, self._rho)
        return self._per_example(F, near * (error - near * 0.5), sample_weight, 1 / self._rho)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """The cross entropy of labels in [0, 1] and logits, or with `from_sigmoid` probabilities."""

    def __init__(
        self, from_sigmoid: bool = False, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size. `pos_weight` scales the term of the positive class."""
        label = _reshape_like(F, label, pred)
        positive = label if pos_weight is None else F.broadcast_mul(label, pos_weight)
        if self._from_sigmoid:
            loss = F.log(1 - pred + _TINY) * (label - 1) - F.log(pred + _TINY) * positive
        elif pos_weight is None:
            loss = _softrelu(F, pred) - pred * label
        else:
            loss = _softrelu(F, pred) * (1 - label) + _softrelu(F, -pred) * positive
        return self._per_example(F, loss, sample_weight)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss


class LogisticLoss(Loss):
    """`log(1 + exp(-pred * label))`, for labels that are -1 or 1 ("signed"), or given as 0 or 1 ("binary")."""

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, label_format: str = "signed", **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        one_of("label_format", label_format, ("signed", "binary"))
        self._label_format = label_format

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        label = _reshape_like(F, label, pred)
        if self._label_format == "signed":
            label = (label + 1) * 0.5
        return self._per_example(F, _softrelu(F, pred) - pred * label, sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """The cross entropy of scores along `axis`, or with `from_logits` log-probabilities, and the labels.

    Labels are class numbers, or without `sparse_label` distributions. A negative number is padding, which counts as a
    loss of 0, and one past the classes is an error. `label_smoothing` is the share of a label spread over all classes.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        label_smoothing: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits
        self._smoothing = CrossEntropy(label_smoothing=label_smoothing).label_smoothing

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with `label`."""
        if self._sparse_label:
            loss = F.contrib.cross_entropy(pred, label, self._axis, True, self._smoothing, self._from_logits)
            return self._per_example(F, loss, sample_weight)
        if not self._from_logits:
            pred = F.log_softmax(pred, axis=self._axis)
        label = _reshape_like(F, label, pred)
        if self._smoothing:
            even = F.mean(label, axis=self._axis, keepdims=True)
            label = F.broadcast_add(label * (1 - self._smoothing), even * self._smoothing)
        likelihood = F.sum(pred * label, axis=self._axis, keepdims=True)
        return self._per_example(F, likelihood, sample_weight, -1)


SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """The Kullback-Leibler divergence, summed for each example.

    Predictions are log-probabilities, or without `from_logits` scores along `axis`.
    """

    def __init__(
        self, from_logits: bool = True, axis: int = -1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with the probabilities `label`."""
        if not self._from_logits:
            pred = F.log_softmax(pred, axis=self._axis)
        loss = _apply_weighting(F, label * (F.log(label + _TINY) - pred), self._weight, sample_weight)
        return F.sum(loss, axis=self._batch_axis, exclude=True)


class _MarginLoss(Loss):
    def __init__(self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def _shortfall(self, F: Any, pred: Any, label: Any) -> Any:
        return F.relu(self._margin - pred * _reshape_like(F, label, pred))


class HingeLoss(_MarginLoss):
    """`max(0, margin - pred * label)`, for labels that are -1 or 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        return self._per_example(F, self._shortfall(F, pred, label), sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """`max(0, margin - pred * label) ** 2`, for labels that are -1 or 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare `pred` with a `label` of the same size."""
        return self._per_example(F, F.square(self._shortfall(F, pred, label)), sample_weight)


class TripletLoss(_MarginLoss):
    """`max(0, margin + |positive - pred|**2 - |negative - pred|**2)`, with one distance for each example."""

    def hybrid_forward(self, F: Any, pred: Any, positive: Any, negative: Any) -> Any:
        """Compare three arrays of the same size."""
        gap = F.square(pred - _reshape_like(F, positive, pred)) - F.square(pred - _reshape_like(F, negative, pred))
        loss = F.relu(F.sum(gap, axis=self._batch_axis, exclude=True) + self._margin)
        return _apply_weighting(F, loss, self._weight)


class PoissonNLLLoss(Loss):
    """The negative log-likelihood of counts, as one mean over the whole batch.

    Predictions are logarithms of rates, or without `from_logits` rates. `compute_full` adds Stirling's approximation
    of `log(target!)`.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8) -> Any:
        """Compare `pred` with a `target` of the same size. `epsilon` keeps the logarithm of a rate finite."""
        target = _reshape_like(F, target, pred)
        loss = F.exp(pred) - target * pred if self._from_logits else pred - target * F.log(pred + epsilon)
        if self._compute_full:
            count = F.maximum(target, 1)
            loss = loss + ((count + 0.5) * F.log(count) - count + math.log(2 * math.pi) / 2) * (target > 1)
        return F.mean(_apply_weighting(F, loss, self._weight, sample_weight))


class CosineEmbeddingLoss(Loss):
    """`1 - cos` for pairs of vectors labelled 1, and `max(0, cos - margin)` for those labelled -1, as a column."""

    def __init__(self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None) -> Any:
        """Compare the vectors along the last axis of two arrays of the same size."""
        input1, label = _reshape_like(F, input1, input2), label.reshape((-1, 1))
        lengths = F.maximum(F.norm(input1, axis=-1) * F.norm(input2, axis=-1), _TINY)
        cosine = (F.sum(input1 * input2, axis=-1) / lengths).reshape((-1, 1))
        loss = (label == 1) * (1 - cosine) + (label == -1) * F.relu(cosine - self._margin)
        weights = None if sample_weight is None else sample_weight.reshape((-1, 1))
        return _apply_weighting(F, loss, self._weight, weights)


class CTCLoss(Loss):
    """Minus the log probability that a sequence of scores spells its label. See `nd.CTCLoss`.

    The blank is the last class, and labels are padded with -1. The layouts order the batch (N), time and classes.
    """

    def __init__(
        self, layout: str = "NTC", label_layout: str = "NT", weight: float | None = None, **kwargs: Any
    ) -> None:
        if layout not in ("NTC", "TNC") or label_layout not in ("NT", "TN"):
            raise ValueError(f"The layouts must be NTC or TNC, and NT or TN, not {layout!r} and {label_layout!r}.")
        super().__init__(weight, label_layout.index("N"), **kwargs)
        self._layout = layout

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        """Compare `pred`, which holds scores before the softmax, with `label`."""
        pred = pred if self._layout == "TNC" else F.swapaxes(pred, 0, 1)
        label = F.swapaxes(label, 0, 1) if self._batch_axis else label
        uses = pred_lengths is not None, label_lengths is not None
        loss = F.CTCLoss(pred, label, pred_lengths, label_lengths, *uses, blank_label="last")
        return _apply_weighting(F, loss, self._weight, sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: each row of `x1` should be nearer to that row of `x2` than to the other rows.

    It is the KL divergence of the softmax of minus the squared distances from a target that gives the share
    `smoothing_parameter` to the other rows.
    """

    def __init__(
        self, smoothing_parameter: float = 0.3, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        if not 0 <= smoothing_parameter <= 1:
            raise ValueError(f"smoothing_parameter must be between 0 and 1, not {smoothing_parameter}.")
        self.smoothing_parameter = smoothing_parameter

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        """Compare two batches of vectors."""
        x1, x2 = (F.transpose(x) if self._batch_axis else x for x in (x1, x2))
        distances = F.sum(F.square(F.broadcast_sub(F.expand_dims(x1, 1), F.expand_dims(x2, 0))), axis=2)
        ones = F.ones_like(distances)
        own = F.diag(F.diag(ones))
        others = F.broadcast_div(ones - own, F.maximum(F.sum(ones - own, axis=1, keepdims=True), 1))
        target = own * (1 - self.smoothing_parameter) + others * self.smoothing_parameter
        loss = F.sum(target * (F.log(target + _TINY) - F.log_softmax(-distances)), axis=1)
        return _apply_weighting(F, loss, self._weight)
