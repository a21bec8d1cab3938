"""The normalisations of single examples, in one launch. Empty arrays and float16 are left to the CPU's expansions."""

from mxcy._core.array import Spec
from mxcy._core.kernel import Kernel
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.reduce import PRODUCTS, SUM, reduce
from mxcy.gpu.kernels.teams import launch_teams
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense
from mxcy.ops.standardization import L2Normalization, Standardizing, StandardizingGradient

STANDARDIZATION = Source("standardization.cu", T=REALS)


def _serves(data: Spec) -> bool:
    return data.size > 0 and data.dtype.name in REALS


@gpu_kernel(Standardizing)
def standardize(op: Standardizing, inputs: Specs, outputs: Specs) -> Kernel | None:
    folded = op.folded(inputs[0].shape)
    sizes, groups = (folded, 0) if op.across == 1 else ((folded[0] * folded[1], folded[2], 1), folded[1])

    def run(device: Device, op: Standardizing, *tensors: Dense) -> None:
        kernel = STANDARDIZATION("standardize", T=tensors[0].dtype)
        launch_teams(device, kernel, sizes, groups, float(op.attributes["eps"]), *tensors)

    return Launcher(run) if _serves(inputs[0]) else None


@gpu_kernel(StandardizingGradient)
def layer_gradient(op: StandardizingGradient, inputs: Specs, outputs: Specs) -> Kernel | None:
    """Serve `LayerNorm` along the last axis."""
    lines, length, inner = sizes = op.norm.folded(inputs[1].shape)

    def run(device: Device, op: StandardizingGradient, *tensors: Dense) -> None:
        *given, data_grad, gamma_grad, beta_grad = tensors
        grad, standard = given[0], device.scratch(lines * length, data_grad.dtype)
        launch_teams(device, STANDARDIZATION("layer_gradient", T=grad.dtype), sizes, *given, data_grad, standard)
        reduce(device, PRODUCTS, grad, standard, gamma_grad, (1, lines, length))
        reduce(device, SUM, grad, grad, beta_grad, (1, lines, length))

    return Launcher(run) if _serves(inputs[1]) and (op.norm.across, inner) == (1, 1) else None


@gpu_kernel(L2Normalization)
def l2_normalization(op: L2Normalization, inputs: Specs, outputs: Specs) -> Kernel | None:
    def run(device: Device, op: L2Normalization, data: Dense, *results: Dense) -> None:
        kernel = STANDARDIZATION("divide_by_norm", T=data.dtype)
        launch_teams(device, kernel, op.folded(data.spec.shape), float(op.eps), data, *results)

    return Launcher(run) if _serves(inputs[0]) else None
