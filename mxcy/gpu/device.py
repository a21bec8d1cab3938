"""One GPU: the work that is queued on its stream, its temporary memory, and the errors that wait to be raised."""

import collections
import functools
import os
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mxcy._core.engine import add_device_wait
from mxcy.base import MXNetError
from mxcy.context import Context, pinned_releasers
from mxcy.gpu import ADVICE, runtime
from mxcy.gpu.arguments import BYTE, INDEX, THREADS, Pointer, all_by_value, ceil_div
from mxcy.gpu.runtime import Command, Stream
from mxcy.gpu.source import OPTIONS, Function

# Turns what a kernel reported, as (value, position, limit), into the cause of the error.
Describe = Callable[[float, int, int], str]

ALIGNMENT = 256
_STAGING_BYTES, _MOST_STAGED_BYTES = 32 << 20, 256 << 20
_MOST_DEFERRED = 64
# The words of `Fault` in common.cuh.
_REPORT = np.dtype([("site", INDEX), ("value", float), ("position", INDEX), ("limit", INDEX), ("halted", INDEX)])
_REPORT_WORDS = _REPORT.itemsize // INDEX.itemsize
_SYNCHRONOUS = os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"

devices: dict[int, "Device"] = {}


class Device:
    """All methods but `wait`, `memory_info` and `release_cached` are for use inside `with device:`.

    That block admits one thread at a time, so the stream's order is the order in which operators were called.
    """

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.stream = ctx, Stream(ctx.device_id)
        self.operator_name = ""
        # The fields of a `Seed` in random.cu.
        self.seed: list[Any] = [None, 0]
        # While this is a list, it collects the commands. Whatever cannot be repeated from them sets it to None.
        self.recording: list[Command] | None = None
        self.workspace, self.workspace_size, self._workspace_used = None, 0, 0
        self._outgrown: list[Any] = []
        self._lock = threading.RLock()
        self._modules: dict[str, Any] = {}
        self._kernels: dict[Function, Any] = {}
        self._sites: dict[tuple[str, Describe], int] = {}
        self._deferred: list[str] = []
        self._staged: collections.deque[tuple[Any, np.ndarray]] = collections.deque()
        self._staged_bytes = 0
        self._peers: set[int] = set()
        with self:
            self._report = Pointer(self.allocate(_REPORT.itemsize), 0, INDEX)
            self.clear(self._report, _REPORT_WORDS)

    def __enter__(self) -> Self:
        self._lock.acquire()
        try:
            self.stream.__enter__()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.stream.__exit__()
        finally:
            self._lock.release()

    def begin(self, operator_name: str, seed: int | Pointer = 0) -> None:
        """Start the work of an operator, which may reuse the scratch memory of all before it."""
        self.operator_name, self._workspace_used = operator_name, 0
        self._outgrown.clear()
        # Signed, as all integer arguments are.
        self.seed = [seed, 0] if isinstance(seed, Pointer) else [None, seed - (seed >> 63 << 64)]

    # Memory

    def allocate(self, size: int) -> Any:
        self.recording = None
        try:
            return self.stream.allocate(size)
        except MemoryError as error:
            raise MXNetError(f"Out of memory: could not allocate {size} bytes on {self.ctx}.") from error

    def scratch(self, count: int, dtype: Any) -> Pointer:
        """Return room for `count` values, until the next operator begins. Its address is the same in every step."""
        dtype = np.dtype(dtype)
        first = self._workspace_used
        self._workspace_used += ceil_div(max(1, count) * dtype.itemsize, ALIGNMENT) * ALIGNMENT
        if self._workspace_used > self.workspace_size:
            self._outgrown.append(self.workspace)
            size = self._workspace_used * 3 // 2
            self.workspace, self.workspace_size = self.allocate(size), size
        return Pointer(self.workspace, first, dtype)

    def array(self, pointer: Pointer, shape: tuple[int, ...]) -> Any:
        """Return a CuPy array on the memory at `pointer`."""
        self.recording = None
        return self.stream.array(pointer.block, pointer.offset, shape, pointer.dtype)

    def release_cached(self) -> None:
        """Give back the unused blocks of the pool, the scratch memory, and the pinned buffers of uploads."""
        with self:
            self.stream.synchronize()
            self._staged.clear()
            self.workspace, self.workspace_size, self._outgrown, self._staged_bytes = None, 0, [], 0
            self.stream.release_cached()
            runtime.release_pinned()

    def memory_info(self) -> tuple[int, int]:
        with self:
            return self.stream.memory_info()

    # Work

    def enqueue(self, method: Callable[..., None], *arguments: Any) -> None:
        method(self.stream, *arguments)
        if self.recording is not None:
            self.recording.append((method, arguments))

    def launch(self, function: Function, blocks: int | tuple[int, ...], *arguments: Any) -> None:
        """Run a kernel in blocks of `THREADS` threads, unless there are no blocks. See `by_value` for the arguments."""
        grid = blocks if isinstance(blocks, tuple) else (blocks,)
        if all(grid):
            self.enqueue(Stream.launch, self.compiled(function), grid, (THREADS,), all_by_value(arguments))

    def compiled(self, function: Function) -> Any:
        if (kernel := self._kernels.get(function)) is None:
            if function.text not in self._modules:
                self._modules[function.text] = self.stream.compile(function.text, OPTIONS)
            kernel = self._kernels[function] = self._modules[function.text].get_function(function.name)
        return kernel

    def clear(self, target: Pointer, count: int) -> None:
        if count:
            self.enqueue(Stream.fill, target.address, 0, count * target.dtype.itemsize)

    def copy(self, target: Pointer, source: Pointer, count: int) -> None:
        if count and target.address != source.address:
            self.enqueue(Stream.copy, target.address, source.address, count * target.dtype.itemsize)

    def reach(self, peer: "Device") -> None:
        """Let copies from another GPU go straight, and not through the host, where the hardware allows it."""
        if peer.ctx.device_id not in self._peers:
            self._peers.add(peer.ctx.device_id)
            self.stream.enable_peer_access(peer.ctx.device_id)

    # The host

    def upload(self, target: Pointer, values: np.ndarray, is_pinned: bool = False) -> None:
        """Copy values by way of pinned memory, so that the caller neither waits for the GPU nor has to keep them.

        Many values that are pinned already go straight to the GPU, and then the caller waits.
        """
        self.recording = None
        source = np.ascontiguousarray(values, target.dtype).reshape(-1).view(BYTE)
        if is_pinned and source.size > _STAGING_BYTES:
            self.stream.copy_from_host(target.address, source.ctypes.data, source.size)
            self.stream.synchronize()
            return
        for first in range(0, source.size, _STAGING_BYTES):
            part = source[first : first + _STAGING_BYTES]
            while self._staged and (self._staged_bytes > _MOST_STAGED_BYTES or self._staged[0][0].done):
                if not self._staged[0][0].done:
                    self._staged[0][0].synchronize()
                self._staged_bytes -= self._staged.popleft()[1].size
            staging = runtime.pinned(part.size)
            staging[:] = part
            self.stream.copy_from_host(target.address + first, staging.ctypes.data, part.size)
            self._staged.append((self.stream.mark(), staging))
            self._staged_bytes += part.size

    def download(self, target: np.ndarray, source: Pointer) -> np.ndarray:
        """Wait for the stream, and fill and return the contiguous array `target`. Errors keep waiting."""
        self.recording = None
        if target.size:
            self.stream.copy_to_host(target.ctypes.data, source.address, target.nbytes)
        self.stream.synchronize()
        return target

    # Errors

    def fault(self, describe: Describe | None = None) -> list[Any]:
        """Return the fields of a `Fault`, through which a kernel reports an error, or learns that there is one."""
        site = self._sites.setdefault((self.operator_name, describe), len(self._sites) + 1) if describe else 0
        return [self._report, site]

    def defer(self, message: str) -> None:
        """Treat an error that the host found like one that a kernel reported."""
        self.recording = None
        if len(self._deferred) < _MOST_DEFERRED:
            self._deferred.append(message)
        self.stream.fill((self._report + (_REPORT_WORDS - 1)).address, 1, INDEX.itemsize)

    def finish(self) -> None:
        """End the work of an operator or of a plan."""
        if _SYNCHRONOUS:
            self.wait()

    def wait(self) -> None:
        """Wait for all work so far, and raise the errors that it left."""
        with self:
            site, value, position, limit, halted = self.download(np.empty(1, _REPORT), self._report).item()
            if not (site or halted):
                return
            self.clear(self._report, _REPORT_WORDS)
            messages, self._deferred = self._deferred, []
            if site:
                name, describe = list(self._sites)[site - 1]
                messages.insert(0, f"{name}: {describe(value, position, limit)}")
            raise MXNetError("\n".join(dict.fromkeys(messages)))


