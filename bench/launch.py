"""What the host spends on an eager operator on a GPU, before CuPy is called: `python -m bench.launch`.

CuPy is replaced by functions that do nothing, so this needs no GPU.
"""

import itertools
import time
from types import SimpleNamespace
from unittest import mock

import mxcy as mx
from mxcy import nd
from mxcy.gpu import runtime

CALLS, ROUNDS = 500, 30


def nothing(*arguments, **options):
    return 0


class Idle:
    """A device, a stream, an event, a module or a kernel."""

    ptr, done, compute_capability = 1, True, "90"
    __enter__ = __exit__ = __call__ = compile = synchronize = nothing

    def __init__(self, *arguments, **options):
        pass

    def record(self, event):
        return event

    def get_function(self, name):
        return nothing


def idle_cupy():
    calls = dict.fromkeys(["getDevice", "setDevice", "memsetAsync", "memcpyAsync"], nothing)
    kinds = dict.fromkeys(["memcpyHostToDevice", "memcpyDeviceToHost", "memcpyDeviceToDevice"], 0)
    blocks = itertools.cycle([SimpleNamespace(ptr=at << 20) for at in range(1, 64)])
    cuda = SimpleNamespace(Device=Idle, Stream=Idle, Event=Idle, alloc_pinned_memory=bytearray)
    cuda.alloc, cuda.runtime = lambda size: next(blocks), SimpleNamespace(getDeviceCount=lambda: 1, **calls, **kinds)
    cuda.cublas = SimpleNamespace(create=nothing, setMathMode=nothing, gemmEx=nothing)
    cuda.nvrtc = SimpleNamespace(getVersion=lambda: (13, 0))
    return SimpleNamespace(cuda=cuda, RawModule=Idle)


def microseconds_of(call):
    """Return the least over the rounds, since all else that the machine does only adds to it."""
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append(time.perf_counter() - start)
    return min(times) / CALLS * 1e6


def operators():
    x, y, table = nd.ones((64, 64)), nd.ones((64, 64)), nd.ones((1000, 64))
    ids = nd.zeros(64, dtype="int32")
    return {
        "x + y": lambda: x + y,
        "x * 2": lambda: x * 2,
        "relu": lambda: nd.relu(x),
        "sum": lambda: nd.sum(x, axis=1),
        "softmax": lambda: nd.softmax(x),
        "transpose": lambda: nd.transpose(x),
        "dot": lambda: nd.dot(x, y),
        "take": lambda: nd.take(table, ids),
        "Embedding": lambda: nd.Embedding(ids, table, input_dim=1000, output_dim=64),
    }


def main():
    with mock.patch.object(runtime, "cupy", idle_cupy()), mx.gpu():
        for name, call in operators().items():
            print(f"{name:12}{microseconds_of(call):6.1f} µs", flush=True)


if __name__ == "__main__":
    main()
