"""The part of CuPy that `mxcy/gpu/runtime.py` calls, on emulated cards. A test holds its signatures to CuPy's."""

import ctypes
import itertools
import math
import types

import numpy as np
import scipy.sparse

from tests.gpu.emulation import arrays, compiler, machine
from tests.gpu.emulation.machine import bytes_at, counts, current, host_bytes_at, require

_MOST_ARGUMENT_BYTES = 4096
_SCALARS = {"long long int": "i8", "long long unsigned int": "i8", "int": "i4", "double": "f8", "float": "f4"}
_SCALARS |= {"long int": "i8", "signed char": "i1", "char": "i1", "unsigned char": "u1"}
_streams = {}
_handles = itertools.count(16)


def _queue(action, handle=None):
    """Run work at once, or add it to the capture of its stream."""
    require(handle or current.streams, "work is put on the default stream")
    stream = _streams[handle] if handle else current.streams[-1]
    require(stream.device_id == current.card, "a stream is used on another card")
    require(current.capturing == (stream.captured is not None), "work goes to another stream during a capture")
    if current.capturing:
        stream.captured.append(action)
    else:
        action()


class Device:
    compute_capability = "80"

    def __init__(self, device=None):
        self.id = device

    def __enter__(self):
        self.previous = current.card
        runtime.setDevice(self.id)

    def __exit__(self, *exception):
        current.card = self.previous


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False):
        self.card = current.card

    def synchronize(self):
        machine.wait()


class Graph:
    def __init__(self, actions):
        self.actions = actions

    def launch(self, stream=None):
        counts["graphs"] += 1
        for action in self.actions:
            _queue(action, stream.ptr)


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr, self.device_id, self.captured = next(_handles), current.card, None
        _streams[self.ptr] = self

    def __enter__(self):
        require(self.device_id == current.card, "a stream is entered on another card")
        current.streams.append(self)

    def __exit__(self, *exception):
        require(current.streams.pop() is self and self.device_id == current.card, "streams are left out of order")

    def synchronize(self):
        machine.wait()

    def record(self, event=None):
        require(event.card == self.device_id and not current.capturing, "an event cannot be recorded here")
        return event

    def wait_event(self, event):
        require(not current.capturing, "a capture waits for an event outside of it")

    def begin_capture(self, mode=None):
        counts["captures"] += 1
        self.captured, current.capturing = [], True

    def end_capture(self):
        graph, self.captured, current.capturing = Graph(self.captured), None, False
        return graph


class RawKernel:
    def __init__(self, entry, parameters):
        self.entry, self.parameters, self.card = entry, parameters, current.card

    def __call__(self, grid, block, args, **kwargs):
        require(self.card == current.card, "a kernel was compiled for another card")
        require(all(type(size) is int and size > 0 for size in grid + block), f"a launch has the sizes {grid}, {block}")
        require(math.prod(block) <= 1024 and grid[0] < 2**31 and max(grid[1:], default=1) < 2**16, "too large a launch")
        require(len(args) == len(self.parameters), f"{len(args)} arguments are given for {self.parameters}")
        require(sum(size for _, size in self.parameters) <= _MOST_ARGUMENT_BYTES, "the arguments are too large")
        for argument, (name, size) in zip(args, self.parameters):
            wanted = np.dtype("i8" if name.endswith("*") else _SCALARS.get(name, "V"))
            fits = argument.dtype.kind == wanted.kind and argument.size == 1 and argument.nbytes == size
            require(fits, f"a parameter of {name} and {size} bytes is given {argument.dtype}")
        copies = [np.array(argument) for argument in args]
        words = [word for copy in copies if copy.nbytes % 8 == 0 for word in copy.reshape(1).view(np.int64).tolist()]
        addresses = {word for word in words if word >> 20 and machine.pool.around(word)}
        sizes = (ctypes.c_uint * 6)(*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3])
        counts["launches"] += 1

        def run():
            for address in addresses:
                bytes_at(address, 0)
            pointers = (ctypes.c_void_p * len(copies))(*(copy.ctypes.data for copy in copies))
            with machine.pool.lock:
                failure = compiler.scheduler().run_grid(self.entry(), pointers, sizes, machine.backwards)
            require(failure is None, failure)
            for address in addresses:
                machine.pool.around(address).check_guards()

        _queue(run)


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        self.arguments = code, options, name_expressions or ()

    def compile(self, log_stream=None):
        require(not current.capturing, "a module is loaded during a capture")
        self.kernels = compiler.kernels_in(*self.arguments)

    def get_function(self, name):
        if name not in self.kernels:
            raise RuntimeError("CUDA_ERROR_NOT_FOUND: named symbol not found")
        return RawKernel(*self.kernels[name])


