"""Importing this registers the kernels for GPUs, one module for each family of operators."""

from mxcy.gpu.kernels import bags as bags
from mxcy.gpu.kernels import binary as binary
from mxcy.gpu.kernels import cast as cast
from mxcy.gpu.kernels import creation as creation
from mxcy.gpu.kernels import elementwise as elementwise
from mxcy.gpu.kernels import embedding as embedding
from mxcy.gpu.kernels import grouping as grouping
from mxcy.gpu.kernels import matrix as matrix
from mxcy.gpu.kernels import optimizer as optimizer
from mxcy.gpu.kernels import reduce as reduce
from mxcy.gpu.kernels import shape as shape
from mxcy.gpu.kernels import sparse as sparse
