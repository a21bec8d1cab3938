"""The cross-entropy of a product, a panel of examples at a time. cuBLAS makes each panel's scores, once each way."""

import functools

from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.matrix import multiply
from mxcy.gpu.kernels.teams import launch_teams
from mxcy.gpu.launcher import launcher
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.checked import CheckedIntegers
from mxcy.ops.cross_entropy import TiledLosses, TiledLossGradients

CROSS_ENTROPY = Source("cross_entropy.cu", T=REALS)
# A panel has about this many scores, but at least `_FEWEST_ROWS` examples.
PANEL_SCORES, _FEWEST_ROWS = 1 << 25, 16


@functools.cache
def _describing(complaint: str) -> object:
    return lambda value, position, limit: complaint % (value, position)


@launcher(CheckedIntegers)
def checked_integers(device: Device, op: CheckedIntegers, data: Dense, out: Dense) -> None:
    size, fault = out.spec.size, device.fault(_describing(op.complaint))  # type: ignore[arg-type]
    kernel = CROSS_ENTROPY("check_integers", T="float32")
    device.launch(kernel, blocks_for(size), data.values, size, op.limit, op.padding, fault, out)


def by_panels(device: Device, op: TiledLosses, data: Dense, weight: Dense, label: Dense, *others: Dense) -> None:
    (rows, width), classes, dtype = data.spec.shape, weight.spec.shape[0], data.dtype
    bias, is_backward = others[0] if op.use_bias else None, isinstance(op, TiledLossGradients)
    panel = max(_FEWEST_ROWS, PANEL_SCORES // classes)
    scores, add_rows = device.scratch(min(rows, panel) * classes, dtype), CROSS_ENTROPY("add_rows", T=dtype)
    if is_backward:
        data_grad, weight_grad, bias_grad = others[-3:]
        part = device.scratch(classes * width, dtype)
        device.clear(weight_grad, classes * width)
        device.clear(bias_grad, classes)
    for first in range(0, rows, panel):
        count, examples = min(panel, rows - first), data + first * width
        multiply(device, 1, count, classes, width, examples, False, weight, True, scores)
        # The input after the bias is the losses' gradient, or else the output.
        losses = others[op.use_bias] + first
        arguments = float(op.smoothing), scores, bias, label + first, losses if is_backward else None, losses
        launch_teams(device, CROSS_ENTROPY("cross_entropy", T=dtype), (count, classes, 1), *arguments)
        if is_backward:
            multiply(device, 1, count, width, classes, scores, False, weight, False, data_grad + first * width)
            multiply(device, 1, classes, width, count, scores, True, examples, False, part)
            device.launch(add_rows, blocks_for(classes * width), part, 1, classes * width, weight_grad)
            device.launch(add_rows, blocks_for(classes * op.use_bias), scores, count, classes, bias_grad)
