"""The gradient of the cross-entropy with class numbers."""

import numpy as np

from mxcy._core.kernel import Kernel
from mxcy.dense.kernels.adapters import in_floats
from mxcy.gpu.arguments import blocks_for
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.loss import ClassError

LOSS = Source("loss.cu", T=REALS)


def _describe_label(value: float, position: int, limit: int) -> str:
    return (
        f"the label {value:.17g} at position {position} is not a class in [0, {limit}). "
        "To skip it, set use_ignore and ignore_label."
    )


def _run(device: Device, op: ClassError, probabilities: Dense, labels: Dense, out: Dense) -> None:
    loss, valid = op.loss, None
    examples, classes, places = loss.folded(out.spec.shape)
    divisor = max(1, {"null": places, "batch": places * examples, "valid": 1}[loss.normalization])
    if loss.normalization == "valid":
        device.clear(valid := device.scratch(1, np.uint64), 1)
    reals = map(float, (loss.ignore_label, loss.smooth_alpha, loss.grad_scale / divisor))
    targets = [labels, labels.spec.size, classes, places, loss.use_ignore, *reals, valid]
    fault = device.fault(_describe_label)
    device.launch(LOSS("check_labels", T=out.dtype), blocks_for(labels.spec.size), targets, fault)
    device.launch(LOSS("class_error", T=out.dtype), blocks_for(out.spec.size), targets, probabilities, out)


@gpu_kernel(ClassError)
def class_error(op: ClassError, inputs: Specs, outputs: Specs) -> Kernel:
    return in_floats(outputs, keep=(1,)) or Launcher(_run)
