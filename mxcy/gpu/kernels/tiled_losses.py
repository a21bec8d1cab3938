"""The cross-entropy of a narrow product on tensor cores. No score is stored, and they are made once and twice more."""

from typing import Any

import numpy as np

from mxcy._core.kernel import Kernel
from mxcy.gpu import runtime
from mxcy.gpu.arguments import blocks_for, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.attention import OWN_ROWS
from mxcy.gpu.kernels.cross_entropy import by_panels
from mxcy.gpu.kernels.reduce import SUM, reduce
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.cross_entropy import TiledLosses, TiledLossGradients

WIDTHS = 32, 64, 128
TILED_LOSSES = Source("tiled_losses.cu", T=("float32",), WIDTH=WIDTHS)
# The other factor is cut into runs, of a multiple of `RUN_UNIT` rows, until about this many blocks share the work.
_ENOUGH_BLOCKS, _MOST_RUNS, RUN_UNIT = 2048, 256, 256
# The values in a `Partial`, and in an `Example`.
_RECORD = 4


def _sweep(own_rows: int, other_rows: int) -> tuple[int, int, int]:
    """Return the blocks for each run, the number of runs, and their length."""
    blocks = ceil_div(own_rows, OWN_ROWS)
    run = ceil_div(other_rows, RUN_UNIT * min(_MOST_RUNS, ceil_div(_ENOUGH_BLOCKS, blocks))) * RUN_UNIT
    return blocks, ceil_div(other_rows, run), run


def _by_tiles(device: Device, op: TiledLosses, data: Dense, weight: Dense, label: Dense, *others: Dense) -> None:
    (rows, width), classes, dtype = data.spec.shape, weight.spec.shape[0], data.dtype
    bias = others[0] if op.use_bias else None
    product = [data, width, rows, width, weight, width, classes, width, bias, label, float(op.smoothing)]
    at_once = next(each for each in WIDTHS if each >= width)

    def launch(name: str, blocks: int | tuple[int, int], *arguments: Any) -> None:
        device.launch(TILED_LOSSES(name, T=dtype, WIDTH=at_once), blocks, product, *arguments)

    blocks, runs, run = _sweep(rows, classes)
    partials = device.scratch(runs * rows * _RECORD, dtype)
    if not isinstance(op, TiledLossGradients):
        launch("score_classes", (blocks, runs), run, partials)
        launch("write_losses", blocks_for(rows), runs, partials, others[-1])
        return
    grad, data_grad, weight_grad, bias_grad = others[-4:]
    mixed, examples, weight_sum = (device.scratch(size, dtype) for size in (runs * rows * width, rows * _RECORD, width))
    launch("mix_classes", (blocks, runs), run, partials, mixed)
    launch("write_examples", blocks_for(rows), runs, partials, grad, examples)
    if op.smoothing:
        reduce(device, SUM, weight, weight, weight_sum, (1, classes, width))
    launch("write_data_grad", blocks_for(rows * width), runs, partials, mixed, examples, weight_sum, data_grad)

    blocks, runs, run = _sweep(classes, rows)
    results = weight_grad, bias_grad
    parts = [each if runs == 1 else device.scratch(runs * each.spec.size, dtype) for each in results]
    launch("sweep_examples", (blocks, runs), run, examples, *parts)
    for part, result in zip(parts, results) if runs > 1 else ():
        reduce(device, SUM, part, part, result, (1, runs, result.spec.size))


@gpu_kernel(TiledLosses)
def tiled_losses(op: TiledLosses, inputs: Specs, outputs: Specs) -> Kernel:
    data = inputs[0]
    has_tf32 = runtime.compute_capability(data.ctx.device_id) >= (8, 0)
    fits = data.dtype == np.float32 and data.size > 0 and data.shape[1] <= WIDTHS[-1]
    return Launcher(_by_tiles if has_tf32 and fits else by_panels)
