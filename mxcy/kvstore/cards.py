"""Summing dense gradients on the GPUs themselves, with NCCL, where every rank has a card of its own."""

import socket
from collections.abc import Sequence
from typing import Any

from mxcy._core.dispatch import invoke
from mxcy.context import Context, gpu_back_end
from mxcy.dense import NDArray
from mxcy.kvstore.job import Job
from mxcy.ops.slicing import Concat


class Cards:
    """The ranks' cards, joined by NCCL. All ranks must make their sums in one order."""

    def __init__(self, ctx: Context, communicator: Any) -> None:
        self.ctx, self._communicator = ctx, communicator

    def sum(self, flat: NDArray) -> None:
        """Overwrite an array with the sum over all ranks, in the order of its card's stream."""
        gpu_back_end().sum_over_ranks(self._communicator, flat)


def packed(grads: Sequence[NDArray]) -> NDArray:
    """Return a new array with the values of a bucket, one after another."""
    return invoke(Concat(dim=0), tuple(grad._view(grad._spec.replace((grad.size,))) for grad in grads))


def join_cards(job: Job, ctx: Context) -> Cards | None:
    """Return this rank's end, or on all ranks None: NCCL is missing on one, or two share a card, which it refuses."""
    card = gpu_back_end().nccl_card(ctx)
    places = job.agree("join the GPUs", card and f"{socket.gethostname()} {card}")
    if not all(places) or len(set(places)) < job.size:
        return None
    token = job.agree("join the GPUs", None if job.rank else gpu_back_end().nccl_token().hex())[0]
    return Cards(ctx, gpu_back_end().join_ranks(ctx, bytes.fromhex(token), job.rank, job.size))
