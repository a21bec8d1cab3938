"""Optimizer steps on several weights in one call. The engine runs those of different weights side by side."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxcy._core.dispatch import invoke
from mxcy._tape import Scope
from mxcy.base import MXNetError, as_list
from mxcy.dense import NDArray
from mxcy.ndarray import _generated as single
from mxcy.ops.elementwise import ZerosLike

__all__ = [
    "multi_mp_sgd_mom_update",
    "multi_mp_sgd_update",
    "multi_sgd_mom_update",
    "multi_sgd_update",
    "preloaded_multi_mp_sgd_mom_update",
    "preloaded_multi_mp_sgd_update",
    "preloaded_multi_sgd_mom_update",
    "preloaded_multi_sgd_update",
    "reset_arrays",
]

Step = Callable[..., Any]


def for_each_weight(
    step: Step,
    groups: Sequence[Sequence[NDArray]],
    count: int,
    own: Mapping[str, Sequence[float]],
    shared: Mapping[str, Any],
    out: Any,
) -> Any:
    """Call `step` on each of `count` groups of arrays, with its value of each of `own`. One result comes bare."""
    targets = [None] * count if out is None else as_list(out)
    for what, values in {"groups of arrays": groups, "results": targets, **own}.items():
        if len(values) != count:
            raise MXNetError(f"{count} weights need as many {what}, and there are {len(values)}.")
    results = [
        step(*arrays, **{key: float(values[at]) for key, values in own.items()}, **shared, out=target)
        for at, (arrays, target) in enumerate(zip(groups, targets))
    ]
    return out if out is not None else results[0] if count == 1 else results


def _for_several(step: Step, roles: str) -> tuple[Step, Step]:
    """Return the function that takes rates and decays as numbers, and the one that takes them as arrays."""
    width = len(roles.split(", "))

    def multi(
        *data: NDArray,
        lrs: Sequence[float],
        wds: Sequence[float],
        num_weights: int = 1,
        out: Any = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if len(data) != width * num_weights:
            raise MXNetError(f"Each of {num_weights} weights needs ({roles}), and there are {len(data)} arrays.")
        groups = [data[at : at + width] for at in range(0, len(data), width)]
        return for_each_weight(step, groups, num_weights, {"lr": lrs, "wd": wds}, kwargs, out)

    def preloaded(*data: NDArray, **kwargs: Any) -> Any:
        *arrays, lrs, wds = data
        return multi(*arrays, lrs=lrs.asnumpy().tolist(), wds=wds.asnumpy().tolist(), **kwargs)

    multi.__doc__ = f"`{step.__name__}` for `num_weights` runs of ({roles}), each with its own rate and decay."
    preloaded.__doc__ = f"`multi_{step.__name__}`, with `lrs` and `wds` as the last two arrays."
    return multi, preloaded


multi_sgd_update, preloaded_multi_sgd_update = _for_several(single.sgd_update, "weight, grad")
multi_sgd_mom_update, preloaded_multi_sgd_mom_update = _for_several(single.sgd_mom_update, "weight, grad, mom")
multi_mp_sgd_update, preloaded_multi_mp_sgd_update = _for_several(single.mp_sgd_update, "weight, grad, weight32")
multi_mp_sgd_mom_update, preloaded_multi_mp_sgd_mom_update = _for_several(
    single.mp_sgd_mom_update, "weight, grad, mom, weight32"
)


def reset_arrays(*data: NDArray, num_arrays: int, name: str | None = None) -> list[NDArray]:
    """Set `num_arrays` arrays to zero in place. As in MXNet, the list of results is empty."""
    if len(data) != num_arrays:
        raise MXNetError(f"reset_arrays: num_arrays is {num_arrays}, and there are {len(data)} arrays.")
    with Scope(False, None):
        for array in data:
            invoke(ZerosLike(), (array,), array)
    return []
