"""Turning a formula into a launch of `elementwise.cu`."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy.dense.kernels.adapters import computing_type
from mxcy.dense.kernels.elementwise import contiguous_strides
from mxcy.gpu.arguments import CODES, Pointer, blocks_for, by_value, ceil_div
from mxcy.gpu.device import Device
from mxcy.gpu.source import Function, read, text_of
from mxcy.gpu.tensors import Sparse
from mxcy.ops.elementwise import Formula

_DEFINITIONS = re.findall(r"(?m)^(ANY|REAL|WHOLE) f_(\w+)\(", read("primitives.cuh"))
PRIMITIVES = {name for _, name in _DEFINITIONS}
INTEGER_PRIMITIVES = {name for kind, name in _DEFINITIONS if kind != "REAL"}
_LANES = 4


class Walk(NamedTuple):
    """How an operand is stepped through: its strides along the axes of the whole, and its start, in values."""

    dtype: np.dtype
    strides: Sequence[int]
    start: int = 0


def broadcast(dtype: np.dtype, shape: Sequence[int], ndim: int = 0) -> Walk:
    """Return the walk through a contiguous array that is stretched to `ndim` axes."""
    strides = [0 if length == 1 else stride for length, stride in zip(shape, contiguous_strides(shape))]
    return Walk(dtype, [0] * (ndim - len(shape)) + strides)


def terms(formulas: Sequence[Formula]) -> Iterator[Any]:
    """Yield the names, operands and constants in formulas."""
    for formula in formulas:
        yield from terms(formula) if isinstance(formula, tuple) else (formula,)


def working_type(steps: Sequence[Formula], dtypes: Sequence[np.dtype], whole_scalars: bool = True) -> np.dtype:
    """Integers stay exact unless the formula needs fractions."""
    if floats := [dtype for dtype in dtypes if dtype.kind == "f"]:
        return computing_type(max(floats))
    exact = (term in INTEGER_PRIMITIVES if isinstance(term, str) else float(term).is_integer() for term in terms(steps))
    return np.dtype(np.int64 if whole_scalars and all(exact) else np.float64)


def _expression(formula: Formula, operands: Sequence[str]) -> str:
    if isinstance(formula, int):
        return operands[formula]
    if isinstance(formula, float):
        bits = np.float64(formula).view(np.int64)
        return f"(T){float(formula)!r}" if math.isfinite(formula) else f"(T)__longlong_as_double({bits}LL)"
    arguments = [_expression(part, operands) for part in formula[1:]] + ["divided_by_zero"] * (formula[0] == "divide")
    return f"f_{formula[0]}({', '.join(arguments)})"


def _evaluating(steps: Sequence[Formula], results: Sequence[int], operand_count: int) -> str:
    """Return the function `evaluate`, which gives the steps at `results`. Each step's value is the next operand."""
    operands = [f"x[{at}]" for at in range(operand_count)]
    lines = ["__device__ inline void evaluate(const T* x, T* y, bool& divided_by_zero) {"]
    for at, formula in enumerate(steps):
        lines.append(f"    const T step{at} = {_expression(formula, operands)};")
        operands.append(f"step{at}")
    lines += [f"    y[{at}] = step{step};" for at, step in enumerate(results)]
    return "\n".join([*lines, "}\n"])


def function_of(steps: Sequence[Formula], results: Sequence[int], **parameters: Any) -> Function:
    """Return the elementwise kernel whose outputs are the steps at `results`."""
    text = text_of("elementwise.cu", (*sorted(parameters.items()), ("OUTPUTS", len(results))))
    return Function(
        f"{text}\n{_evaluating(steps, results, parameters['INPUTS'] + parameters['SCALARS'])}", "elementwise"
    )


def merged_axes(shape: Sequence[int], walks: Sequence[Walk]) -> list[list[int]]:
    """Return each axis as its length and then its strides, with those joined that all operands pass through as one."""
    axes: list[list[int]] = []
    for length, *strides in zip(shape, *(walk.strides for walk in walks), strict=True):
        if length == 1:
            continue
        if axes and axes[-1][1:] == [stride * length for stride in strides]:
            length *= axes.pop()[0]
        axes.append([length, *strides])
    return axes or [[1] * (1 + len(walks))]


def describe_division(value: float, position: int, limit: int) -> str:
    return "an integer was divided by zero."


class Map:
    """Formulas over operands that are walked through in `shape`. The last of `walks` are the outputs."""

    def __init__(
        self,
        steps: Sequence[Formula],
        shape: Sequence[int],
        walks: Sequence[Walk],
        *,
        results: Sequence[int] = (0,),
        scalar_count: int = 0,
        whole_scalars: bool = True,
    ) -> None:
        axes = merged_axes(shape, walks)
        rank = ceil_div(len(axes), 4) * 4
        lengths, *strides = zip(*[[1] + [0] * len(walks)] * (rank - len(axes)), *axes)
        self._lines, self._last = math.prod(lengths[:-1]), lengths[-1]
        operands = (word for walk, each in zip(walks, strides) for word in (CODES[walk.dtype], *each))
        self._layout = by_value([self._lines, *lengths, *operands])
        self._starts = [walk.start for walk in walks]
        inputs = walks[: len(walks) - len(results)]
        dtype = working_type(steps, [walk.dtype for walk in inputs or walks], whole_scalars)
        self._describe = describe_division if dtype.kind == "i" else None
        self._function = function_of(steps, results, T=dtype.name, RANK=rank, INPUTS=len(inputs), SCALARS=scalar_count)

    def __call__(
        self, device: Device, *operands: Pointer, scalars: Sequence[float] = (), entries: Sparse | None = None
    ) -> None:
        """With `entries`, the one axis is that of a single entry or row, and there are as many as that array stores."""
        fields = [*device.fault(self._describe), entries and entries.count]
        fields += [operand + start if start else operand for operand, start in zip(operands, self._starts, strict=True)]
        for value in scalars:
            fields += [float(value), int(value) if -(2**63) <= value < 2**63 else 0]
        runs = ceil_div(self._last * (entries.bound if entries else 1), _LANES)
        device.launch(self._function, blocks_for(self._lines * runs), self._layout, [*fields, 0, 0])
