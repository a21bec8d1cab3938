"""CUDA sources as libraries for the host. They are kept between runs."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from mxcy.gpu.source import read

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mxcy" / "emulation"
_HANDLERS = {"type_mismatch_v1": "type_mismatch", "out_of_bounds": "out_of_bounds", "divrem_overflow": "division"}
_KERNEL_FLAGS = (
    *("-nostdlib", "-nostdinc", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables", "-fwrapv"),
    *("-fsanitize=alignment,null,bounds,integer-divide-by-zero", "-ffp-contract=off", "-Wl,-Bsymbolic"),
    *(f"-Wl,--wrap=__ubsan_handle_{name}" for name in _HANDLERS),
)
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


class CompileException(Exception):
    pass


@functools.cache
def scheduler():
    flags = ("-O2", "-fcf-protection=none", "-Wl,--no-as-needed", "-lm")
    flags += tuple(f"-Demulated_{ours}=__wrap___ubsan_handle_{name}" for name, ours in _HANDLERS.items())
    library = _library((HERE / "fibers.cpp").read_text(), flags, ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    return library


@functools.cache
def kernels_in(source, options=(), expressions=()):
    """Return for each kernel's name its entry point, and the C type and size of each of its parameters."""
    names = [*re.findall(r'(?m)^\s*(?:KERNEL|extern "C" __global__ void)\s+(\w+)\(', source), *expressions]
    exports = [f"EXPORT_KERNEL({number}, {name})" for number, name in enumerate(names)]
    text = "\n".join([(HERE / "cuda.h").read_text(), source.replace(read("intrinsics.cuh"), ""), *exports])
    scheduler()
    library = _library(text, (*_KERNEL_FLAGS, *(option for option in options if option.startswith("-D"))))

    def parameters(number):
        found = []
        library[f"describe_{number}"](_NOTE(lambda name, size: found.append((name.decode(), size))))
        return [(name.partition("A = ")[2][:-1].replace("const ", ""), size) for name, size in found]

    return {name: (library[f"call_{number}"], parameters(number)) for number, name in enumerate(names)}
