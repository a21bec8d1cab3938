"""CUDA sources as libraries for the host. They are kept between runs."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from mxcy.gpu.source import read

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mxcy" / "emulation"
_HANDLERS = {"type_mismatch_v1": "type_mismatch", "out_of_bounds": "out_of_bounds", "divrem_overflow": "division"}
_KERNEL_FLAGS = (
    *("-nostdlib", "-nostdinc", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables", "-fwrapv"),
    *("-fsanitize=alignment,null,bounds,integer-divide-by-zero", "-ffp-contract=off", "-Wl,-Bsymbolic"),
    *(f"-Wl,--wrap=__ubsan_handle_{name}" for name in _HANDLERS),
    # Or else the variants of a source would share one copy of a template's shared memory.
    "-fno-gnu-unique",
)
_PARAMETERS = "(const T* x, T* y, bool& divided_by_zero)"
_EVALUATE = f"__device__ inline void evaluate{_PARAMETERS}"
_NOTE = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_long)


def _library(text, flags, mode=ctypes.DEFAULT_MODE):
    path = CACHE / f"{hashlib.sha256(repr((text, flags)).encode()).hexdigest()[:32]}.so"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            command = ["g++", "-std=c++17", "-shared", "-fPIC", "-pipe", "-xc++", "-", "-o", f"{folder}/made", *flags]
            done = subprocess.run(command, input=text, text=True, capture_output=True)
            if done.returncode:
                raise CompileException(done.stderr)
            os.replace(f"{folder}/made", path)
    return ctypes.CDLL(str(path), mode)


class _Entry(NamedTuple):
    library: ctypes.CDLL
    name: str

    def __call__(self):
        return getattr(self.library, self.name)


class CompileException(Exception):
    pass


@functools.cache
def scheduler():
    flags = ("-O2", "-fcf-protection=none", "-Wl,--no-as-needed", "-lm")
    flags += tuple(f"-Demulated_{ours}=__wrap___ubsan_handle_{name}" for name, ours in _HANDLERS.items())
    library = _library((HERE / "fibers.cpp").read_text(), flags, ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    return library


def kernels_in(source, options=(), expressions=()):
    """Return for each kernel's name a function that gives its entry point, and the type and size of each parameter."""
    general, found, formula = source.partition(_EVALUATE + " {")
    if not found:
        return _kernels_in(source, options, expressions)
    # Hundreds of formulas share a few kernels, and a formula alone compiles several times as fast.
    pointer = 'extern "C" { void (*evaluate)(const T*, T*, bool&); }'
    kernels = _kernels_in(general.replace(_EVALUATE + ";", pointer), options, ())
    dtype = re.search(r"typedef (\w+) T;", general)[1]
    types = ["Index"] if dtype == "Index" else ["float", "double"]
    copies = (f'namespace of_{T} {{ typedef {T} T; extern "C" void in_{T}{_PARAMETERS} {{{formula}}}' for T in types)
    start = (HERE / "cuda.h").read_text(), "typedef long long Index; typedef unsigned long long Word;"
    evaluate = _library("\n".join([*start, read("primitives.cuh"), *copies]), _KERNEL_FLAGS)[f"in_{dtype}"]

    def prepared(entry):
        ctypes.c_void_p.in_dll(entry.library, "evaluate").value = ctypes.cast(evaluate, ctypes.c_void_p).value
        return entry()

    return {name: (functools.partial(prepared, entry), parameters) for name, (entry, parameters) in kernels.items()}


@functools.cache
def _kernels_in(source, options, expressions):
    names = [
        *re.findall(r'(?m)^\s*(?:KERNEL|KERNEL_FOR\(\w+\)|extern "C" __global__ void)\s+(\w+)\(', source),
        *expressions,
    ]
    exports = [f"EXPORT_KERNEL({number}, {name})" for number, name in enumerate(names)]
    text = "\n".join([(HERE / "cuda.h").read_text(), source.replace(read("intrinsics.cuh"), ""), *exports])
    scheduler()
    library = _library(text, (*_KERNEL_FLAGS, *(option for option in options if option.startswith("-D"))))

    def parameters(number):
        found = []
        library[f"describe_{number}"](_NOTE(lambda name, size: found.append((name.decode(), size))))
        return [(name.partition("A = ")[2][:-1].replace("const ", ""), size) for name, size in found]

    return {name: (_Entry(library, f"call_{number}"), parameters(number)) for number, name in enumerate(names)}
