"""Softmax along any axis, in one launch each way."""

from typing import Any

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.teams import launch_teams
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.nn import Normalizing, SoftmaxGradient
from mxcy.ops.standardization import around

NN = Source("nn.cu", T=REALS)


def _along_lines(name: str, outputs: Specs) -> Kernel:
    def run(device: Device, op: Any, *tensors: Dense) -> None:
        out = tensors[-1].spec
        launch_teams(device, NN(name, T=out.dtype), around(out.shape, op.axis), op.logarithmic, *tensors)

    return in_floats(outputs) or Launcher(run)


@gpu_kernel(Normalizing)
def softmax(op: Normalizing, inputs: Specs, outputs: Specs) -> Kernel | None:
    """The CPU's expansion brings the forms with options down to the plain one."""
    is_plain = op.temperature is None and op.dtype is None and not op.use_length
    return _along_lines("softmax", outputs) if is_plain else None


@gpu_kernel(SoftmaxGradient)
def softmax_gradient(op: SoftmaxGradient, inputs: Specs, outputs: Specs) -> Kernel:
    return _along_lines("softmax_gradient", outputs)