class runtime:
    memcpyHostToDevice, memcpyDeviceToHost, memcpyDeviceToDevice = 1, 2, 3
    CUDARuntimeError = RuntimeError

    def getDeviceCount():
        return machine.CARDS

    def getDevice():
        return current.card

    def setDevice(device):
        require(0 <= device < machine.CARDS, "there is no such card")
        current.card = device

    def deviceCanAccessPeer(device, peerDevice):
        return 1

    def deviceEnablePeerAccess(peerDevice):
        require(peerDevice != current.card, "a GPU is made its own peer")
        if (current.card, peerDevice) in machine.peers:
            raise runtime.CUDARuntimeError("cudaErrorPeerAccessAlreadyEnabled")
        machine.peers.add((current.card, peerDevice))

    def memGetInfo():
        return machine.CARD_BYTES - machine.pool.used_bytes(current.card), machine.CARD_BYTES

    def memsetAsync(ptr, value, size, stream):
        _queue(lambda: bytes_at(ptr, size).fill(value), stream)

    def memcpyAsync(dst, src, size, kind, stream):
        require(kind == runtime.memcpyDeviceToDevice or not current.capturing, "a copy to or from the host is captured")
        require(abs(dst - src) >= size, "the two ends of a copy overlap")
        target = host_bytes_at if kind == runtime.memcpyDeviceToHost else bytes_at
        source = host_bytes_at if kind == runtime.memcpyHostToDevice else bytes_at
        _queue(lambda: np.copyto(target(dst, size), source(src, size)), stream)

    def memcpyPeerAsync(dst, dstDevice, src, srcDevice, size, stream):
        require({(dstDevice, srcDevice), (srcDevice, dstDevice)} <= machine.peers, "a copy goes through the host")
        _queue(lambda: np.copyto(bytes_at(dst, size, dstDevice), bytes_at(src, size, srcDevice)), stream)


class cublas:
    """Its matrices are column-major."""

    TYPES, SUMS = {0: np.float32, 1: np.float64, 2: np.float16}, {68: np.float32, 70: np.float64}

    def create():
        return current.card

    def setMathMode(handle, mode):
        require(mode == 16, "cuBLAS may lose precision")

    def matrix(address, kind, step, rows, columns, is_turned=False):
        dtype, (rows, columns) = np.dtype(cublas.TYPES[kind]), (columns, rows) if is_turned else (rows, columns)
        require(step >= max(1, rows) and not address % dtype.itemsize, "cuBLAS refuses a leading dimension or address")
        values = bytes_at(address, ((columns - 1) * step + rows) * dtype.itemsize).view(dtype)
        matrix = np.lib.stride_tricks.as_strided(values, (rows, columns), (dtype.itemsize, step * dtype.itemsize))
        return matrix.T if is_turned else matrix

    def gemmEx(handle, transa, transb, m, n, k, alpha, A, Atype, lda, B, Btype, ldb, beta, C, Ctype, ldc, sums, algo):
        require(not current.capturing, "CuPy refuses cuBLAS during a capture")
        require(handle == current.card, "a handle of cuBLAS is used on another card")
        a, b = cublas.matrix(A, Atype, lda, m, k, transa), cublas.matrix(B, Btype, ldb, k, n, transb)
        c, wide = cublas.matrix(C, Ctype, ldc, m, n), np.dtype(cublas.SUMS[sums])
        require(not np.shares_memory(a, c) and not np.shares_memory(b, c), "a product overwrites one of its factors")
        alpha, beta = (host_bytes_at(address, wide.itemsize).view(wide)[0] for address in (alpha, beta))
        counts["products"] += 1
        with np.errstate(all="ignore"):
            c[...] = alpha * (a.astype(wide) @ b.astype(wide)) + (beta * c if beta else 0)

    def gemmStridedBatchedEx(*arguments):
        first, a, b, beta = arguments[:7], arguments[7:11], arguments[11:15], arguments[15]
        c, (count, *last) = arguments[16:20], arguments[20:]

        def at(number, start, kind, step, stride):
            return start + number * stride * np.dtype(cublas.TYPES[kind]).itemsize, kind, step

        for number in range(count):
            cublas.gemmEx(*first, *at(number, *a), *at(number, *b), beta, *at(number, *c), *last)


def alloc_pinned_memory(size):
    return bytearray([machine.POISON]) * size


class csr_matrix:
    def __init__(self, arg1, shape=None, dtype=None, copy=False):
        self.data, self.indices, self.indptr = (part.copy() if copy else part for part in arg1)
        self.shape = shape

    def get(self, stream=None):
        return scipy.sparse.csr_matrix((self.data.get(), self.indices.get(), self.indptr.get()), self.shape)


sparse = types.SimpleNamespace(csr_matrix=csr_matrix, issparse=lambda x: isinstance(x, csr_matrix))

cupy = types.SimpleNamespace(
    RawModule=RawModule,
    ndarray=arrays.ndarray,
    asarray=arrays.asarray,
    from_dlpack=arrays.from_dlpack,
    get_default_memory_pool=lambda: types.SimpleNamespace(free_all_blocks=machine.pool.release),
    get_default_pinned_memory_pool=lambda: types.SimpleNamespace(free_all_blocks=lambda: None),
    cuda=types.SimpleNamespace(
        Device=Device,
        Event=Event,
        Stream=Stream,
        alloc=machine.alloc,
        alloc_pinned_memory=alloc_pinned_memory,
        compiler=types.SimpleNamespace(CompileException=compiler.CompileException),
        cublas=cublas,
        nvrtc=types.SimpleNamespace(getVersion=lambda: (13, 0)),
        runtime=runtime,
    ),
)
