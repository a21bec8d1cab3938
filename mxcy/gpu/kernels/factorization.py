"""Alternating least squares."""

from mxcy.base import CSR, DENSE
from mxcy.gpu.arguments import THREADS
from mxcy.gpu.device import Device
from mxcy.gpu.launcher import launcher
from mxcy.gpu.source import REALS, Source
from mxcy.gpu.tensors import Dense, Sparse
from mxcy.ops.factorization import SolveRows

FACTORIZATION = Source("factorization.cu", T=REALS)
_MOST_BLOCKS, _VECTORS = 2048, 3 + THREADS // 32


def _describe(value: float, position: int, limit: int) -> str:
    return "the values of data and of ridge must not be negative."


@launcher(SolveRows, CSR, DENSE, DENSE, DENSE, DENSE)
def solve_rows(device: Device, op: SolveRows, data: Sparse, *others: Dense) -> None:
    rows, width = others[-2].spec.shape
    blocks = min(rows, _MOST_BLOCKS)
    job = [*data.pattern, data.data, *others, device.scratch(blocks * _VECTORS * width, data.dtype), width, op.steps]
    device.launch(FACTORIZATION("solve_rows", T=data.dtype), blocks, job, device.fault(_describe))
