"""CUDA kernels of your own, compiled while the program runs."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxcy.base import DENSE, MXNetError
from mxcy.context import Context, current_context, gpu, gpu_back_end
from mxcy.dense import NDArray
from mxcy.ops.binary import is_number

__all__ = ["CudaKernel", "CudaModule"]

_TYPES = {f"{name}_t": name for name in ("int8", "uint8", "int32", "int64")}
_TYPES |= {"char": "int8", "int": "int32", "__half": "float16", "float": "float32", "double": "float64"}
_PARAMETER = re.compile(r"(const\s+)?(\w+)\s*(\*)?\s*(\w+)?")


def _words(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


class CudaModule:
    """CUDA `source`, compiled by NVRTC with `options`.

    A kernel is either declared `extern "C"`, or named in `exports`, as a template's instance like "scale<float>" is.
    """

    def __init__(self, source: str, options: str | Iterable[str] = (), exports: str | Iterable[str] = ()) -> None:
        options = _words(options)
        has_standard = any(option.lstrip("-").startswith("std") for option in options)
        self._arguments = source, options if has_standard else (*options, "--std=c++17"), _words(exports)
        self._modules: dict[Context, Any] = {}
        self._first = current_context() if current_context().device_type == "gpu" else gpu()
        self._compiled_for(self._first)

    def _compiled_for(self, ctx: Context) -> Any:
        if ctx not in self._modules:
            with gpu_back_end().device_of(ctx) as device:
                self._modules[ctx] = device.stream.compile(*self._arguments)
        return self._modules[ctx]

    def _function(self, name: str, ctx: Context) -> Any:
        module = self._compiled_for(ctx)
        with gpu_back_end().device_of(ctx):
            try:
                return module.get_function(name)
            except (RuntimeError, ValueError) as error:
                raise MXNetError(
                    f'There is no kernel {name!r}. Declare it extern "C", or name it in exports.'
                ) from error

    def get_kernel(self, name: str, signature: str) -> "CudaKernel":
        """Return the kernel `name`, whose parameters are as in `signature`, such as "const float *x, float *y, int n".

        A pointer takes an NDArray, which counts as written unless it is `const`. The names may be left out.
        """
        found = [(text, _PARAMETER.fullmatch(text.strip())) for text in signature.split(",") if signature.strip()]
        parameters = []
        for text, match in found:
            if match is None:
                raise ValueError(f"The parameter {text.strip()!r} is not of the form '[const] type [*] [name]'.")
            if match[2] not in _TYPES:
                raise TypeError(f"The parameter {text.strip()!r} has none of the types {', '.join(_TYPES)}.")
            parameters.append(match)
        self._function(name, self._first)
        kernel = CudaKernel(
            self, name, [bool(each[3]) for each in parameters], [_TYPES[each[2]] for each in parameters]
        )
        kernel._is_written = [not each[1] for each in parameters]
        return kernel


class CudaKernel:
    """A kernel of the module `handle`. `CudaModule.get_kernel` makes these."""

    def __init__(self, handle: CudaModule, name: str, is_ndarray: Sequence[bool], dtypes: Sequence[Any]) -> None:
        self._module, self._name = handle, name
        self._is_ndarray, self._is_written = list(is_ndarray), list(is_ndarray)
        self._dtypes = [np.dtype(dtype) for dtype in dtypes]
        self._functions: dict[Context, Any] = {}

    def launch(
        self,
        args: Sequence[Any],
        ctx: Context,
        grid_dims: Sequence[int],
        block_dims: Sequence[int],
        shared_mem: int = 0,
    ) -> None:
        """Queue the kernel on `ctx`, in order with all operators there. The grid and the block have three sizes each.

        `shared_mem` is the number of bytes of dynamic shared memory. Autograd does not record a launch.
        """
        if ctx.device_type != "gpu":
            raise MXNetError(f"{self._name}: a CUDA kernel runs on a GPU context, not on {ctx}.")
        grid, block = tuple(map(int, grid_dims)), tuple(map(int, block_dims))
        if len(grid) != 3 or len(block) != 3 or min(grid + block) < 1:
            raise MXNetError(f"{self._name}: the grid and the block have three positive sizes, not {grid} and {block}.")
        if len(args) != len(self._dtypes):
            raise MXNetError(f"{self._name}: takes {len(self._dtypes)} arguments, and got {len(args)}.")
        for at, (argument, is_array, dtype) in enumerate(zip(args, self._is_ndarray, self._dtypes)):
            if not is_array and not is_number(argument):
                raise MXNetError(f"{self._name}: argument {at} must be a number, not {type(argument).__name__}.")
            fits = isinstance(argument, NDArray) and (argument.dtype, argument.stype, argument.ctx) == (
                dtype,
                DENSE,
                ctx,
            )
            if is_array and not fits:
                raise MXNetError(f"{self._name}: argument {at} must be a dense NDArray of {dtype} on {ctx}.")
        if ctx not in self._functions:
            self._functions[ctx] = self._module._function(self._name, ctx)
        back_end = gpu_back_end()
        with back_end.device_of(ctx) as device:
            values = tuple(
                np.int64(back_end.tensor_of(device, argument, is_written).address) if is_array else dtype.type(argument)
                for argument, is_array, is_written, dtype in zip(args, self._is_ndarray, self._is_written, self._dtypes)
            )
            device.stream.launch(self._functions[ctx], grid, block, values, shared_mem)
            device.finish()