@functools.cache
def device_count() -> int:
    return runtime.device_count()


def _require_capability(ctx: Context) -> None:
    found, cuda = runtime.compute_capability(ctx.device_id), runtime.compiler_version()
    if found < (least := (7, 5) if cuda >= 13 else (7, 0)):
        advice = ' Install ".[gpu-cuda12]" in the place of ".[gpu]".' if found >= (7, 0) else ""
        raise MXNetError(
            f"{ctx} has the compute capability {found[0]}.{found[1]}, and with CUDA {cuda} mxcy needs "
            f"{least[0]}.{least[1]}.{advice}"
        )


def device_of(ctx: Context) -> Device:
    if (device := devices.get(ctx.device_id)) is None:
        if not (count := device_count()):
            raise MXNetError(f"There is no {ctx}: CuPy finds no NVIDIA GPU with a driver that it can use. {ADVICE}")
        if not 0 <= ctx.device_id < count:
            raise MXNetError(f"There is no {ctx}: the GPUs of this machine are numbered from 0 to {count - 1}.")
        try:
            _require_capability(ctx)
            device = devices.setdefault(ctx.device_id, Device(ctx))
        except MXNetError:
            raise
        except RuntimeError as error:
            raise MXNetError(
                f"CUDA cannot start on {ctx} ({error}). The GPU may be full or reserved, or this process was forked "
                "from one that had used or counted the GPUs, as a DataLoader's workers are."
            ) from error
    return device


def _release_pinned() -> None:
    if devices:
        runtime.release_pinned()


def _wait_for_all() -> None:
    messages = []
    for device in list(devices.values()):
        try:
            device.wait()
        except MXNetError as error:
            messages.append(str(error))
    if messages:
        raise MXNetError("\n".join(messages))


add_device_wait(_wait_for_all)
pinned_releasers.append(_release_pinned)
# A forked child cannot use its parent's GPUs, nor free what lies on them. It can still wait for its own CPU work.
_inherited: list[Device] = []
os.register_at_fork(after_in_child=lambda: _inherited.extend([devices.pop(number) for number in list(devices)]))
