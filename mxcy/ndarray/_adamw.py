"""The steps of Adam with decoupled weight decay, for optimizers that are written with `nd.contrib`."""

import math
from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ndarray.updates import for_each_weight
from mxcy.ops.optimizer import AdamWUpdate

__all__ = ["adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"]


def adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """Move `mean` and `var` in place, and return `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

    The gradient is rescaled and then clipped. If `rescale_grad` is 0 or not finite, nothing changes.
    """
    scale = float(rescale_grad)
    if not scale or not math.isfinite(scale):
        return weight.copy() if out is None else weight if out is weight else weight.copyto(out)
    step = AdamWUpdate(lr, eta, beta1, beta2, epsilon, wd, scale, clip_gradient)
    return invoke(step, (weight, grad, mean, var), out)


def mp_adamw_update(
    weight: NDArray,
    grad: NDArray,
    mean: NDArray,
    var: NDArray,
    weight32: NDArray,
    rescale_grad: NDArray | float,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """`adamw_update` in float32, on `weight32`, which is a copy of `weight` in that type."""
    grad = grad.astype(weight32.dtype, copy=False)
    adamw_update(weight32, grad, mean, var, rescale_grad, lr, eta, beta1, beta2, epsilon, wd, clip_gradient, weight32)
    return weight32.astype(weight.dtype) if out is None else weight32.copyto(out)


def multi_adamw_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """`adamw_update` for each of `size` weights, by default all, with its own rate, decay and `eta`."""
    groups, own = zip(weights, grads, mean, var, strict=True), {"lr": lrs, "wd": wds, "eta": etas}
    shared = kwargs | {"rescale_grad": float(rescale_grad)}
    return for_each_weight(adamw_update, list(groups), size or len(weights), own, shared, out)


def multi_mp_adamw_update(
    weights: Sequence[NDArray],
    grads: Sequence[NDArray],
    mean: Sequence[NDArray],
    var: Sequence[NDArray],
    weights32: Sequence[NDArray],
    rescale_grad: NDArray | float,
    lrs: Sequence[float],
    wds: Sequence[float],
    etas: Sequence[float],
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> Any:
    """`mp_adamw_update` for each of `size` weights, by default all, with its own rate, decay and `eta`."""
    groups, own = zip(weights, grads, mean, var, weights32, strict=True), {"lr": lrs, "wd": wds, "eta": etas}
    shared = kwargs | {"rescale_grad": float(rescale_grad)}
    return for_each_weight(mp_adamw_update, list(groups), size or len(weights), own, shared, out)
