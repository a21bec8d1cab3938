"""Importing this registers the kernels for GPUs, one module for each family of operators."""

from mxcy.gpu.kernels import creation as creation
from mxcy.gpu.kernels import elementwise as elementwise
from mxcy.gpu.kernels import matrix as matrix
from mxcy.gpu.kernels import reduce as reduce
from mxcy.gpu.kernels import shape as shape
