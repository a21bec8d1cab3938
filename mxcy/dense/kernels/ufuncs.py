"""NumPy's functions that no formula spells."""

import numpy as np

from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.ufuncs import Ufunc


@numpy_kernel(Ufunc)
def ufunc(op: Ufunc, *operands: np.ndarray) -> np.ndarray:
    return getattr(np, op.function)(*operands)
