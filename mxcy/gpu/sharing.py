"""Sharing a GPU's memory with other libraries, and CuPy's sparse matrices."""

from typing import Any

from mxcy._core.array import set_device_memory, spec_of, unfilled
from mxcy.base import DENSE, MXNetError
from mxcy.context import gpu
from mxcy.gpu import runtime
from mxcy.gpu.device import device_of
from mxcy.gpu.tensors import tensor_of


def array_interface(array: Any) -> dict[str, Any]:
    """Return version 3 of `__cuda_array_interface__`. It names the stream, for the reader to order its work after."""
    spec = array._spec
    with device_of(spec.ctx) as device:
        place = {"data": (tensor_of(device, array).address if spec.size else 0, False), "stream": device.stream.handle}
    return {"version": 3, "shape": spec.shape, "typestr": spec.dtype.str, "strides": None, **place}


def to_dlpack(array: Any, writing: bool, **options: Any) -> Any:
    """Return a capsule. CuPy makes the reader's `stream` wait for the device's."""
    with device_of(array._spec.ctx) as device:
        return device.array(tensor_of(device, array, writing), array._spec.shape).__dlpack__(**options)


def _on_memory_of(values: Any) -> Any:
    array = unfilled(spec_of(values.shape, values.dtype, DENSE, gpu(values.device.id)))
    if values.size:
        set_device_memory(array, values.data)
    return array


def from_dlpack(source: Any, number: int) -> Any:
    """Return an array on the memory of a capsule, or of an object with `__dlpack__`, that is on the GPU `number`."""
    with device_of(gpu(number)):
        values = runtime.namespace().from_dlpack(source)
    if not values.flags.c_contiguous:
        raise ValueError("Only a C-contiguous array can be shared without a copy.")
    return _on_memory_of(values)


def copy_of(source: Any) -> Any:
    """Return a copy, on its own GPU, of an object with `__cuda_array_interface__`."""
    with device_of(gpu(source.__dlpack_device__()[1] if hasattr(source, "__dlpack_device__") else 0)) as device:
        values = runtime.namespace().asarray(source).copy(order="C")
        # The source's owner may reuse its memory at once, and on another stream.
        device.stream.synchronize()
    return _on_memory_of(values)


def to_cupy_sparse(matrix: Any) -> Any:
    """Return a copy of a CSR array as a `cupyx.scipy.sparse.csr_matrix`."""
    spec = matrix._spec
    with device_of(spec.ctx) as device:
        tensor = tensor_of(device, matrix)
        device.wait()
        count = tensor.stored_count()
        if max(count, *spec.shape) >= 2**31 or spec.dtype.name not in ("float32", "float64", "bool"):
            raise MXNetError(
                f"CuPy's matrices have 32-bit indices, and float32, float64 or bool values, unlike {spec}."
            )
        lengths = {tensor.data: count, tensor.indices: count, tensor.indptr: spec.shape[0] + 1}
        parts = tuple(device.array(part, (length,)) for part, length in lengths.items())
        result = runtime.csr_matrix(parts, spec.shape)
        device.stream.synchronize()
    return result
