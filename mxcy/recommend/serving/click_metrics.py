"""The metrics of click models, over a stream of rows."""

import math

import numpy as np

from mxcy.recommend.metrics import Metrics
from mxcy.recommend.ranks import Team

MOST_SCORES = 1 << 18


class ClickMetrics:
    """Sums the log loss, and counts the labels of each distinct score for the AUC.

    With more than `MOST_SCORES` distinct ones, their last bits are dropped. That ties only neighbours, which moves the
    AUC by about a millionth.
    """

    def __init__(self) -> None:
        # Each row counts by its weight.
        self.rows = self.positives = self._loss = self._squared_loss = self._squared_weights = 0.0
        self._dropped_bits = 0
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._ranks, self._counts = np.empty(0, np.int32), np.empty((2, 0))

    def add(self, labels: np.ndarray, logits: np.ndarray, weights: np.ndarray | None = None) -> None:
        weights = np.ones(len(labels)) if weights is None else weights.astype(np.float64)
        losses = np.logaddexp(0, np.where(labels == 1, -logits, logits), dtype=np.float64)
        self.rows, self.positives = self.rows + float(weights.sum()), self.positives + float((weights * labels).sum())
        self._loss += float((weights * losses).sum())
        self._squared_loss += float((weights * losses**2).sum())
        self._squared_weights += float((weights**2).sum())
        # Integers that are in the order of the floats.
        bits = np.abs(logits, dtype=np.float32).view(np.int32)
        self._waiting.append((np.where(logits < 0, -bits, bits), np.stack([1 - labels, labels]) * weights))
        if sum(len(ranks) for ranks, _ in self._waiting) > MOST_SCORES:
            self._count()

    def join(self, team: Team) -> None:
        """Take in the rows of the other ranks."""
        if self.rows:
            self._count()
        own = [self.rows, self.positives, self._loss, self._squared_loss, self._squared_weights]
        *sums, bits = zip(*team.gather([*own, self._dropped_bits]))
        self._ranks = team.joined(self._ranks >> (max(bits) - self._dropped_bits))
        self._counts, self._dropped_bits = team.joined(self._counts.T).T, max(bits)
        self.rows, self.positives, self._loss, self._squared_loss, self._squared_weights = map(sum, sums)

    def log_loss(self) -> float:
        return self._loss / self.rows

    def auc(self) -> float:
        """Return the share of pairs of a 1 and a 0 that are in order, or NaN with no pair. A tie counts half."""
        self._count()
        (negatives, positives), pairs = self._counts, self.positives * (self.rows - self.positives)
        in_order = float((positives * (negatives.cumsum() - negatives / 2)).sum())
        return in_order / pairs if pairs and not np.isnan(self._loss) else float("nan")

    def beside_mean(self, mean: float) -> Metrics:
        """Return the figures, beside those of always predicting `mean`."""
        share = self.positives / self.rows
        baseline = {"auc": 0.5, "log_loss": -share * math.log(mean) - (1 - share) * math.log1p(-mean)}
        return Metrics({"auc": self.auc(), "log_loss": self.log_loss()}, baseline, "the mean label", self.errors())

    def errors(self) -> dict[str, float]:
        """Return the standard errors. That of the AUC is DeLong's."""
        auc, (negatives, positives), scale = self.auc(), self._counts, self._squared_weights / self.rows
        loss_variance = max(self._squared_loss / self.rows - self.log_loss() ** 2, 0) / self.rows
        auc_variance = auc
        if not np.isnan(auc):
            below, above = negatives.cumsum() - negatives / 2, self.positives - positives.cumsum() + positives / 2
            sides = (positives, below / negatives.sum()), (negatives, above / positives.sum())
            auc_variance = sum((counts * (share - auc) ** 2).sum() / counts.sum() ** 2 for counts, share in sides)
        return {"auc": float(np.sqrt(scale * auc_variance)), "log_loss": float(np.sqrt(scale * loss_variance))}

    def _count(self) -> None:
        ranks = np.concatenate([self._ranks, *(ranks >> self._dropped_bits for ranks, _ in self._waiting)])
        counts = np.hstack([self._counts, *(counts for _, counts in self._waiting)])
        self._waiting, order = [], ranks.argsort()
        ranks = ranks[order]
        while len(starts := np.flatnonzero(np.append(True, ranks[1:] != ranks[:-1]))) > MOST_SCORES:
            ranks, self._dropped_bits = ranks >> 1, self._dropped_bits + 1
        self._ranks, self._counts = ranks[starts], np.add.reduceat(counts[:, order], starts, axis=1)
