"""The sparse forms of the operators in `ops/internal.py`."""

from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel, expansion, kernel
from mxcy.base import CSR
from mxcy.dense.kernels.adapters import with_numpy
from mxcy.dense.kernels.composite import composed
from mxcy.ops.internal import GetNnz, IdentityLike, ScatterDivide

expansion(ScatterDivide, None, None)(composed)
expansion(IdentityLike, None, None)(composed)


@kernel(GetNnz, CSR)
def getnnz(op: GetNnz, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    def count(op: GetNnz, parts: tuple[Any, ...]) -> np.ndarray:
        _, indices, indptr = parts
        if op.axis is None:
            return indptr[-1:]
        return np.diff(indptr) if op.axis % 2 else np.bincount(indices, minlength=outputs[0].size)

    return with_numpy(count)
