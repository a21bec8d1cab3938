"""NCCL, for the dist stores."""

from collections.abc import Callable
from typing import Any

from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.gpu import runtime
from mxcy.gpu.device import device_of
from mxcy.gpu.tensors import tensor_of


def nccl_bus_id(ctx: Context) -> str | None:
    """Return what tells a GPU from the others of its machine, or None if there is no NCCL."""
    return runtime.bus_id(ctx.device_id) if runtime.nccl().available else None


def nccl_token() -> bytes:
    """Return what one rank makes, and all pass to `join_ranks`."""
    return runtime.nccl().get_unique_id()


def join_ranks(ctx: Context, token: bytes, rank: int, ranks: int) -> Any:
    with device_of(ctx):
        return runtime.nccl().NcclCommunicator(ranks, token, rank)


def sum_over_ranks(communicator: Any, array: Any) -> Callable[[], bool]:
    """Queue the sum of a dense array of floats over all ranks, in place. Return what tells whether it is done."""
    nccl, spec = runtime.nccl(), array._spec
    kind = {2: nccl.NCCL_FLOAT16, 4: nccl.NCCL_FLOAT32, 8: nccl.NCCL_FLOAT64}[spec.dtype.itemsize]
    with device_of(spec.ctx) as device:
        address = tensor_of(device, array, True).address
        communicator.allReduce(address, address, spec.size, kind, nccl.NCCL_SUM, device.stream.handle)
        summed = device.stream.mark()

    def is_done() -> bool:
        try:
            communicator.check_async_error()
        except nccl.NcclError as error:
            # Its kernel would otherwise hold up the stream for ever.
            communicator.abort()
            raise MXNetError(f"NCCL could not sum the gradients on {spec.ctx}: {error}") from error
        return summed.done

    return is_done
