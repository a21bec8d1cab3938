"""Where an array lives."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

from mxcy._core.memory import release_cached
from mxcy.base import MXNetError

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "gpu_memory_info", "num_gpus"]


class _WithDefault(type):
    @property
    def default_ctx(cls) -> "Context":
        """The `current_context`. Setting it holds in this thread, until the innermost `with` block ends."""
        return current_context()

    @default_ctx.setter
    def default_ctx(cls, context: "Context") -> None:
        _entered.set((*_entered.get()[:-1], Context(context)))


class Context(metaclass=_WithDefault):
    """A device. Inside `with context:`, new arrays are made on it. `Context.default_ctx` reads and sets that choice."""

    devtype2str = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type = {name: code for code, name in devtype2str.items()}

    def __init__(self, device_type: "str | Context", device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise ValueError(f"Unknown device type {device_type!r}. Use one of {', '.join(self.devstr2type)}.")
        self.device_typeid: int = self.devstr2type[device_type]
        self.device_id: int = int(device_id)

    @property
    def device_type(self) -> str:
        """The kind of device, such as "cpu"."""
        return self.devtype2str[self.device_typeid]

    @property
    def default_ctx(self) -> "Context":
        """The `current_context`."""
        return current_context()

    def empty_cache(self) -> None:
        """Return the unused blocks of this device's memory pool to the operating system, or to the GPU's driver."""
        if self.device_type == "gpu":
            gpu_back_end().device_of(self).release_cached()
            return
        release_cached()
        for release in pinned_releasers if self.device_type == "cpu_pinned" else ():
            release()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Context)
            and self.device_typeid == other.device_typeid
            and self.device_id == other.device_id
        )

    def __hash__(self) -> int:
        return hash((self.device_typeid, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


def cpu(device_id: int = 0) -> Context:
    """Return a CPU context. All of them share the host's memory and threads."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Return the context of host memory that is meant for copies to a GPU."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Return the context of one GPU."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """Return how many GPUs arrays can be made on. Without CuPy or a GPU, that is 0."""
    try:
        return gpu_back_end().device_count()
    except MXNetError:
        return 0


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """Return the free and the total memory of a GPU, in bytes. What the pool keeps for reuse counts as taken."""
    return gpu_back_end().device_of(gpu(device_id)).memory_info()


def same_memory(first: Context, second: Context) -> bool:
    """Whether a kernel on one context can read the arrays of the other. All CPU contexts share the host."""
    return first == second or "gpu" not in (first.device_type, second.device_type)


def gpu_back_end() -> Any:
    """Return `mxcy.gpu.back_end`, which is loaded on first use, or raise an error that says what to install."""
    return _gpu_loaders[0]()


def set_gpu_loader(load: Callable[[], Any]) -> None:
    """Name the function behind `gpu_back_end`."""
    _gpu_loaders[:] = [load]


def current_context() -> Context:
    """Return the context of the innermost `with` block in this thread, or `cpu(0)`."""
    return _entered.get()[-1]


# The GPU back end, once it is loaded, adds what gives back page-locked memory.
pinned_releasers: list[Callable[[], None]] = []
_gpu_loaders: list[Callable[[], Any]] = []
_entered: ContextVar[tuple[Context, ...]] = ContextVar("contexts", default=(cpu(),))
