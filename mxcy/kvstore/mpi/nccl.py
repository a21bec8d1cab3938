"""Summing dense gradients on the GPUs themselves, with NCCL, where every rank has a GPU of its own."""

import socket
from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.context import Context, gpu_back_end
from mxcy.dense import NDArray
from mxcy.kvstore.mpi.job import Job
from mxcy.ops.slicing import Concat


class NcclGroup:
    """The ranks' GPUs, joined by NCCL. All ranks must make their sums in one order."""

    def __init__(self, job: Job, ctx: Context, communicator: Any) -> None:
        self._job, self.ctx, self._communicator = job, ctx, communicator

    def sum(self, flat: NDArray) -> None:
        """Overwrite an array with the sum over all ranks.

        A rank that waits in NCCL or CUDA passes no messages, and another may need one before it can join the sum. So
        all that this rank owes leaves first, and it then polls for the sum, before anything can wait for its stream.
        """
        self._job.flush()
        self._job.transfer_until(gpu_back_end().sum_over_ranks(self._communicator, flat))


def packed(grads: Sequence[NDArray]) -> NDArray:
    """Return a new array with the values of a bucket, one after another."""
    return invoke(Concat(dim=0), tuple(grad._view(grad._spec.replace((grad.size,))) for grad in grads))


def join_gpus(job: Job, ctx: Context) -> NcclGroup | None:
    """Return this rank's end, or on all ranks None: NCCL is missing on one, or two share a GPU, which it refuses."""
    gpu = gpu_back_end().nccl_bus_id(ctx)
    places = job.agree("join the GPUs", gpu and f"{socket.gethostname()} {gpu}")
    if not all(places) or len(set(places)) < job.size:
        return None
    token = job.agree("join the GPUs", None if job.rank else gpu_back_end().nccl_token().hex())[0]
    return NcclGroup(job, ctx, gpu_back_end().join_ranks(ctx, bytes.fromhex(token), job.rank, job.size))
