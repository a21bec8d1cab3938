"""Drawing some rows of a random table."""

cimport numpy as cnp
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from mxcy._core.array cimport Spec
from mxcy._core.dispatch cimport Binding, Dispatchable
from mxcy._core.kernel cimport Native
from mxcy._core.platform cimport Index
from mxcy._core.storage cimport DENSE, Call, Layout, Tensor

import numpy as np

from mxcy._core.dispatch import bind
from mxcy.base import MXNetError

cnp.import_array()

cdef uint64_t GOLDEN_STEP = 0x9E3779B97F4A7C15ULL


def draw_rows(Dispatchable op not None, uint64_t seed, Index block, const Index[::1] ids, cnp.ndarray out not None):
    """Put into `out` those rows of what a random operator would draw from `seed`, without making the others.

    Its kernel must make each `block` of values from their positions alone, as `fill_unit` does.
    """
    cdef Binding binding = bind(op, ())
    cdef Spec spec = binding.outputs[0]
    cdef Layout piece = spec.layout
    cdef Index itemsize = piece.itemsize, held = -1, i, position, last, count
    if not (
        binding.work.function and piece.stype == DENSE and cnp.PyArray_ISCARRAY(out) and block > 0
        and cnp.PyArray_NBYTES(out) == ids.shape[0] * piece.width * itemsize
    ):
        raise MXNetError(f"Rows of {spec} cannot be drawn into this array.")
    values = np.empty(block * itemsize, np.uint8)
    cdef Tensor tensor = Tensor(<char*>cnp.PyArray_DATA(values), &piece, NULL, 0, True)
    cdef Call call = Call(&tensor, &tensor, 0, 1, (<Native>binding.kernel).params.data(), op.scalars.data(), 0, NULL)
    cdef char* target = <char*>cnp.PyArray_DATA(out)
    with nogil:
        for i in range(ids.shape[0]):
            position, last = ids[i] * piece.width, (ids[i] + 1) * piece.width
            if not 0 <= ids[i] < piece.shape[0]:
                memset(target, 0, piece.width * itemsize)
                target += piece.width * itemsize
                continue
            while position < last:
                if not 0 <= held <= position < held + block:
                    held = position // block * block
                    piece.size, call.seed = min(block, spec.layout.size - held), seed + <uint64_t>held * GOLDEN_STEP
                    binding.work.function(&call)
                count = min(last, held + block) - position
                memcpy(target, tensor.data + (position - held) * itemsize, count * itemsize)
                target += count * itemsize
                position += count
