"""Drawing distinct classes."""

import math

import numpy as np

from mxcy.dense.kernels.adapters import numpy_kernel
from mxcy.ops.candidates import UniqueZipfian


@numpy_kernel(UniqueZipfian)
def unique_zipfian(op: UniqueZipfian, rng: "np.random.Generator") -> tuple[np.ndarray, np.ndarray]:
    rows, count = op.shape
    classes, draws = np.empty(op.shape, np.int64), np.zeros(rows, np.int64)
    for row in range(rows if count else 0):
        drawn = firsts = np.empty(0, np.int64)
        while firsts.size < count:
            more = np.expm1(rng.random(max(2 * count, drawn.size)) * math.log1p(op.range_max)).astype(np.int64)
            drawn = np.concatenate([drawn, np.minimum(more, op.range_max - 1)])
            firsts = np.sort(np.unique(drawn, return_index=True)[1])
        classes[row], draws[row] = drawn[firsts[:count]], firsts[count - 1] + 1
    return classes, draws
