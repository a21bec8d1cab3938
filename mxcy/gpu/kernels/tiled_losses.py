"""The cross-entropy of a narrow product on tensor cores. Its scores are made once each way, and never stored."""

from typing import Any, NamedTuple

import numpy as np

from mxcy._core.array import Spec
from mxcy.gpu import runtime
from mxcy.gpu.arguments import blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.attention import OWN_ROWS
from mxcy.gpu.kernels.reduce import SUM, reduce
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense

_WIDTHS = 32, 64, 128
TILED_LOSSES = Source("tiled_losses.cu", T=("float32",), WIDTH=_WIDTHS)
# The other factor is cut into runs, of a multiple of `_RUN_UNIT` rows, until about this many blocks share the work.
_ENOUGH_BLOCKS, _MOST_RUNS, _RUN_UNIT = 2048, 256, 256
_PARTIAL_VALUES = 4


class Product(NamedTuple):
    data: Dense
    weight: Dense
    label: Dense
    bias: Dense | None
    smoothing: float


def _sweep(own_rows: int, other_rows: int) -> tuple[int, int, int]:
    """Return the blocks for each run, the number of runs, and their length."""
    blocks = ceil_div(own_rows, OWN_ROWS)
    run = ceil_div(other_rows, _RUN_UNIT * min(_MOST_RUNS, ceil_div(_ENOUGH_BLOCKS, blocks))) * _RUN_UNIT
    return blocks, ceil_div(other_rows, run), run


class Tiles:
    @staticmethod
    def serve(data: Spec) -> bool:
        """Without TF32, cuBLAS makes scores so much faster that storing them pays."""
        has_tf32 = runtime.compute_capability(data.ctx.device_id) >= (8, 0)
        return has_tf32 and data.dtype == np.float32 and data.size > 0 and data.shape[1] <= _WIDTHS[-1]

    def __init__(self, device: Device, product: Product) -> None:
        self._device, self._product = device, product
        (self._rows, self._width), self._classes = product.data.spec.shape, product.weight.spec.shape[0]

    def _launch(self, name: str, blocks: int | tuple[int, int], *arguments: Any) -> None:
        (data, weight, *others), width = self._product, self._width
        kernel = TILED_LOSSES(name, T=data.dtype, WIDTH=next(each for each in _WIDTHS if each >= width))
        fields = [data, width, self._rows, width, weight, width, self._classes, width, *others]
        self._device.launch(kernel, blocks, fields, *arguments)

    def forward(self, losses: Dense, data_grad: Dense | None = None, normalizers: Dense | None = None) -> None:
        """Write the losses, and if asked the gradient of their sum, and what `backward` needs."""
        device, rows, width, dtype = self._device, self._rows, self._width, losses.dtype
        blocks, runs, run = _sweep(rows, self._classes)
        partials = device.scratch(runs * rows * _PARTIAL_VALUES, dtype)
        mixed = device.scratch(runs * rows * width, dtype) if data_grad else None
        self._launch("mix_classes" if data_grad else "score_classes", (blocks, runs), run, partials, mixed)
        self._launch("write_losses", blocks_for(rows), runs, partials, losses, normalizers)
        if data_grad:
            weight, weight_sum = self._product.weight, device.scratch(width, dtype)
            if self._product.smoothing:
                reduce(device, SUM, weight, weight, weight_sum, (1, self._classes, width))
            arguments = runs, partials, mixed, normalizers, weight_sum, data_grad
            self._launch("write_data_grad", blocks_for(rows * width), *arguments)

    def backward(self, grad: Dense, normalizers: Dense, weight_grad: Dense, bias_grad: Dense) -> None:
        (blocks, runs, run), results = _sweep(self._classes, self._rows), (weight_grad, bias_grad)
        parts = [each if runs == 1 else self._device.scratch(runs * each.spec.size, each.dtype) for each in results]
        self._launch("sweep_examples", (blocks, runs), run, grad, normalizers, *parts)
        for part, result in zip(parts, results) if runs > 1 else ():
            reduce(self._device, SUM, part, part, result, (1, runs, result.spec.size))
