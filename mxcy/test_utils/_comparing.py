"""Comparing arrays, NumPy's or mxcy's. A tolerance of None is that of the less precise data type."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxcy._core.array import shares_memory
from mxcy.ndarray import NDArray
from mxcy.symbol import Symbol

__all__ = [
    "almost_equal",
    "assert_allclose",
    "assert_almost_equal",
    "assert_almost_equal_ignore_nan",
    "assert_almost_equal_with_err",
    "checkShapes",
    "compare_ndarray_tuple",
    "default_atols",
    "default_numeric_eps",
    "default_rtols",
    "effective_dtype",
    "get_atol",
    "get_etol",
    "get_rtol",
    "get_tolerance",
    "get_tols",
    "locationError",
    "same",
    "same_array",
    "same_symbol_structure",
]

_FLOATS = tuple(map(np.dtype, ("float16", "float32", "float64")))
_EXACT = dict.fromkeys(map(np.dtype, ("bool", "int8", "uint8", "int32", "uint32", "int64", "uint64")), 0.0)


def values_of(array: Any) -> np.ndarray:
    return array.asnumpy() if isinstance(array, NDArray) else np.asarray(array)


def default_rtols() -> dict[np.dtype, float]:
    """Return the relative tolerance of each data type."""
    return dict(zip(_FLOATS, (1e-2, 1e-4, 1e-5))) | _EXACT


def default_atols() -> dict[np.dtype, float]:
    """Return the absolute tolerance of each data type."""
    return dict(zip(_FLOATS, (1e-1, 1e-3, 1e-20))) | _EXACT


def default_numeric_eps() -> dict[np.dtype, float]:
    """Return the step of numerical gradients in each data type."""
    return dict(zip(_FLOATS, (2**-6, 2**-9, 2**-14)))


def effective_dtype(dat: Any) -> np.dtype:
    """Return the data type whose precision an array has."""
    return np.dtype(dat.dtype if hasattr(dat, "dtype") else np.asarray(dat).dtype)


def get_tolerance(dat: Any, tol: Any, default_tol: Mapping[np.dtype, float]) -> float:
    """Return `tol` if it is a number, or else look the array's data type up in it, and then in `default_tol`."""
    if tol is not None and not isinstance(tol, Mapping):
        return tol
    table = {np.dtype(dtype): value for dtype, value in {**default_tol, **(tol or {})}.items()}
    return table.get(effective_dtype(dat), 0)


def get_tols(x: Any, y: Any, rtol: Any, atol: Any) -> tuple[float, float]:
    """Return the relative and absolute tolerance for comparing two arrays."""
    kinds = (rtol, default_rtols()), (atol, default_atols())
    relative, absolute = (max(get_tolerance(x, *kind), get_tolerance(y, *kind)) for kind in kinds)
    return relative, absolute


def get_rtol(rtol: float | None = None, dtype: Any = np.float64) -> float:
    """Return `rtol`, or the default of a data type."""
    return default_rtols()[np.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: Any = np.float64) -> float:
    """Return `atol`, or the default of a data type."""
    return default_atols()[np.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """Return the share of values that may differ: `etol`, or none."""
    return etol or 0


def same(a: Any, b: Any) -> bool:
    """Whether two arrays have the same shape and values."""
    return np.array_equal(values_of(a), values_of(b))


def same_array(array1: NDArray, array2: NDArray) -> bool:
    """Whether two arrays are the same values in the same memory."""
    if not shares_memory(array1, array2) or array1.shape != array2.shape:
        return False
    return array1.stype != "default" or np.from_dlpack(array1).ctypes.data == np.from_dlpack(array2).ctypes.data


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether two symbols have the same operators in the same order, whatever their names and attributes."""
    first, second = ([node["op"] for node in json.loads(each.tojson())["nodes"]] for each in (sym1, sym2))
    return first == second


def checkShapes(a: Any, b: Any) -> None:
    """Fail unless two arrays have the same shape."""
    if (first := np.shape(a)) != (second := np.shape(b)):
        raise AssertionError(f"The shapes {first} and {second} differ.")


def locationError(a: Any, b: Any, index: tuple[int, ...], names: Sequence[str], maxError: bool = False) -> str:
    """Describe the values of two arrays at one position."""
    first, second = values_of(a)[index], values_of(b)[index]
    return f"{'The largest error' if maxError else 'An error'} is at {index}: {names[0]}={first}, {names[1]}={second}"


def _differing(a: np.ndarray, b: np.ndarray, rtol: Any, atol: Any, equal_nan: bool) -> np.ndarray:
    rtol, atol = get_tols(a, b, rtol, atol)
    if not rtol and not atol:  # `isclose` would round large integers.
        return np.asarray((a != b) & ~(equal_nan & (a != a) & (b != b)))
    return np.asarray(~np.isclose(a, b, rtol, atol, equal_nan))


def almost_equal(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, equal_nan: bool = False, use_broadcast: bool = True
) -> bool:
    """Whether `|a - b| <= atol + rtol * |b|` everywhere."""
    if not use_broadcast:
        checkShapes(a, b)
    return not _differing(values_of(a), values_of(b), rtol, atol, equal_nan).any()


def assert_almost_equal_with_err(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Fail if more than the share `etol` of the values are not `almost_equal`. The worst `mismatches[0]` are listed."""
    a, b = values_of(a), values_of(b)
    try:
        a, b = np.broadcast_arrays(a, b)
    except ValueError:
        checkShapes(a, b)
    wrong = _differing(a, b, rtol, atol, equal_nan)
    if wrong.sum() <= get_etol(etol) * wrong.size:
        return
    rtol, atol = get_tols(a, b, rtol, atol)
    with np.errstate(all="ignore"):
        excess = abs(a[wrong].astype(float) - b[wrong]) / (atol + rtol * abs(b[wrong].astype(float)))
    worst = np.argwhere(wrong)[np.argsort(excess)[::-1][: max(1, mismatches[0])]].tolist()
    lines = [locationError(a, b, tuple(index), names, not at) for at, index in enumerate(worst)]
    raise AssertionError("\n".join([f"{wrong.sum()} of {wrong.size} values differ, with {rtol=} and {atol=}.", *lines]))


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: Any = None,
    atol: Any = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: Sequence[int] = (10, 10),
) -> None:
    """Fail unless two arrays are `almost_equal`."""
    if not use_broadcast:
        checkShapes(a, b)
    assert_almost_equal_with_err(a, b, rtol, atol, 0, names, equal_nan, mismatches)


def assert_allclose(a: Any, b: Any, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True) -> None:
    """`assert_almost_equal` with NumPy's defaults."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def assert_almost_equal_ignore_nan(
    a: Any, b: Any, rtol: Any = None, atol: Any = None, names: Sequence[str] = ("a", "b")
) -> None:
    """`assert_almost_equal` at the positions where neither array is NaN."""
    a, b = values_of(a), values_of(b)
    skipped = np.isnan(a) | np.isnan(b)
    assert_almost_equal(np.where(skipped, 0, a), np.where(skipped, 0, b), rtol, atol, names)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Any = None, atol: Any = None) -> None:
    """`assert_almost_equal` for nested tuples of arrays. None matches anything."""
    if t1 is None or t2 is None:
        return
    if isinstance(t1, tuple | list):
        for first, second in zip(t1, t2):
            compare_ndarray_tuple(first, second, rtol, atol)
    else:
        assert_almost_equal(t1, t2, rtol, atol)
