"""CSR and row-sparse arrays, and their kernels."""

from mxcy.sparse import fallback, kernels

__all__ = ["fallback", "kernels"]
