"""Suppression and matching are greedy: on a device, they would wait for it after every box."""

from mxcy._core.kernel import Kernel
from mxcy.gpu.launcher import Specs, gpu_kernel
from mxcy.gpu.stand_ins import ON_HOST
from mxcy.ops.boxes import BipartiteMatching
from mxcy.ops.detection import MultiBoxDetection, MultiBoxTarget, MultiProposal, Survivors
from mxcy.ops.operator import Operator


@gpu_kernel(BipartiteMatching)
@gpu_kernel(Survivors)
@gpu_kernel(MultiBoxTarget)
@gpu_kernel(MultiBoxDetection)
@gpu_kernel(MultiProposal)
def greedy(op: Operator, inputs: Specs, outputs: Specs) -> Kernel:
    return ON_HOST
