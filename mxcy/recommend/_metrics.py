"""How good predictions are."""

import numpy as np


def rmse(truth: np.ndarray, predictions: np.ndarray | float) -> float:
    return float(np.sqrt(np.mean(np.square(truth - predictions, dtype=np.float64))))


def log_loss(labels: np.ndarray, logits: np.ndarray | float) -> float:
    return float(np.mean(np.logaddexp(0, logits, dtype=np.float64) - labels * logits))


def auc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return the share of pairs of a positive and a negative row that are in order. A tie counts half."""
    negatives, positives = np.sort(scores[labels == 0]), scores[labels == 1]
    doubled = sum(int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right"))
    return doubled / (2 * len(negatives) * len(positives)) if len(negatives) and len(positives) else float("nan")
