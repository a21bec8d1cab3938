"""Ways to get a kernel without writing a typed loop."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from mxcy._core.array import Spec, borrow
from mxcy._core.kernel import Expansion, PythonKernel, kernel
from mxcy.ops.elementwise import as_type as as_type
from mxcy.ops.operator import Operator, Value

_Function = TypeVar("_Function", bound=Callable[..., Any])


class NumpyKernel(PythonKernel):
    """What `with_numpy` makes. On a GPU, the same `compute` gets CuPy's arrays."""

    compute: Callable[..., Any]


def with_numpy(function: Callable[..., Any]) -> PythonKernel:
    """Return a kernel that runs `function(op, *inputs)` on NumPy views. A random operator also gets `rng=`.

    It returns the outputs, which are broadcast and cast to their specs. This is for operators that no training step
    waits for: the calling thread stops until the inputs are ready.
    """

    def run(op: Operator, inputs: tuple[Any, ...], outputs: tuple[Any, ...], seed: int) -> None:
        def compute(*views: Any) -> None:
            with np.errstate(all="ignore"):
                extra = {"rng": np.random.default_rng(seed)} if op.random else {}
                results = function(op, *views[: len(inputs)], **extra)
                for target, result in zip(
                    views[len(inputs) :], results if len(outputs) > 1 else (results,), strict=True
                ):
                    target[...] = result

        borrow(compute, inputs, outputs=outputs, deferring_as=op.name)

    made = NumpyKernel(run)
    made.compute = function
    return made


def numpy_kernel(operator_class: type[Operator], *stypes: Any) -> Callable[[_Function], _Function]:
    """Register a function as an operator's kernel, as `with_numpy` describes."""

    def register(function: _Function) -> _Function:
        kernel(operator_class, *stypes)(lambda op, inputs, outputs: with_numpy(function))
        return function

    return register


def computing_type(dtype: np.dtype) -> np.dtype:
    """Return the one of float32, float64 and int64 in which typed loops work on `dtype`."""
    return np.dtype(np.int64 if dtype.kind != "f" else np.float32 if dtype == np.float16 else dtype)


def widened(outputs: tuple[Spec, ...], wide: Any = None, keep: tuple[int, ...] = ()) -> Expansion:
    """Return a kernel that converts the inputs to `wide`, runs the operator, and converts the results back.

    `wide` is by default the `computing_type` of the first output. Inputs at the positions `keep`, such as ids, stay.
    """
    dtype = computing_type(outputs[0].dtype) if wide is None else wide

    def expand(op: Operator, *inputs: Value) -> Value:
        results = op.all_outputs(*(value if at in keep else as_type(value, dtype) for at, value in enumerate(inputs)))
        return [as_type(result, spec.dtype) for result, spec in zip(results, outputs)]

    return Expansion(expand)


def in_floats(outputs: tuple[Spec, ...], keep: tuple[int, ...] = ()) -> Expansion | None:
    """Return the `widened` kernel for an operator whose loops are float32 and float64, or None for those two."""
    dtype = outputs[0].dtype
    if dtype in (np.float32, np.float64):
        return None
    return widened(outputs, np.float32 if dtype == np.float16 else np.float64, keep)
