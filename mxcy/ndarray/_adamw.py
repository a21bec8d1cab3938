"""The steps of Adam with decoupled weight decay, for optimizers that are written with `nd.contrib`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxcy._tape import Scope
from mxcy.base import DENSE, MXNetError
from mxcy.dense import NDArray
from mxcy.ndarray.creation import full
from mxcy.ndarray.updates import for_each_weight
from mxcy.ops.terms import Term, fused

__all__ = ["adamw_update", "mp_adamw_update", "multi_adamw_update", "multi_mp_adamw_update"]


def _as_array(rescale_grad: NDArray | float, beside: NDArray) -> NDArray:
    if isinstance(rescale_grad, NDArray):
        return rescale_grad.as_in_context(beside.context)
    return full((1,), rescale_grad, beside.context, np.promote_types(beside.dtype, np.float32))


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

    def step(weight: Term, grad: Term, mean: Term, var: Term, scale: Term) -> tuple[Term, ...]:
        g = (grad * scale).clipped(clip_gradient)
        new_mean, new_var = beta1 * mean + (1 - beta1) * g, beta2 * var + (1 - beta2) * g * g
        new_weight = weight - eta * (lr * new_mean / (new_var.sqrt() + epsilon) + wd * weight)
        counts = (abs(scale) > 0) * (abs(scale) < np.inf)
        return counts.choose(new_weight, weight), counts.choose(new_mean, mean), counts.choose(new_var, var)

    operands = weight, grad, mean, var
    if any(each.shape != weight.shape for each in operands):
        raise MXNetError(f"adamw_update: the shapes {[each.shape for each in operands]} must be the same.")
    if np.dtype(weight.dtype).kind != "f":
        raise MXNetError(f"adamw_update: weight must be of a floating-point type, not {np.dtype(weight.dtype)}.")
    with Scope(False, None):
        scale, wide = _as_array(rescale_grad, weight).reshape((1,) * weight.ndim), np.promote_types(weight.dtype, "f4")
        dense = [each if each.stype == DENSE else each.tostype(DENSE) for each in (*operands, scale)]
        result, new_mean, new_var = fused(step, *(each.astype(wide, copy=False) for each in dense))
        mean._assign(new_mean)
        var._assign(new_var)
        return result.astype(weight.dtype, copy=False) if out is None else result.copyto(out)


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
    shared = kwargs | {"rescale_grad": _as_array(rescale_grad, weights[0])}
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
    shared = kwargs | {"rescale_grad": _as_array(rescale_grad, weights[0])}
    return for_each_weight(mp_adamw_update, list(groups), size or len(weights), own, shared, out)
