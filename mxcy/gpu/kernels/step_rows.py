"""What `StepRows` needs on a GPU, where the host does not know how many rows a gradient stores."""

import math
from typing import Any

from mxcy._core.array import unfilled
from mxcy.base import DENSE
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import device_of
from mxcy.gpu.kernels.patterns import PATTERNS, store_every_row
from mxcy.gpu.tensors import NO_PATTERN, tensor_of


class PaddedRows:
    """The stored rows of a row_sparse gradient, and rows of zeros up to its bound. The padding is never written."""

    def __init__(self, grad: Any) -> None:
        self._grad, self._device = grad, device_of(grad._spec.ctx)

    def read(self, array: Any) -> Any:
        """Return those rows of a dense or row_sparse array."""
        spec = array._spec
        with self._device as device:
            grad, source = tensor_of(device, self._grad), tensor_of(device, array)
            rows = unfilled(spec.replace((grad.bound, *spec.shape[1:]), stype=DENSE))
            arguments = grad.pattern, grad.bound, source.table, math.prod(spec.shape[1:])
            device.launch(
                PATTERNS("read_rows"), blocks_for(rows.size), *arguments, tensor_of(device, rows, True).values
            )
        return rows

    def write(self, array: Any, rows: Any) -> None:
        """Overwrite those rows, unless an error is waiting."""
        with self._device as device:
            device.begin("update")
            tensor_of(device, array)
            target = store_every_row(device, tensor_of(device, array, True))
            grad, width = tensor_of(device, self._grad), math.prod(array.shape[1:])
            arguments = grad.pattern, tensor_of(device, rows), width, target.values, device.fault()
            device.launch(PATTERNS("write_rows"), blocks_for(rows.size), *arguments)

    def spread(self, rows: Any) -> Any:
        """Return rows as an array that is stored like the gradient."""
        result = unfilled(self._grad._spec.replace(dtype=rows.dtype))
        with self._device as device:
            target = tensor_of(device, result, True)
            target.take_pattern(tensor_of(device, self._grad))
            device.copy(target.data, tensor_of(device, rows), rows.size)
        return result


def overwrite(array: Any, values: Any) -> None:
    """Give a dense array the values of another of its spec, unless an error is waiting."""
    with device_of(array._spec.ctx) as device:
        target = tensor_of(device, array, True).values
        arguments = NO_PATTERN, tensor_of(device, values), array.size, target, device.fault()
        device.launch(PATTERNS("write_rows"), blocks_for(array.size), *arguments)
