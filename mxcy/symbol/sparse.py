"""The operators that have kernels for sparse arrays."""

from mxcy.symbol._generated_sparse import *  # noqa: F403
