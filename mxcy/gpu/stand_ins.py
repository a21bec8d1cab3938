"""What runs an operator that has no kernel of its own for a GPU: its NumPy kernel on CuPy's arrays, or the host."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy._core.array import shares_memory
from mxcy._core.dispatch import invoke_all, invoke_seeded
from mxcy._core.kernel import PythonKernel
from mxcy.base import MXNetError, warn_of_host
from mxcy.context import cpu
from mxcy.gpu import runtime
from mxcy.gpu.device import device_of
from mxcy.gpu.tensors import tensor_of
from mxcy.gpu.transfer import copy_from_host, defer, to_host
from mxcy.ops.operator import Operator

# How NumPy says that CuPy has no function of some name. Any other error is a fault, and is raised.
_LACKS_FUNCTION = re.compile("no implementation found for|returned NotImplemented from __array_ufunc__")


def _on_host(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
    warn_of_host(op.name)
    here = op.replace(ctx=cpu()) if "ctx" in op.fields else op
    try:
        with cpu():
            copies = tuple(to_host(array) for array in inputs)
            results = invoke_seeded(here, copies, seed) if op.random else invoke_all(here, copies)
        for at in op.mutated:
            copy_from_host(inputs[at], copies[at])
        for output, result in zip(outputs, results, strict=True):
            copy_from_host(output, result)
    except MXNetError as error:
        fresh = tuple(output for output in outputs if not any(shares_memory(output, array) for array in inputs))
        defer(op.name, error, outputs + inputs, fresh)


ON_HOST = PythonKernel(_on_host)


def with_cupy(compute: Callable[..., Any]) -> PythonKernel:
    """Return a kernel that runs `compute(op, *inputs)` on CuPy's arrays, as `with_numpy` does on NumPy's.

    NumPy's functions hand such arrays over to CuPy's. Where CuPy lacks one, the host computes from then on.
    A random operator's `rng` stays NumPy's, which suits the few numbers that an image's transform draws.
    """
    is_supported = True

    def run(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
        nonlocal is_supported
        if is_supported:
            try:
                seeded = functools.partial(compute, rng=np.random.default_rng(seed)) if op.random else compute
                _fill(seeded, op, inputs, outputs)
                return
            except MXNetError as error:
                defer(op.name, error, outputs, outputs)
                return
            except np.linalg.LinAlgError:
                pass  # The host finds the words for what is wrong with these values.
            except TypeError as error:
                if not _LACKS_FUNCTION.search(str(error)):
                    raise
                is_supported = False
        _on_host(op, inputs, outputs, seed)

    return PythonKernel(run)


def _fill(compute: Callable[..., Any], op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
    with device_of(outputs[0]._spec.ctx) as device, np.errstate(all="ignore"), runtime.checked_linear_algebra():
        results = compute(op, *(device.array(tensor_of(device, array), array._spec.shape) for array in inputs))
        for array, result in zip(outputs, results if len(outputs) > 1 else (results,), strict=True):
            target = tensor_of(device, array, True)
            if runtime.is_array(result):
                device.array(target, array._spec.shape)[...] = result
            else:
                device.upload(target, np.broadcast_to(result, array._spec.shape))
