"""All that mxcy asks of CuPy. Addresses are plain integers here, and nothing is decided."""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cupy
import cupyx
import numpy as np

from mxcy.base import MXNetError

# A method of `Stream`, and its arguments.
Command = tuple[Callable[..., None], tuple[Any, ...]]

_SINGLES, _DOUBLES = (np.array([1, 0], dtype) for dtype in (np.float32, np.float64))
# By the size of a value: its cudaDataType, the cublasComputeType_t of its sums, and where 1 and 0 lie in that type.
_BLAS_TYPES = {
    size: (kind, sums_in, factors.ctypes.data, factors[1:].ctypes.data)
    for size, kind, sums_in, factors in ((2, 2, 68, _SINGLES), (4, 0, 68, _SINGLES), (8, 1, 70, _DOUBLES))
}
# CUBLAS_GEMM_DEFAULT, and CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, which CuPy does not name.
_ANY_ALGORITHM, _NO_REDUCED_PRECISION = -1, 16


def device_count() -> int:
    try:
        return cupy.cuda.runtime.getDeviceCount()
    except RuntimeError:  # There is no driver, or no GPU.
        return 0


def compute_capability(number: int) -> tuple[int, int]:
    return divmod(int(cupy.cuda.Device(number).compute_capability), 10)


def compiler_version() -> int:
    """Return the major version of CUDA that NVRTC belongs to."""
    return cupy.cuda.nvrtc.getVersion()[0]


def is_array(value: object) -> bool:
    return isinstance(value, cupy.ndarray)


def namespace() -> Any:
    """Return CuPy, for its functions on arrays."""
    return cupy


def checked_linear_algebra() -> Any:
    """Return a scope in which CuPy raises `LinAlgError` as NumPy does, where it would give NaN."""
    return cupyx.errstate(linalg="raise")


def nccl() -> Any:
    """Return CuPy's wrapper of NCCL, which says whether that is `available`."""
    return importlib.import_module("cupy.cuda.nccl")


def bus_id(number: int) -> str:
    return cupy.cuda.Device(number).pci_bus_id


