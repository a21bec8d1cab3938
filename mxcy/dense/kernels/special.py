"""Special functions, which are SciPy's."""

import numpy as np

from mxcy._core.blas import prepare_blas
from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.special import Polygamma, Special


@numpy_kernel(Special)
def special(op: Special, data: np.ndarray) -> np.ndarray:
    prepare_blas()
    import scipy.special

    return getattr(scipy.special, op.function)(data.astype(np.float64))


@numpy_kernel(Polygamma)
def polygamma(op: Polygamma, data: np.ndarray) -> np.ndarray:
    prepare_blas()
    import scipy.special

    values = data.astype(np.float64)
    if not op.order:
        # Unlike `polygamma`, this one also takes the arrays of a GPU.
        return scipy.special.digamma(values)
    return scipy.special.polygamma(op.order, values)
