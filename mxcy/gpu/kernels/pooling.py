"""Pooling in either layout: with the channels first, each channel counts as an example of its own."""

import numpy as np

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import widened
from mxcy.gpu.arguments import INDEX, blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.convolution import Pooling, PoolingGradient

POOLING = Source("pooling.cu", T=(*REALS, "uint8"))
_MAX, _SUM, _PADDED_MEAN, _MEAN = range(4)


def _problem(op: Pooling, data: Spec, pooled: Spec) -> tuple[list[int], int]:
    """Return the first two arguments of both kernels."""
    shapes = [data.shape, pooled.shape]
    if not op.channels_last:
        shapes = [(shape[0] * shape[1], *shape[2:], 1) for shape in shapes]
    mean = _MEAN if op.count_include_pad is False else _PADDED_MEAN
    return op.geometry(*shapes), {"max": _MAX, "sum": _SUM, "avg": mean}[op.pool_type]


@gpu_kernel(Pooling)
def pooling(op: Pooling, inputs: Specs, outputs: Specs) -> Kernel | None:
    if op.pool_type == "lp":
        return None
    problem = _problem(op, inputs[0], outputs[0])

    def run(device: Device, op: Pooling, data: Dense, out: Dense) -> None:
        device.launch(POOLING("pool", T=out.dtype), blocks_for(out.spec.size), *problem, data, out, None)

    return widened(outputs) if outputs[0].dtype == np.float16 else Launcher(run)


@gpu_kernel(PoolingGradient)
def pooling_gradient(op: PoolingGradient, inputs: Specs, outputs: Specs) -> Kernel:
    problem = _problem(op.pooling, *inputs)

    def run(device: Device, op: PoolingGradient, data: Dense, grad: Dense, out: Dense) -> None:
        winners = None
        if op.pooling.pool_type == "max":
            winners = device.scratch(grad.spec.size, INDEX)
            device.launch(POOLING("pool", T=out.dtype), blocks_for(grad.spec.size), *problem, data, None, winners)
        device.launch(POOLING("spread", T=out.dtype), blocks_for(out.spec.size), *problem, grad, winners, out)

    return widened(outputs) if outputs[0].dtype == np.float16 else Launcher(run)
