"""The one special function for which SciPy does not hand a device's arrays over to CuPy."""

from mxcy._core.kernel import Kernel
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.special import Polygamma

SPECIAL = Source("special.cu")


def _run(device: Device, op: Polygamma, data: Dense, out: Dense) -> None:
    device.launch(SPECIAL("polygamma"), blocks_for(out.spec.size), op.order, out.spec.size, data.values, out.values)


@gpu_kernel(Polygamma)
def polygamma(op: Polygamma, inputs: Specs, outputs: Specs) -> Kernel | None:
    return Launcher(_run) if op.order else None
