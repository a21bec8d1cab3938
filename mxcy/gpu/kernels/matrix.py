"""Dense products, by cuBLAS. Those of integers have a NumPy kernel, which CuPy runs."""

import math
from typing import Any

import numpy as np

from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import MXNetError
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import Map, Walk, broadcast
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel
from mxcy.gpu.runtime import Stream
from mxcy.gpu.tensors import Dense
from mxcy.ops.matrix import BatchDot, Dot, FullyConnected
from mxcy.ops.operator import OPERATORS


def multiply(
    device: Device, pairs: int, m: int, n: int, k: int, a: Any, a_turned: bool, b: Any, b_turned: bool, out: Any
) -> None:
    """Set `pairs` matrices of (m, n) at the pointer `out` to products of floating-point matrices."""
    if max(pairs, m, n, k) >= 2**31:
        raise MXNetError(f"A product of {m} x {k} and {k} x {n} is too large: each length must be below 2**31.")
    if pairs * m * n * k:
        device.enqueue(
            Stream.multiply, out.dtype, pairs, m, n, k, a.address, a_turned, b.address, b_turned, out.address
        )
    else:
        device.clear(out, pairs * m * n)


@gpu_kernel(Dot)
def dot(op: Dot, inputs: Specs, outputs: Specs) -> Kernel | None:
    if outputs[0].dtype.kind != "f":
        return None
    m, n, k = op.sizes(inputs[0].shape, inputs[1].shape)
    if k == 1:
        return Expansion(lambda op, lhs, rhs: (lhs.reshape((m, 1)) * rhs.reshape((1, n))).reshape(outputs[0].shape))
    return Launcher(
        lambda device, op, a, b, out: multiply(device, 1, m, n, k, a, op.transpose_a, b, op.transpose_b, out)
    )


@gpu_kernel(BatchDot)
def batch_dot(op: BatchDot, inputs: Specs, outputs: Specs) -> Kernel | None:
    dtype = outputs[0].dtype
    if dtype.kind != "f":
        return None
    *leading, m, n = outputs[0].shape
    pairs, k = math.prod(leading), inputs[0].shape[len(leading) + (not op.transpose_a)]
    plain = Walk(dtype, [m * m, m, 1])
    symmetrize = Map([("add", 0, 1)], [pairs, m, m], [plain, Walk(dtype, [m * m, 1, m]), plain])

    def run(device: Device, op: BatchDot, lhs: Any, rhs: Dense, out: Dense) -> None:
        if op._symmetrize:
            symmetrize(device, lhs, lhs, lhs := device.scratch(pairs * m * m, dtype))
        multiply(device, pairs, m, n, k, lhs, op.transpose_a, rhs, op.transpose_b, out)

    return Launcher(run)


@gpu_kernel(FullyConnected)
def fully_connected(op: FullyConnected, inputs: Specs, outputs: Specs) -> Kernel | None:
    dtype = outputs[0].dtype
    if dtype.kind != "f":
        return None
    leading, features = op.split(inputs[0].shape)
    shape = (math.prod(leading), op.num_hidden)
    finish = finishing(op, dtype, shape)

    def run(device: Device, op: FullyConnected, data: Dense, weight: Dense, *others: Dense) -> None:
        *bias, out = others
        multiply(device, 1, *shape, features, data, False, weight, True, out)
        if finish:
            finish(device, out, *bias, out)

    return Launcher(run)


def finishing(op: Any, dtype: np.dtype, shape: tuple[int, int]) -> Map | None:
    """Return the map that adds a layer's bias to its products and applies its activation, if it has either."""
    if op.no_bias and not op._activation:
        return None
    walks = [broadcast(dtype, shape), *[broadcast(dtype, shape[1:], 2)] * (not op.no_bias), broadcast(dtype, shape)]
    steps: list[Any] = [0 if op.no_bias else ("add", 0, 1)]
    if op._activation:
        steps.append(_applied(OPERATORS[op._activation]().steps[0], len(walks) - 1))  # type: ignore[attr-defined]
    return Map(steps, shape, walks, results=[len(steps) - 1])


def _applied(formula: Any, operand: int) -> Any:
    """Return a formula of one operand as a formula of `operand`."""
    if isinstance(formula, tuple):
        return (formula[0], *(_applied(part, operand) for part in formula[1:]))
    return operand if isinstance(formula, int) else formula
