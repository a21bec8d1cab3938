"""The checks for overflow, which can add their verdict to an earlier one in `out`."""

from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.dense import NDArray
from mxcy.ops.operator import Operator
from mxcy.ops.precision import AllFinite, MultiAllFinite

__all__ = ["all_finite", "multi_all_finite"]


def _verdict(op: Operator, arrays: tuple[NDArray, ...], init_output: bool, out: Any) -> NDArray:
    if init_output or out is None:
        return invoke(op, arrays, out)
    out *= invoke(op, arrays)
    return out


def all_finite(data: NDArray, init_output: bool = True, out: Any = None, name: str | None = None) -> NDArray:
    """Return 1 if every value is finite, and else 0. Without `init_output`, `out` keeps its value in the first case."""
    return _verdict(AllFinite(), (data,), init_output, out)


def multi_all_finite(
    *data: NDArray, num_arrays: int = 1, init_output: bool = True, out: Any = None, name: str | None = None
) -> NDArray:
    """`all_finite` over `num_arrays` arrays."""
    return _verdict(MultiAllFinite(num_arrays), data, init_output, out)
