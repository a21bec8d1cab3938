"""Attention, in one launch, and its gradients in two."""

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.attention import Attend, AttendGradient

ATTENTION = Source("attention.cu", T=REALS)
_WARP = 32


def _run(device: Device, op: Attend, *tensors: Dense) -> None:
    given, results = dict(zip(op.used_inputs, tensors)), tensors[len(op.used_inputs) :]
    (batch, queries, width), (_, keys, value_width) = tensors[0].spec.shape, tensors[2].spec.shape
    heads, dtype = op.heads if width + value_width else 0, results[0].dtype
    sizes = batch, heads, queries, keys, width // op.heads, value_width // op.heads
    bias_count = given["bias"].spec.shape[0] if op.use_bias else 1
    arrays = map(given.get, (*op.inputs, "grad"))
    attention = [*arrays, *sizes, op.causal, bias_count, float(op.scale), float(op.dropout)]
    by_query, by_key = (blocks_for(batch * heads * length * _WARP) for length in (queries, keys))
    if not isinstance(op, AttendGradient):
        device.launch(ATTENTION("attend", T=dtype), by_query, attention, *results)
        return
    statistics = device.scratch(3 * batch * heads * queries, dtype)
    device.launch(ATTENTION("query_gradient", T=dtype), by_query, attention, statistics, results[0])
    device.launch(ATTENTION("key_gradients", T=dtype), by_key, attention, statistics, *results[1:])


@gpu_kernel(Attend)
def attend(op: Attend, inputs: Specs, outputs: Specs) -> Kernel:
    return in_floats(outputs, op.whole_inputs) or Launcher(_run)
