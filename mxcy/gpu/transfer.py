"""Copies between the host and a GPU, and between GPUs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy._core import array as core
from mxcy._core.array import Spec, unfilled
from mxcy._core.kernel import Expansion, Kernel, PythonKernel, kernel
from mxcy.base import CSR, DENSE, GROUPED, MXNetError, warn_of_host
from mxcy.context import cpu
from mxcy.gpu import runtime
from mxcy.gpu.arguments import INDEX, Pointer
from mxcy.gpu.device import Device, device_of, devices
from mxcy.gpu.tensors import Sparse, rounded_up, tensor_of
from mxcy.ops.elementwise import Convert, as_type
from mxcy.ops.operator import Operator


def is_on_gpu(spec: Spec) -> bool:
    return spec.ctx.device_type == "gpu"


def write(target: Any, views: Any, is_pinned: bool = False) -> None:
    """Overwrite an array on a GPU with NumPy's values, or canonical sparse parts, as `borrow` gives them."""
    with device_of(target._spec.ctx) as device:
        tensor = tensor_of(device, target, True)
        if target._spec.stype == DENSE:
            device.upload(tensor, views, is_pinned)
            return
        data, indices, *indptr = views
        tensor.reserve(rounded_up(len(indices)), not indptr and len(indices) == target._spec.shape[0])
        device.upload(tensor.count, np.concatenate([[len(indices)], *indptr, indices]))
        device.upload(tensor.data, data)


def from_numpy(values: np.ndarray, spec: Spec) -> Any:
    write(array := unfilled(spec), values)
    return array


def from_host(source: Any, spec: Spec) -> Any:
    """Return a copy of a CPU array, in a spec that differs only in its context."""
    return core.borrow(lambda views: from_numpy(views, spec), (source,))


def pin(array: Any) -> bool:
    """Give page-locked memory to a new dense array of the context `cpu_pinned`. Return whether it is such a one."""
    return array._spec.ctx.device_type == "cpu_pinned" and bool(devices) and core.give_memory(array, runtime.pinned)


def _read(device: Device, source: Pointer, shape: tuple[int, ...]) -> np.ndarray:
    return device.download(np.empty(shape, source.dtype), source)


def to_numpy(array: Any) -> np.ndarray:
    with device_of(array._spec.ctx) as device:
        device.wait()
        return _read(device, tensor_of(device, array), array._spec.shape)


def to_host(array: Any) -> Any:
    """Return a copy on `cpu(0)`, or raise the error that is waiting on the array's device."""
    spec = array._spec
    if spec.stype == DENSE:
        return core.wrap_numpy(to_numpy(array), cpu())
    if spec.stype == GROUPED:
        raise MXNetError("Grouped ids cannot leave their device.")
    with device_of(spec.ctx) as device:
        tensor = tensor_of(device, array)
        device.wait()
        count = tensor.stored_count()
        data = _read(device, tensor.data, (count,) if spec.stype == CSR else (count, *spec.shape[1:]))
        indptr = _read(device, tensor.indptr, (spec.shape[0] + 1,)) if spec.stype == CSR else None
        return core.from_parts(spec.replace(ctx=cpu()), data, _read(device, tensor.indices, (count,)), indptr)


def copy_from_host(target: Any, source: Any) -> None:
    core.borrow(lambda views: write(target, views, source._spec.ctx.device_type == "cpu_pinned"), (source,))


def defer(name: str, error: Exception, written: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
    """Leave an operator's error for the next wait, and zeros in its `outputs`."""
    message = str(error) if str(error).startswith(f"{name}: ") else f"{name}: {error}"
    with device_of(written[0]._spec.ctx) as device:
        for array in outputs:
            tensor = tensor_of(device, array, True)
            if isinstance(tensor, Sparse):
                tensor.clear()
            else:
                device.clear(tensor, array._spec.size)
        device.defer(message)
        device.finish()


def borrow(
    action: Callable[..., Any],
    reads: tuple[Any, ...],
    updates: tuple[Any, ...],
    outputs: tuple[Any, ...],
    deferring_as: str | None,
) -> Any:
    """Do what the core's `borrow` does, on host copies of those arrays that are on a GPU."""
    written = tuple(array for array in updates + outputs if is_on_gpu(array._spec))
    try:
        given = [to_host(array) if is_on_gpu(array._spec) else array for array in reads + updates]
        given += [unfilled(array._spec.replace(ctx=cpu())) if is_on_gpu(array._spec) else array for array in outputs]
        first, last = len(reads), len(reads) + len(updates)
        result = core.borrow(action, tuple(given[:first]), tuple(given[first:last]), tuple(given[last:]))
    except Exception as error:
        if deferring_as is None or not written:
            raise
        return defer(deferring_as, error, written, tuple(array for array in outputs if is_on_gpu(array._spec)))
    if deferring_as is not None and any(array._spec.size for array in reads + updates):
        warn_of_host(deferring_as)
    for array, copy in zip(updates + outputs, given[first:]):
        if array is not copy:
            copy_from_host(array, copy)
    return result


def _upload(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    copy_from_host(outputs[0], inputs[0])


def _download(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    source, target = inputs[0], outputs[0]
    if source._spec.stype != DENSE:
        target._assign(to_host(source))
        return

    def fill(values: np.ndarray) -> None:
        with device_of(source._spec.ctx) as device:
            device.wait()
            device.download(values, tensor_of(device, source))

    pin(target)
    core.borrow(fill, (), outputs=outputs)


def _between_gpus(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    spec = inputs[0]._spec
    giver, taker = device_of(spec.ctx), device_of(outputs[0]._spec.ctx)
    # Both are held, always in one order, until the giver's stream is made to wait for the copy.
    lower, higher = sorted((giver, taker), key=lambda device: device.ctx.device_id)
    with lower, higher:
        with giver:
            giver.reach(taker)
            source = tensor_of(giver, inputs[0])
            ready = giver.stream.mark()
        with taker:
            taker.reach(giver)
            target = tensor_of(taker, outputs[0], True)
            parts = [(target, source, spec.nbytes)]
            if isinstance(target, Sparse):
                target.reserve(source.bound, source.is_full)
                words = 1 + (spec.shape[0] + 1 if spec.stype == CSR else 0) + source.bound
                values = source.bound * source.width * spec.dtype.itemsize
                parts = [(target.count, source.count, words * INDEX.itemsize), (target.data, source.data, values)]
            taker.stream.follow(ready)
            for into, out_of, size in parts:
                if size:
                    taker.stream.copy_from_peer(into.address, out_of.address, spec.ctx.device_id, size)
            done = taker.stream.mark()
        with giver:
            giver.stream.follow(done)


def _into_pinned(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    pin(outputs[0])
    core.borrow(lambda source, target: np.copyto(target, source), inputs, outputs=outputs, deferring_as=op.name)


@kernel(Convert)
def pinning_kernel(op: Convert, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Kernel | None:
    source, target = inputs[0], outputs[0]
    pins = (source.ctx.device_type, target.ctx.device_type, source.dtype) == ("cpu", "cpu_pinned", target.dtype)
    return PythonKernel(_into_pinned) if pins and devices else None


def transfer_kernel(source: Spec, target: Spec) -> Kernel:
    """Return the kernel of a `Convert` from one device to another."""
    if source.dtype != target.dtype:
        return Expansion(lambda op, data: Convert(target.dtype, target.ctx)(as_type(data, target.dtype)))
    return PythonKernel(_upload if not is_on_gpu(source) else _between_gpus if is_on_gpu(target) else _download)
