"""Stacking: which models' logits are worth adding up, and with what weights."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

# A prior on the weights, in units of the summed log loss. On few rows it keeps them near equal parts of 1.
EVENNESS, WHOLENESS = 2.0, 50.0
# A member must lower the log loss by this share, to be worth its time in serving, and by so many standard errors,
# since on few rows the best of several candidates gains by luck.
SMALLEST_GAIN, STANDARD_ERRORS = 2e-4, 2


class Part(NamedTuple):
    """A member's `weight` in the blend, and the log `loss` with it and those before it."""

    weight: float
    loss: float


def blended(
    logits: Mapping[str, np.ndarray], labels: np.ndarray, row_weights: np.ndarray, prior: float
) -> dict[str, Part]:
    """Choose members greedily. The blend's logit is `prior`, and each member's logit over that times its weight."""
    from scipy.optimize import minimize

    row_weights = row_weights / row_weights.mean()

    def fitted(names: list[str]) -> tuple[float, np.ndarray, np.ndarray]:
        excess = np.stack([logits[name] for name in names]).astype(np.float64) - prior

        def row_losses(total: np.ndarray) -> np.ndarray:
            return row_weights * (np.logaddexp(0, total) - labels * total)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            total, surplus = np.einsum("m,mr", weights, excess) + prior, weights.sum() - 1
            penalty = EVENNESS * weights @ weights + WHOLENESS * surplus**2
            slope = np.einsum("mr,r", excess, row_weights * (expit(total) - labels))
            slope += 2 * EVENNESS * weights + 2 * WHOLENESS * surplus
            return row_losses(total).mean() + penalty / len(labels), slope / len(labels)

        start, bounds = np.full(len(names), 1 / len(names)), [(0, None)] * len(names)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds)
        return found.fun, row_losses(np.einsum("m,mr", found.x, excess) + prior), found.x

    losses: dict[str, float] = {}
    before, weights = np.empty(0), np.empty(0)
    while tried := {name: fitted([*losses, name]) for name in logits if name not in losses}:
        best = min(tried, key=lambda name: tried[name][0])
        if losses:
            gains = before - tried[best][1]
            luck = STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
            if not gains.mean() > max(SMALLEST_GAIN * before.mean(), luck):
                break
        _, before, weights = tried[best]
        losses[best] = float(before.mean())
    weights = weights if len(weights) > 1 else np.ones(1)
    parts = {name: Part(float(weight), loss) for (name, loss), weight in zip(losses.items(), weights)}
    return {name: part for name, part in parts.items() if part.weight > 0} or parts
