"""Importing this registers the kernels with a sparse input or output, one module for each family of operators."""

from mxcy.sparse.kernels import allocation as allocation
from mxcy.sparse.kernels import bags as bags
from mxcy.sparse.kernels import binary as binary
from mxcy.sparse.kernels import cast as cast
from mxcy.sparse.kernels import elementwise as elementwise
from mxcy.sparse.kernels import embedding as embedding
from mxcy.sparse.kernels import factorization as factorization
from mxcy.sparse.kernels import grouping as grouping
from mxcy.sparse.kernels import indexing as indexing
from mxcy.sparse.kernels import internal as internal
from mxcy.sparse.kernels import matrix as matrix
from mxcy.sparse.kernels import optimizer as optimizer
from mxcy.sparse.kernels import reduce as reduce
from mxcy.sparse.kernels import retain as retain
from mxcy.sparse.kernels import scale as scale
from mxcy.sparse.kernels import transpose as transpose
from mxcy.sparse.kernels import updates as updates
