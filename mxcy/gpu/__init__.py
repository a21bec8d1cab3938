"""The GPU back end. Only its loader is imported with mxcy: CuPy and the kernels come with the first GPU context."""

import functools
import importlib
from types import ModuleType

from mxcy.base import MXNetError
from mxcy.context import set_gpu_loader

ADVICE = 'Run pip install ".[gpu]" in a clone of mxcy, or ".[gpu-cuda12]" for CUDA 12, or use mx.cpu().'


@functools.cache
def _load() -> ModuleType:
    try:
        importlib.import_module("mxcy.gpu.runtime")
    except ImportError as error:
        raise MXNetError(f"A GPU context needs CuPy, which cannot be imported ({error}). {ADVICE}") from error
    return importlib.import_module("mxcy.gpu.back_end")


set_gpu_loader(_load)
