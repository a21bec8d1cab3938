"""Elementwise operators and their chains, on dense arrays and on the stored values of sparse ones."""

from collections.abc import Sequence
from typing import Any

from mxcy._core.kernel import Expansion, Kernel
from mxcy.base import DENSE
from mxcy.gpu.device import Device
from mxcy.gpu.kernels.formulas import PRIMITIVES, Map, Walk, broadcast, terms
from mxcy.gpu.launcher import Launcher, Specs, gpu_kernel, launcher
from mxcy.gpu.tensors import Sparse
from mxcy.ops.binary import WithScalar
from mxcy.ops.elementwise import CastStorage, Clip, Copying, Elementwise, ZerosLike
from mxcy.ops.unary import Unary


def map_of(op: Elementwise, shape: Sequence[int], walks: Sequence[Walk]) -> Map | None:
    """Return the map of an operator's formula, or None if `primitives.cuh` lacks a part of that."""
    if not PRIMITIVES.issuperset(term for term in terms(op.steps) if isinstance(term, str)):
        return None
    whole = bool(Elementwise.scalar_traits(op))
    return Map(op.steps, shape, walks, results=op.results, scalar_count=len(op.scalars), whole_scalars=whole)


@gpu_kernel(Elementwise)
def elementwise(op: Elementwise, inputs: Specs, outputs: Specs) -> Kernel | None:
    out = outputs[0]
    walks = [
        broadcast(spec.dtype, (out if spec.size == out.size else spec).shape, out.ndim) for spec in inputs + outputs
    ]
    if not (compute := map_of(op, out.shape, walks)):
        return None
    return Launcher(lambda device, op, *tensors: compute(device, *tensors, scalars=op.scalars), len(outputs) == 1)


@gpu_kernel(Copying, None)
@gpu_kernel(Unary, None)
@gpu_kernel(WithScalar, None)
@gpu_kernel(Clip, None)
def of_stored_values(op: Elementwise, inputs: Specs, outputs: Specs) -> Kernel | None:
    data, out = inputs[0], outputs[0]
    if data.stype == DENSE:
        return None
    if out.stype != data.stype:
        # For exp and its like, a dense result is seldom what was meant, and so they keep the warning.
        return Expansion(lambda op, x: op(CastStorage(DENSE)(x))) if isinstance(op, WithScalar | Clip) else None
    compute = map_of(op, [Sparse.width_of(data)], [Walk(data.dtype, [1]), Walk(out.dtype, [1])])

    def run(device: Device, op: Elementwise, data: Sparse, out: Sparse) -> None:
        out.take_pattern(data)
        compute(device, data.data, out.data, scalars=op.scalars, entries=data)  # type: ignore[misc]

    return Launcher(run, in_place=True) if compute else None


@launcher(ZerosLike, "csr", in_place=True)
@launcher(ZerosLike, "row_sparse", in_place=True)
def zeros_like(device: Device, op: Any, data: Sparse, out: Sparse) -> None:
    out.clear()
