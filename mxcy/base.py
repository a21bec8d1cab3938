"""The error type, and the data and storage types that every layer shares."""

import contextlib
import importlib
import warnings
from collections.abc import Collection
from types import ModuleType
from typing import Any

import numpy as np

__version__ = "0.1.0"
__all__ = ["HostFallbackWarning", "MXNetError", "NotImplementedForSymbol", "StorageFallbackWarning"]

# A type's position is its code in MXNet's files, and in the kernels.
DTYPES = tuple(map(np.dtype, ("float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool")))
STYPES = ("default", "row_sparse", "csr")
DENSE, ROW_SPARSE, CSR = STYPES
# A transposed batch of ids, which only passes between kernels: see `Storage` in `_core/storage.pxd`.
GROUPED = "grouped"


class MXNetError(RuntimeError):
    """An operator was given input that it cannot work on, or failed while it ran."""


class NotImplementedForSymbol(MXNetError, TypeError):
    """Something that needs values was asked of a symbol."""


class StorageFallbackWarning(UserWarning):
    """An operator made a dense copy of a sparse array. `warnings.simplefilter("error", ...)` forbids that."""


class HostFallbackWarning(UserWarning):
    """An operator on GPU arrays computed on the host. `warnings.simplefilter("error", ...)` forbids that."""


def warn_of_host(name: str) -> None:
    # Always from this line, so that Python shows each message once.
    warnings.warn(f"{name} has no GPU kernel for these inputs, so it computes on the host.", HostFallbackWarning, 1)


def host_values(array: Any, name: str) -> np.ndarray:
    """Return a copy of an NDArray's values for `name` to compute with. That warns if they are on a GPU."""
    if array.context.device_type == "gpu":
        warn_of_host(name)
    return array.asnumpy()


def as_dtype(dtype: Any) -> np.dtype:
    """Return the NumPy data type that `dtype` names or has, if arrays can hold it. None means float32."""
    if not isinstance(dtype, type):
        dtype = getattr(dtype, "dtype", dtype)
    resolved = np.dtype(np.float32 if dtype is None else dtype)
    if resolved not in DTYPES:
        raise MXNetError(f"Arrays cannot hold {resolved}. Use one of {', '.join(map(str, DTYPES))}.")
    return resolved


def changed_by_cast(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Return a mask of the values that `dtype` cannot hold exactly. NaN counts as changed."""
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
        # The first comparison rounds large integers, and the way back undoes a change of sign.
        changed = (converted != values) | (converted.astype(values.dtype) != values)
    for reals, integers in ((values, converted), (converted, values)):
        if reals.dtype.kind == "f" and integers.dtype.kind in "iu":
            # ARM turns a float past the largest integer into that integer, which rounds to the same float.
            changed |= reals >= np.float64(np.iinfo(integers.dtype).max + 1)
    return changed


def _is_numeral(value: Any) -> bool:
    return isinstance(value, str | bytes | float | np.number) or (isinstance(value, int) and abs(value) < 2**63)


def _parsed(numerals: np.ndarray) -> np.ndarray:
    """Return numbers that came as text or as objects. Integers stay integers, so that their digits can be checked."""
    try:
        reals = numerals.astype(np.float64)
    except ValueError as error:
        raise TypeError(f"An array holds real numbers: {error}.") from None
    with contextlib.suppress(ValueError, OverflowError):
        if ((integers := numerals.astype(np.int64)) == reals).all():
            return integers
    return reals


def as_float32(source: Any) -> np.ndarray:
    """Return values in the default data type, or raise if that would change an integer."""
    values = np.asarray(source)
    if values.dtype.kind in "US" or (values.dtype.kind == "O" and all(map(_is_numeral, values.flat))):
        values = _parsed(values)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"An array holds real numbers of at most 64 bits, and these values are of {values.dtype}.")
    is_large = values.dtype.kind in "iu" and values.size and max(-int(values.min()), int(values.max())) > 2**24
    if is_large and (changed := values[changed_by_cast(values, np.float32)]).size:
        raise MXNetError(
            f"float32, the default data type, cannot hold the integer {changed[0]}. "
            "Pass dtype='int64' to keep it, or dtype='float32' to round it."
        )
    return values.astype(np.float32, copy=False)


def as_list(given: Any) -> list[Any]:
    """Return the items of a list or a tuple, or anything else as the only item."""
    return list(given) if isinstance(given, list | tuple) else [given]


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    """Return the argument `name`'s value, or raise if it is not among `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'This needs {module}. Run pip install ".[{extra}]" in a clone of mxcy.') from error
