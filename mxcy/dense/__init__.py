"""Dense arrays and their kernels."""

from mxcy.dense import kernels
from mxcy.dense.array import NDArray

__all__ = ["NDArray", "kernels"]
