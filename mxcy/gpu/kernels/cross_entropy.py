"""The cross-entropy of given scores, and of a product: by tiles where they serve, and else by cuBLAS's panels."""

import functools
from collections.abc import Iterator
from typing import Any

from mxcy._core.kernel import Expansion, Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import Pointer, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.matrix import multiply
from mxcy.gpu.kernels.teams import launch_teams
from mxcy.gpu.kernels.tiled_losses import Product, Tiles
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.checked import CheckedIntegers
from mxcy.ops.cross_entropy import EARLY_ON_GPU, LineLosses, LineLossGradient, TiledLosses, TiledLossGradients
from mxcy.ops.operator import Value
from mxcy.ops.standardization import around

CROSS_ENTROPY = Source("cross_entropy.cu", T=REALS)
# A panel has about this many scores, but at least `_FEWEST_ROWS` examples.
PANEL_SCORES, _FEWEST_ROWS = 1 << 26, 16
# The fields of a `Scoring` that may be left out.
_OPTIONAL = "bias", "grad", "known_normalizers", "losses", "normalizers", "errors"


@functools.cache
def _describing(complaint: str) -> object:
    return lambda value, position, limit: complaint % (value, position)


@launcher(CheckedIntegers)
def checked_integers(device: Device, op: CheckedIntegers, data: Dense, out: Dense) -> None:
    size, fault = out.spec.size, device.fault(_describing(op.complaint))  # type: ignore[arg-type]
    kernel = CROSS_ENTROPY("check_integers", T="float32")
    device.launch(kernel, blocks_for(size), data.values, size, op.limit, op.padding, fault, out)


def _score(
    device: Device, sizes: tuple[int, int, int], scores: Pointer, labels: Pointer, smoothing: float, **optional: Any
) -> None:
    job = [scores, labels, float(smoothing), *map(optional.get, _OPTIONAL)]
    launch_teams(device, CROSS_ENTROPY("cross_entropy", T=scores.dtype), sizes, job)


def _of_lines(device: Device, op: LineLosses, data: Dense, label: Dense, *others: Dense) -> None:
    names = ("grad", "errors") if isinstance(op, LineLossGradient) else ("losses",)
    _score(device, around(data.spec.shape, op.axis), data, label, op.smoothing, **dict(zip(names, others)))


@gpu_kernel(LineLosses)
def line_losses(op: LineLosses, inputs: Specs, outputs: Specs) -> Kernel | None:
    return None if op.normalized else in_floats(outputs, keep=(1,)) or Launcher(_of_lines)


class _Panels:
    """Has the methods of `Tiles`, and makes the scores of some examples at a time."""

    def __init__(self, device: Device, product: Product) -> None:
        self._device, self._product = device, product
        (self._rows, self._width), self._classes = product.data.spec.shape, product.weight.spec.shape[0]

    def _scored(self, keeps_errors: bool, **by_row: Dense | None) -> Iterator[tuple[int, int, Pointer]]:
        """Yield each panel's first row, its number of rows, and its errors."""
        device, (data, weight, label, bias, smoothing), classes = self._device, self._product, self._classes
        panel = max(_FEWEST_ROWS, PANEL_SCORES // classes)
        scores = device.scratch(min(self._rows, panel) * classes, data.dtype)
        for first in range(0, self._rows, panel):
            count = min(panel, self._rows - first)
            multiply(device, 1, count, classes, self._width, data + first * self._width, False, weight, True, scores)
            own = {name: values + first for name, values in by_row.items() if values}
            errors = scores if keeps_errors else None
            _score(device, (count, classes, 1), scores, label + first, smoothing, bias=bias, errors=errors, **own)
            yield first, count, scores

    def forward(self, losses: Dense, data_grad: Dense | None = None, normalizers: Dense | None = None) -> None:
        for first, count, errors in self._scored(bool(data_grad), losses=losses, normalizers=normalizers):
            if data_grad:
                weight, out = self._product.weight, data_grad + first * self._width
                multiply(self._device, 1, count, self._width, self._classes, errors, False, weight, False, out)

    def backward(self, grad: Dense, normalizers: Dense, weight_grad: Dense, bias_grad: Dense) -> None:
        device, classes, width = self._device, self._classes, self._width
        part, add_rows = device.scratch(classes * width, grad.dtype), CROSS_ENTROPY("add_rows", T=grad.dtype)
        device.clear(weight_grad, classes * width)
        device.clear(bias_grad, classes)
        for first, count, errors in self._scored(True, grad=grad, known_normalizers=normalizers):
            multiply(device, 1, classes, width, count, errors, True, self._product.data + first * width, False, part)
            device.launch(add_rows, blocks_for(classes * width), part, 1, classes * width, weight_grad)
            if self._product.bias:
                device.launch(add_rows, blocks_for(classes), errors, count, classes, bias_grad)


def _with_early_outputs(op: TiledLossGradients, *inputs: Value) -> Any:
    _, *early = TiledLosses(op.smoothing, op.use_bias, EARLY_ON_GPU).all_outputs(*inputs[:-1])
    return op.replace(early=EARLY_ON_GPU).all_outputs(*inputs, *early)


@gpu_kernel(TiledLosses)
def tiled_losses(op: TiledLosses, inputs: Specs, outputs: Specs) -> Kernel:
    if isinstance(op, TiledLossGradients) and not op.early:
        return Expansion(_with_early_outputs)
    way = Tiles if Tiles.serve(inputs[0]) else _Panels

    def run(device: Device, op: TiledLosses, data: Dense, weight: Dense, label: Dense, *others: Dense) -> None:
        product = Product(data, weight, label, others[0] if op.use_bias else None, float(op.smoothing))
        if not isinstance(op, TiledLossGradients):
            way(device, product).forward(*others[op.use_bias :])
            return
        grad, unscaled, normalizers, data_grad, *of_classes = others[op.use_bias :]
        kernel = CROSS_ENTROPY("scale_rows", T=data.dtype)
        device.launch(kernel, blocks_for(data.spec.size), unscaled, grad, label, *data.spec.shape, data_grad)
        way(device, product).backward(grad, normalizers, *of_classes)

    return Launcher(run)
