"""oneDNN's C API, version 3, through ctypes. Primitives are described here, once, and `run.pyx` executes them."""

import contextlib
import ctypes
import functools
import math
import os
import weakref
from collections.abc import Iterator, Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from mxcy.base import MXNetError

# The numbers of oneDNN's enumerations.
SOURCE, RESULT, WEIGHTS, BIAS, SCRATCHPAD = 1, 17, 33, 41, 80
SOURCE_GRADIENT, RESULT_GRADIENT, WEIGHTS_GRADIENT = 129, 145, 161
TRAINING, INFERENCE = 64, 96
_FLOAT32, _CPU, _ANY_FORMAT, _USER_SCRATCHPAD, _STRICT_MATH, _UNIMPLEMENTED = 3, 1, 1, 1, 0, 3
_QUERY_IMPLEMENTATION, _QUERY_ARGUMENT = 8, 255


class Library:
    """The loaded library, with its CPU engine."""

    def __init__(self, path: str) -> None:
        self.path, self.functions = path, ctypes.CDLL(path)
        self.functions.dnnl_version.restype = ctypes.POINTER(c_int * 3)
        self.functions.dnnl_primitive_desc_query_md.restype = c_void_p
        self.functions.dnnl_memory_desc_get_size.restype = c_size_t
        self.version = tuple(self.functions.dnnl_version().contents)
        if self.version[0] != 3:
            raise MXNetError(f"{path} is oneDNN {self.version[0]}, and mxcy needs version 3.")
        if not hasattr(self.functions, "omp_set_num_threads"):
            raise MXNetError(f"{path} is not built on OpenMP, so mxcy cannot keep it to one thread.")
        with self.one_thread():
            self.engine = self.create("engine", _CPU, c_size_t(0))
        self.attributes = self.create("primitive_attr")
        # With scratch memory of the caller's, one primitive can run on many threads at once.
        self.functions.dnnl_primitive_attr_set_scratchpad_mode(self.attributes, _USER_SCRATCHPAD)
        self.functions.dnnl_primitive_attr_set_fpmath_mode(self.attributes, _STRICT_MATH)

    def address(self, name: str) -> int:
        return ctypes.cast(getattr(self.functions, name), c_void_p).value or 0

    @contextlib.contextmanager
    def one_thread(self) -> Iterator[None]:
        """A primitive is planned for as many threads as OpenMP would give the thread that makes it."""
        usual = self.functions.omp_get_max_threads()
        self.functions.omp_set_num_threads(1)
        try:
            yield
        finally:
            self.functions.omp_set_num_threads(usual)

    def create(self, kind: str, *arguments: Any, function: str = "") -> c_void_p:
        """Return a new object of a `kind`, which lives as long as the handle, or NULL if oneDNN has none for this."""
        function, handle = f"dnnl_{function or kind + '_create'}", c_void_p()
        status = getattr(self.functions, function)(byref(handle), *arguments)
        if status not in (0, _UNIMPLEMENTED):
            raise MXNetError(f"oneDNN's {function} failed with the status {status}.")
        if handle:
            destroy = weakref.finalize(handle, getattr(self.functions, f"dnnl_{kind}_destroy"), c_void_p(handle.value))
            destroy.atexit = False  # Work may still be queued then.
        return handle

    def memory(self, shape: Sequence[int], order: Sequence[int] | None = None) -> c_void_p:
        """Describe float32 values of `shape` whose axes lie in memory in `order`, or else as a primitive prefers."""
        if order is not None:
            return self.strided(
                shape, [math.prod(shape[a] for a in order[order.index(x) + 1 :]) for x in sorted(order)]
            )
        arguments = len(shape), lengths(shape), _FLOAT32, _ANY_FORMAT
        return self.create("memory_desc", *arguments, function="memory_desc_create_with_tag")

    def strided(self, shape: Sequence[int], strides: Sequence[int]) -> c_void_p:
        arguments = len(shape), lengths(shape), _FLOAT32, lengths(strides)
        return self.create("memory_desc", *arguments, function="memory_desc_create_with_strides")

    def layout(self, shape: tuple[int, ...], memory: c_void_p) -> object:
        """Return a token that only equal descriptions of `shape` share."""
        known = _layouts(shape)
        for other, token in known:
            if self.functions.dnnl_memory_desc_equal(memory, other):
                return token
        known.append((self.create("memory_desc", memory, function="memory_desc_clone"), token := object()))
        return token


@functools.lru_cache(maxsize=1024)
def _layouts(shape: tuple[int, ...]) -> list[tuple[c_void_p, object]]:
    return []


def lengths(values: Sequence[int]) -> Any:
    return (c_int64 * 12)(*values)


class Primitive:
    """A computation that oneDNN has generated code for. It is false if oneDNN has only its slow reference loops."""

    def __init__(self, library: Library, kind: str, *arguments: Any) -> None:
        self.library, self.implementation = library, ""
        arguments = (*(() if kind == "reorder" else (library.engine,)), *arguments, library.attributes)
        with library.one_thread():
            self.plan = library.create("primitive_desc", *arguments, function=f"{kind}_primitive_desc_create")
        if self.plan:
            name = c_char_p()
            library.functions.dnnl_primitive_desc_query(self.plan, _QUERY_IMPLEMENTATION, 0, byref(name))
            self.implementation = (name.value or b"").decode()

    def __bool__(self) -> bool:
        return self.implementation.startswith(("jit", "brg", "lrn_jit", "bnorm_jit"))

    @functools.cached_property
    def handle(self) -> c_void_p:
        with self.library.one_thread():
            return self.library.create("primitive", self.plan)

    def memory(self, argument: int) -> c_void_p:
        """Return the description of an argument, which lives as long as this primitive."""
        return c_void_p(self.library.functions.dnnl_primitive_desc_query_md(self.plan, _QUERY_ARGUMENT, argument))

    def bytes(self, argument: int) -> int:
        return int(self.library.functions.dnnl_memory_desc_get_size(self.memory(argument)))


def reorder(library: Library, source: c_void_p, result: c_void_p) -> Primitive:
    return Primitive(library, "reorder", source, library.engine, result, library.engine)


@functools.cache
def load() -> Library | None:
    """Return the library that `MXCY_ONEDNN` names, or else the extra's. It is None with neither, or if that is 0."""
    from importlib import metadata

    setting = os.environ.get("MXCY_ONEDNN", "")
    if "0" in (setting, os.environ.get("MXNET_MKLDNN_ENABLED")):
        return None
    if setting in ("", "1"):
        try:
            files = metadata.files("onednn-cpu-gomp") or []
        except metadata.PackageNotFoundError:
            return None
        setting = str(next(file for file in files if file.name == "libdnnl.so.3").locate())
    try:
        return Library(setting)
    except (OSError, AttributeError) as error:
        raise MXNetError(f"oneDNN cannot be loaded ({error}). Set MXCY_ONEDNN=0 to do without it.") from None
