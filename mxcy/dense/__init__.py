"""Dense arrays and their kernels."""

from mxcy.dense import kernels, onednn
from mxcy.dense.array import NDArray

__all__ = ["NDArray", "kernels", "onednn"]
