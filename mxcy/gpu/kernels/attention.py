"""Attention, in one launch, and its gradients in two."""

import numpy as np

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.attention import Attend, AttendGradient

# As in tiles.cuh.
OWN_ROWS = 128
NARROW = Source("attention.cu", T=REALS, WIDTH=(32,))
# Twice as many features of float64 would not fit into the registers.
WIDE = Source("attention.cu", T=("float32",), WIDTH=(64,))


def _run(device: Device, op: Attend, *tensors: Dense) -> None:
    given, results = dict(zip(op.used_inputs, tensors)), tensors[len(op.used_inputs) :]
    (batch, queries, width), (_, keys, value_width) = tensors[0].spec.shape, tensors[2].spec.shape
    width, value_width, dtype = width // op.heads, value_width // op.heads, results[0].dtype
    bias_count = given["bias"].spec.shape[0] if op.use_bias else 1
    sizes = op.heads, queries, keys, width, value_width, op.causal, bias_count
    attention = [*map(given.get, (*op.inputs, "grad")), *sizes, float(op.scale), float(op.dropout)]
    source, at_once = (WIDE, 64) if dtype == np.float32 and max(width, value_width) > 32 else (NARROW, 32)

    def launch(name: str, length: int, features: int, *arguments: object) -> None:
        grid = batch * op.heads * ceil_div(length, OWN_ROWS), ceil_div(features, at_once)
        device.launch(source(name, T=dtype, WIDTH=at_once), grid, attention, *arguments)

    if not isinstance(op, AttendGradient):
        launch("attend", queries, value_width, *results)
    elif width + value_width:
        statistics = device.scratch(3 * batch * op.heads * queries, dtype)
        launch("query_gradient", queries, max(1, width), statistics, results[0])
        launch("key_gradients", keys, max(width, value_width), statistics, *results[1:])


@gpu_kernel(Attend)
def attend(op: Attend, inputs: Specs, outputs: Specs) -> Kernel:
    return in_floats(outputs, op.whole_inputs) or Launcher(_run)
