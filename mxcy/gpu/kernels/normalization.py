"""Batch normalisation is reductions and elementwise chains, but for this step."""

from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import launcher
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.normalization import Track

NORMALIZATION = Source("normalization.cu")


@launcher(Track)
def track(device: Device, op: Track, *tensors: Dense) -> None:
    size, arrays = tensors[0].spec.size, [tensor.values for tensor in tensors]
    device.launch(NORMALIZATION("track"), blocks_for(size), *arrays, size, float(op.momentum), device.fault())
