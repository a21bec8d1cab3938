"""Ranges, identity matrices and constants."""

import numpy as np

from mxcy._core.array import Spec, from_numpy
from mxcy._core.dispatch import invoke
from mxcy._core.kernel import Kernel, PythonKernel, kernel
from mxcy.dense.kernels.adapters import numpy_kernel, with_numpy
from mxcy.ops.creation import Arange, Constant, Eye, Linspace
from mxcy.ops.elementwise import Copy


@kernel(Arange)
def arange(op: Arange, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    count = outputs[0].size // op.repeat
    number = float if outputs[0].dtype.kind == "f" else int
    return with_numpy(lambda op: (np.arange(count) * number(op.step) + number(op.first)).repeat(op.repeat))


@numpy_kernel(Linspace)
def linspace(op: Linspace) -> np.ndarray:
    return np.linspace(op.start, op.stop, op.num, op.endpoint)


@numpy_kernel(Eye)
def eye(op: Eye) -> np.ndarray:
    return np.eye(op.N, op.M or op.N, op.k, op.dtype)


@kernel(Constant)
def constant(op: Constant, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    # `from_numpy` reaches every device.
    return PythonKernel(lambda op, _, results, seed: invoke(Copy(), (from_numpy(op.values, op.ctx),), results[0]))
