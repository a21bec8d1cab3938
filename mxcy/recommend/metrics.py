"""How good predictions and rankings are, by the standard definitions.

The ranking metrics take `hits`, a matrix with one row for each user that says which of the first k recommendations are
relevant, and `relevant`, how many items are relevant to each user in all. They return the mean over the users.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

__all__ = [
    "Metrics",
    "auc",
    "hit_rate",
    "log_loss",
    "mean_average_precision",
    "mean_reciprocal_rank",
    "ndcg",
    "precision",
    "recall",
    "rmse",
]

_TITLES = {"rmse": "RMSE", "auc": "AUC", "ndcg": "NDCG", "map": "MAP", "mrr": "MRR", "log_loss": "log loss"}
_TITLES |= {"hit": "hit rate"}


class Metrics(dict[str, float]):
    """A model's figures by name, with the standard `errors` of those that are means.

    `baselines` has the same figures for each simple rule that suits the data. `baseline` is the strongest of those,
    and `baseline_name` describes it.
    """

    def __init__(
        self,
        figures: Mapping[str, float],
        baseline: Mapping[str, float],
        baseline_name: str,
        errors: Mapping[str, float] | None = None,
        baselines: Mapping[str, Mapping[str, float]] | None = None,
    ) -> None:
        super().__init__(figures)
        self.baseline, self.baseline_name, self.errors = dict(baseline), baseline_name, dict(errors or {})
        self.baselines = {name: dict(each) for name, each in (baselines or {baseline_name: baseline}).items()}

    def __repr__(self) -> str:
        errors = {name: f" ± {error:.4f}" for name, error in list(self.errors.items())[:1]}
        figures = ", ".join(f"{title(name)} {value:.4f}{errors.get(name, '')}" for name, value in self.items())
        baseline = ", ".join(f"{value:.4f}" for value in self.baseline.values())
        return f"{figures} ({self.baseline_name} gives {baseline})"


def standard_error(values: np.ndarray) -> float:
    """Return that of the mean of some values, or NaN if there are fewer than two."""
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else float("nan")


def title(name: str) -> str:
    """Return a metric's name as it is written in a sentence."""
    stem, at, k = name.partition("@")
    return _TITLES.get(stem, stem) + at + k


def rmse(truth: ArrayLike, predictions: ArrayLike) -> float:
    """Return the root of the mean squared error. One number may stand for all predictions."""
    truth, predictions = _paired(truth, predictions)
    return float(np.sqrt(np.mean(np.square(truth - predictions))))


def log_loss(labels: ArrayLike, predictions: ArrayLike, from_logits: bool = False) -> float:
    """Return the mean cross-entropy of labels 0 and 1, given the probabilities of 1, or their logits."""
    labels, predictions = _labelled(labels, predictions)
    if from_logits:
        return float(np.mean(np.logaddexp(0, np.where(labels == 1, -predictions, predictions))))
    if ((predictions < 0) | (predictions > 1)).any():
        raise ValueError("Probabilities lie between 0 and 1. For logits, pass from_logits=True.")
    likelihoods = np.where(labels == 1, predictions, 1 - predictions)
    return float(-np.mean(np.log(np.maximum(likelihoods, np.finfo(np.float64).eps))))


def auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Return the share of pairs of a 1 and a 0 that the scores put in order, or NaN with no pair. A tie counts half."""
    labels, scores = _labelled(labels, scores)
    negatives, positives = np.sort(scores[labels == 0]), np.sort(scores[labels == 1])
    if not len(negatives) or not len(positives) or np.isnan(scores).any():
        return float("nan")
    doubled = sum(int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right"))
    return doubled / (2 * len(negatives) * len(positives))


def precision(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return the share of the k recommendations that are relevant."""
    return float(of_each_user(hits, relevant)["precision"].mean())


def recall(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return the share of a user's relevant items that are recommended."""
    return float(of_each_user(hits, relevant)["recall"].mean())


def ndcg(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return the sum of `1 / log2(rank + 1)` over the hits, as a share of the most that k recommendations can get."""
    return float(of_each_user(hits, relevant)["ndcg"].mean())


def mean_average_precision(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return the sum of the precisions at the ranks of the hits, divided by the most hits that there can be."""
    return float(of_each_user(hits, relevant)["map"].mean())


def hit_rate(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return the share of the users that have a hit."""
    return float(of_each_user(hits, relevant)["hit"].mean())


def mean_reciprocal_rank(hits: ArrayLike, relevant: ArrayLike) -> float:
    """Return 1 over the rank of the first hit, or 0 without one."""
    return float(of_each_user(hits, relevant)["mrr"].mean())


def of_each_user(hits: ArrayLike, relevant: ArrayLike) -> dict[str, np.ndarray]:
    """Return each ranking metric for each user."""
    hits, relevant = _ranked(hits, relevant)
    ranks, found = np.arange(1, hits.shape[1] + 1), hits.sum(axis=1)
    gains, most = 1 / np.log2(ranks + 1), np.minimum(relevant, len(ranks))
    return {
        "ndcg": (hits * gains).sum(axis=1) / gains.cumsum()[most - 1],
        "recall": found / relevant,
        "precision": found / len(ranks),
        "map": (hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / most,
        "hit": np.minimum(found, 1.0),
        "mrr": (hits / ranks).max(axis=1),
    }


def _paired(truth: ArrayLike, predictions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, predictions = np.asarray(truth, np.float64), np.asarray(predictions, np.float64)
    if not truth.size or predictions.shape not in ((), truth.shape):
        raise ValueError(f"Expected some values and a prediction for each, not {truth.shape} and {predictions.shape}.")
    return truth, np.broadcast_to(predictions, truth.shape)


def _labelled(labels: ArrayLike, predictions: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, predictions = _paired(labels, predictions)
    if ((labels != 0) & (labels != 1)).any():
        raise ValueError("Labels must be 0 and 1.")
    return labels, predictions


def _ranked(hits: ArrayLike, relevant: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    hits, relevant = np.asarray(hits, bool), np.asarray(relevant, np.int64)
    if hits.ndim != 2 or not hits.size or relevant.shape != hits.shape[:1]:
        raise ValueError(f"Expected a row of hits and a count for each user, not {hits.shape} and {relevant.shape}.")
    if (relevant < np.maximum(1, hits.sum(axis=1))).any():
        raise ValueError("Each user needs a relevant item, and at least as many as there are hits.")
    return hits, relevant
