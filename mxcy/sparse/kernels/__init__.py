"""Importing this registers the kernels with a sparse input or output, one module for each family of operators."""

from mxcy.sparse.kernels import cast as cast
from mxcy.sparse.kernels import elementwise as elementwise
from mxcy.sparse.kernels import retain as retain
from mxcy.sparse.kernels import transpose as transpose
