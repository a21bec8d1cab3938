"""Where the triangles of a matrix lie."""

import numpy as np

from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.diagonals import TrianglePositions


@numpy_kernel(TrianglePositions)
def triangle_positions(op: TrianglePositions) -> np.ndarray:
    rows, columns = np.tril_indices(op.side, -abs(op.offset))
    return rows * op.side + columns if op.lower else columns * op.side + rows
