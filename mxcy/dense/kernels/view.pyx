"""Views, and their gradient."""

from libc.string cimport memcpy, memset

from mxcy._core.kernel cimport native
from mxcy._core.storage cimport Call

from mxcy._core.kernel import Alias, kernel
from mxcy.ops.view import Unview, View


@kernel(View)
def view(op, inputs, outputs):
    return Alias(op.start * inputs[0].dtype.itemsize)


cdef int place(Call* call) noexcept nogil:
    cdef size_t itemsize = call.inputs[0].layout.itemsize
    memset(call.outputs[0].data, 0, call.outputs[0].layout.size * itemsize)
    memcpy(call.outputs[0].data + call.params[0] * itemsize, call.inputs[0].data, call.inputs[0].layout.size * itemsize)
    return 0


@kernel(Unview)
def unview(op, inputs, outputs):
    return native(place, [op.start], outputs[0].nbytes / 8)
