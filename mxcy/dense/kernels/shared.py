"""Averages over several contexts. They are a few values for each channel, so they meet on the host."""

from typing import Any, NamedTuple

import numpy as np

from mxcy._core import backlog
from mxcy._core.array import Spec, borrow, to_numpy
from mxcy._core.kernel import Kernel, PythonKernel, kernel
from mxcy.base import MXNetError
from mxcy.ops.normalization import SharedAverage


class _Part(NamedTuple):
    op: SharedAverage
    totals: Any
    marks: list[Any]
    out: Any


def _average(*parts: _Part) -> None:
    first, name = parts[0], f"SyncBatchNorm {parts[0].op.key!r}"
    for part in parts[1:]:
        if part.totals._spec.replace(ctx=first.totals.context) is not first.totals._spec:
            raise MXNetError(f"{name}: the contexts have statistics of {first.totals._spec} and {part.totals._spec}.")
        if not all(to_numpy(a).tobytes() == to_numpy(b).tobytes() for a, b in zip(part.marks, first.marks)):
            raise MXNetError(f"{name}: the backward passes are of different batches. Use one order on all contexts.")
    # In the order of the contexts, so that the bits do not depend on which came first.
    totals = [to_numpy(part.totals) for part in sorted(parts, key=lambda part: str(part.out.context))]
    with np.errstate(all="ignore"):
        average = np.sum(totals, 0) / sum(part.op.count for part in parts)
    for part in parts:
        borrow(lambda out: np.copyto(out, average), (), outputs=(part.out,))


def _join(op: SharedAverage, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    (totals, *marks), (out,) = inputs, outputs
    uses = [*((array, False) for array in inputs), (out, True)]
    part = _Part(op, totals, marks, out)
    backlog.meet(f"SyncBatchNorm {op.key!r}", op.role, op.ndev, out.context, uses, _average, part)


@kernel(SharedAverage)
def shared_average(op: SharedAverage, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel:
    return PythonKernel(_join)