def csr_matrix(parts: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    """Return CuPy's sparse matrix with a copy of (data, indices, indptr)."""
    return importlib.import_module("cupyx.scipy.sparse").csr_matrix(parts, shape=shape, copy=True)


def pinned(size: int) -> np.ndarray:
    """Return page-locked bytes from CuPy's pool."""
    return np.frombuffer(cupy.cuda.alloc_pinned_memory(size), np.uint8, size)


def release_pinned() -> None:
    cupy.get_default_pinned_memory_pool().free_all_blocks()


class Stream:
    """A GPU and its stream. The methods are for use inside `with`, which makes both current on this thread.

    It is a blocking stream, so work that other libraries put on the default stream is ordered with it.
    """

    def __init__(self, number: int) -> None:
        self.number = number
        self._previous: list[int] = []
        with cupy.cuda.Device(number):
            self._stream = cupy.cuda.Stream()
            self._capturing = cupy.cuda.Stream(non_blocking=True)
        self.handle: int = self._stream.ptr

    def __enter__(self) -> None:
        self._previous.append(cupy.cuda.runtime.getDevice())
        # Even where it is current already: on a new thread, only this makes its context current for the driver.
        cupy.cuda.runtime.setDevice(self.number)
        self._stream.__enter__()

    def __exit__(self, *exception: object) -> None:
        self._stream.__exit__(None, None, None)
        if (previous := self._previous.pop()) != self.number:
            cupy.cuda.runtime.setDevice(previous)

    # Memory

    def allocate(self, size: int) -> Any:
        """Return a block with its address in `ptr`. The pool hands a freed one only to later work of this stream."""
        return cupy.cuda.alloc(size)

    def release_cached(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()

    def memory_info(self) -> tuple[int, int]:
        return cupy.cuda.runtime.memGetInfo()

    def array(self, block: Any, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
        """Return a CuPy array on a block's memory."""
        return cupy.ndarray(shape, dtype, None if block is None else block + offset)

    def fill(self, address: int, byte: int, size: int) -> None:
        cupy.cuda.runtime.memsetAsync(address, byte, size, self.handle)

    def copy(self, target: int, source: int, size: int) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, cupy.cuda.runtime.memcpyDeviceToDevice, self.handle)

    def copy_from_host(self, target: int, source: int, size: int) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, cupy.cuda.runtime.memcpyHostToDevice, self.handle)

    def copy_to_host(self, target: int, source: int, size: int) -> None:
        cupy.cuda.runtime.memcpyAsync(target, source, size, cupy.cuda.runtime.memcpyDeviceToHost, self.handle)

    def enable_peer_access(self, peer: int) -> None:
        # It is refused if another library has enabled it, or beyond the limit of peers. Copies are right either way.
        with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
            if cupy.cuda.runtime.deviceCanAccessPeer(self.number, peer):
                cupy.cuda.runtime.deviceEnablePeerAccess(peer)

    def copy_from_peer(self, target: int, source: int, peer: int, size: int) -> None:
        cupy.cuda.runtime.memcpyPeerAsync(target, self.number, source, peer, size, self.handle)

    # Order

    def mark(self) -> Any:
        """Return an event that is `done` once the work so far is. Its `synchronize()` waits for that."""
        return self._stream.record(cupy.cuda.Event(disable_timing=True))

    def follow(self, event: Any) -> None:
        self._stream.wait_event(event)

    def synchronize(self) -> None:
        self._stream.synchronize()

    # Kernels

    def compile(self, source: str, options: tuple[str, ...], expressions: Sequence[str] = ()) -> Any:
        """Return a module for this GPU, whose `get_function(name)` gives what `launch` takes."""
        module = cupy.RawModule(code=source, options=options, name_expressions=tuple(expressions) or None)
        try:
            module.compile()
        except cupy.cuda.compiler.CompileException as error:
            raise MXNetError(f"NVRTC cannot compile this source:\n{error}") from None
        return module

    def launch(
        self, kernel: Any, grid: tuple[int, ...], block: tuple[int, ...], arguments: tuple[Any, ...], shared: int = 0
    ) -> None:
        """The arguments are NumPy scalars, and arrays of one raw item, all of which are passed by value."""
        kernel(grid, block, arguments, shared_mem=shared)

    def multiply(
        self,
        dtype: np.dtype,
        pairs: int,
        m: int,
        n: int,
        k: int,
        a: int,
        a_turned: bool,
        b: int,
        b_turned: bool,
        c: int,
    ) -> None:
        """Set each row-major (m, n) matrix at `c` to the product of those at `a` and `b`. float16 sums in float32."""
        blas, (kind, sums_in, one, zero) = cupy.cuda.cublas, _BLAS_TYPES[dtype.itemsize]
        # cuBLAS is column-major, and so sees the transposed product of the swapped factors.
        first = self._blas, int(b_turned), int(a_turned), n, m, k, one
        right, left, out = (b, kind, k if b_turned else n), (a, kind, m if a_turned else k), (c, kind, n)
        if pairs == 1:
            blas.gemmEx(*first, *right, *left, zero, *out, sums_in, _ANY_ALGORITHM)
        else:
            strided = *right, k * n, *left, m * k, zero, *out, m * n
            blas.gemmStridedBatchedEx(*first, *strided, pairs, sums_in, _ANY_ALGORITHM)

    @functools.cached_property
    def _blas(self) -> int:
        """A handle of cuBLAS whose settings no other library changes."""
        handle = cupy.cuda.cublas.create()
        cupy.cuda.cublas.setMathMode(handle, _NO_REDUCED_PRECISION)
        return handle

    def capture(self, commands: Iterable[Command]) -> Any:
        """Return launches, fills and copies on the GPU as a CUDA graph, without running them."""
        self.handle = self._capturing.ptr
        try:
            with self._capturing:
                self._capturing.begin_capture()
                try:
                    for method, arguments in commands:
                        method(self, *arguments)
                finally:
                    graph = self._capturing.end_capture()
        finally:
            self.handle = self._stream.ptr
        return graph

    def launch_graph(self, graph: Any) -> None:
        graph.launch(self._stream)
