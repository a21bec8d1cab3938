"""What callers pass, as arrays of the types that a graph takes."""

from typing import Any

import numpy as np

from mxcy import ndarray as nd
from mxcy._core.array import Spec
from mxcy.base import CSR, DENSE, MXNetError, changed_by_cast
from mxcy.sparse.creation import is_scipy


def on_host(name: str, given: Any) -> Any:
    """Return a NumPy array, or for sparse data a SciPy array in CSR format."""
    if isinstance(given, nd.NDArray):
        given = given.asscipy() if isinstance(given, nd.sparse.CSRNDArray) else given.asnumpy()
    values = given.tocsr() if is_scipy(given) else np.asarray(given)
    if values.dtype.kind not in "fiub":
        raise TypeError(f"The input {name!r} must hold numbers, and holds {values.dtype}.")
    return values


def stype_of(values: Any) -> str:
    return CSR if is_scipy(values) else DENSE


def as_array(name: str, values: Any, spec: Spec) -> nd.NDArray:
    """Floats may be rounded to narrower floats. Any other conversion has to be exact."""
    if values.dtype != spec.dtype and not values.dtype.kind == spec.dtype.kind == "f":
        numbers = values.data if is_scipy(values) else values
        if (changed := numbers[changed_by_cast(numbers, spec.dtype)]).size:
            raise MXNetError(f"The model takes {name!r} as {spec.dtype}, which cannot hold {changed[0]}.")
    array = nd.array(values, spec.ctx, spec.dtype)
    return array if array.stype == spec.stype else array.tostype(spec.stype)
