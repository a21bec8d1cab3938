"""The functions that NumPy computes on a copy of the values. They have no gradient, and wait for their inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy._core.dispatch import is_recording
from mxcy._tape import is_tracked
from mxcy.base import MXNetError, host_values
from mxcy.context import Context
from mxcy.dense import NDArray
from mxcy.numpy._operands import Array, ArrayLike, dtype_or_default, from_host

__all__ = ["bincount", "histogram", "in1d", "result_type"]


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)([_mapped(change, each) for each in value])
    return change(value)


def _has_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_has_floats, result))
    return isinstance(result, np.ndarray | np.generic | float) and np.result_type(result).kind == "f"


def on_host(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call one of NumPy's functions. The arrays that it returns go to the context of the first one that it got."""
    name, given, out = getattr(function, "__name__", "NumPy"), [], kwargs.get("out")
    targets = out if isinstance(out, tuple) else (out,)

    def to_host(value: Any) -> Any:
        if not isinstance(value, NDArray):
            return value
        given.append(value)
        values = host_values(value, name)
        # So that a function which writes to an argument raises, and does not change a copy unnoticed.
        values.flags.writeable = any(value is target for target in targets)
        return values

    def from_result(value: Any) -> Any:
        ctx: Context | None = given[0].ctx if given else None
        return from_host(value, ctx) if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" else value

    options = {key: _mapped(to_host, value) for key, value in kwargs.items()}
    result = function(*_mapped(to_host, args), **options)
    if is_recording() and any(map(is_tracked, given)) and _has_floats(result):
        raise MXNetError(f"{name} has no gradient. Call it on x.detach(), or inside autograd.pause().")
    if out is None:
        return _mapped(from_result, result)
    for target, values in zip(targets, options["out"] if isinstance(out, tuple) else (options["out"],)):
        if isinstance(target, NDArray):
            target[...] = values
    return targets[0] if len(targets) == 1 else out


def hosted(function: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return on_host(function, *args, **kwargs)

    call.__name__ = call.__qualname__ = name or function.__name__
    call.__doc__ = f"Return what NumPy's `{function.__name__}` does. It computes on the host, and has no gradient."
    return call


_NAMES = """
    apply_along_axis apply_over_axes argpartition argwhere array_equal array_equiv choose compress convolve corrcoef
    correlate cov cumprod diag_indices diag_indices_from digitize divmod extract flatnonzero float_power fmax fmin fmod
    frexp heaviside histogram2d histogram_bin_edges histogramdd i0 interp intersect1d isin ix_ lexsort min_scalar_type
    modf nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanpercentile nanquantile nanstd
    nanvar packbits partition piecewise poly polyadd polydiv polyfit polyint polymul polysub ravel_multi_index real
    roots searchsorted select setdiff1d setxor1d spacing trapezoid tril_indices tril_indices_from trim_zeros
    triu_indices triu_indices_from union1d unique unpackbits unwrap vander
""".split()  # noqa: SIM905
FUNCTIONS = {name: hosted(getattr(np, name)) for name in _NAMES} | {"trapz": hosted(np.trapezoid, "trapz")}


def in1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, invert: bool = False) -> Array:
    """Return `isin` of the flattened `ar1`."""
    return on_host(np.isin, ar1, ar2, assume_unique, invert).ravel()


def bincount(x: ArrayLike, weights: ArrayLike = None, minlength: int = 0) -> Array:
    """Count how often each integer from 0 on is in `x`, or add up the `weights` of its places."""
    counts = on_host(np.bincount, x, weights, minlength)
    return counts.astype(weights.dtype) if isinstance(weights, NDArray) and weights.dtype.kind == "f" else counts


def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    normed: bool | None = None,
    weights: ArrayLike = None,
    density: bool | None = None,
) -> tuple[Array, Array]:
    """Return how many values lie in each bin, and the bins' edges. `normed` is the older name of `density`."""
    a = a.detach() if isinstance(a, NDArray) else np.asarray(a, dtype_or_default())
    return on_host(np.histogram, a, bins, range, density or normed, weights)


def result_type(*arrays_and_dtypes: Any) -> np.dtype:
    """Return the data type in which NumPy would combine these arrays, numbers and types."""
    return np.result_type(*(each.dtype if isinstance(each, NDArray) else each for each in arrays_and_dtypes))
