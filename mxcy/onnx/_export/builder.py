"""What the operators' writers are written with, and their table.

A writer takes the builder, the operator and its inputs, and returns its outputs' names. The inputs have the shapes of
one example run, so a writer asks `Builder.length` for any length that may be different in another.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.graph.node import Entry, in_order
from mxcy.graph.recipe import Recipe

_Function = TypeVar("_Function", bound=Callable[..., Any])
WRITERS: dict[str, Callable[..., Any]] = {}


def writes(*names: str) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        WRITERS.update(dict.fromkeys(names, function))
        return function

    return add


def write_all(functions: Mapping[str, Any]) -> None:
    WRITERS.update(functions)


def code_of(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Tensor(NamedTuple):
    name: str
    entry: Entry

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entry.shape

    @property
    def ndim(self) -> int:
        return self.entry.ndim

    @property
    def dtype(self) -> np.dtype:
        return self.entry.dtype

    def like(self, value: Any) -> np.ndarray:
        """Return a constant of the same data type."""
        return np.asarray(value, self.dtype)


class Builder:
    """Collects nodes and constants. `result` is the spec of the first output of the node that is being written."""

    result: Spec

    def __init__(self, opset: int, is_dynamic: bool, weights: Mapping[Entry, Any], taken: set[str]) -> None:
        self.opset, self.is_dynamic, self.label = opset, is_dynamic, ""
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, Any] = {entry.node.name: array for entry, array in weights.items()}
        self._weights, self._taken, self._numbers = weights, taken, itertools.count()

    def fresh(self, wish: str = "") -> str:
        """Return a name that nothing has yet."""
        while not wish or wish in self._taken:
            wish = f"{self.label}/{next(self._numbers)}"
        self._taken.add(wish)
        return wish

    def name_of(self, value: Any) -> str:
        """Return the name of an operand. Python's numbers become int64 or float32 constants, and None is absent."""
        if value is None or isinstance(value, str | Tensor):
            return value.name if isinstance(value, Tensor) else value or ""
        name = self.fresh()
        is_real = any(isinstance(each, float) for each in np.ravel(value)[:1])
        self.constants[name] = value if isinstance(value, np.ndarray) else np.array(value, "f4" if is_real else "i8")
        return name

    def __call__(self, op: str, /, *operands: Any, outputs: int = 0, **settings: Any) -> Any:
        """Add a node, and return its output, or the list of a given number of `outputs`.

        A setting becomes an attribute or a constant input, whichever the opset has under its name.
        """
        # The first Max and Min do not broadcast.
        if not onnx.defs.has(op, self.opset) or (op in ("Max", "Min") and self.opset < 8):
            raise MXNetError(f"it needs ONNX's {op}, which opset {self.opset} lacks")
        schema, inputs, attributes = onnx.defs.get_schema(op, self.opset), dict(enumerate(operands)), {}
        roles = [each.name for each in schema.inputs]
        for key, value in settings.items():
            if value is None:
                continue
            if key in schema.attributes:
                attributes[key] = _as_attribute(value, schema.attributes[key].type)
            elif key in roles:
                inputs[roles.index(key)] = value
            else:
                raise MXNetError(f"it needs {key} of ONNX's {op}, which opset {self.opset} lacks")
        names = [self.name_of(inputs.get(at)) for at in range(max(inputs, default=-1) + 1)]
        results = [self.fresh() for _ in range(outputs or 1)]
        self.nodes.append(onnx.helper.make_node(op, names, results, results[0], **attributes))
        return results if outputs else results[0]

    def known(self, tensor: Tensor) -> np.ndarray:
        """Return the values of a tensor that follows from the weights."""
        variables = [node.outputs[0] for node in in_order([tensor.entry]) if node.op is None]
        if inputs := [each.node.name for each in variables if each not in self._weights]:
            raise MXNetError(f"its weights must be among the parameters, and depend on the input {inputs[0]!r}")
        return Recipe(variables, [tensor.entry]).run([self._weights[each] for each in variables])[0].asnumpy()

    def length(self, tensor: Tensor, axis: int) -> Any:
        """Return the length of an axis, as a tensor of one int64."""
        if not self.is_dynamic or tensor.entry in self._weights:
            return np.array([tensor.shape[axis]], np.int64)
        return self("Gather", self("Shape", tensor), [axis % tensor.ndim])

    def joined(self, lengths: Sequence[Any]) -> Any:
        """Return a shape, given numbers and tensors of one int64."""
        parts = [np.array([each], np.int64) if isinstance(each, int) else each for each in lengths]
        if all(isinstance(part, np.ndarray) for part in parts):
            return np.concatenate([np.empty(0, np.int64), *parts])
        return self("Concat", *parts, axis=0)

    def cast(self, value: Any, dtype: Any) -> Any:
        return value if isinstance(value, Tensor) and value.dtype == dtype else self("Cast", value, to=code_of(dtype))

    def full(self, shape: Any, value: Any, dtype: Any) -> str:
        return self("ConstantOfShape", shape, value=np.array([value], dtype))

    def cut(self, value: Any, axis: int, begin: int, end: int | None) -> str:
        return self("Slice", value, starts=[begin], ends=[np.iinfo(np.int64).max if end is None else end], axes=[axis])

    def split(self, value: Any, axis: int, count: int) -> list[str]:
        return self("Split", value, axis=axis, outputs=count, num_outputs=count if self.opset >= 18 else None)

    def never_bare(self, value: Any, ndim: int) -> Any:
        """Where ONNX's result has no axes, ours has one."""
        return value if ndim else self("Reshape", value, [1])


def _as_attribute(value: Any, kind: Any) -> Any:
    if kind == onnx.defs.OpSchema.AttrType.TENSOR:
        return onnx.numpy_helper.from_array(value)
    if kind == onnx.defs.OpSchema.AttrType.FLOAT:
        return float(value)
    return int(np.asarray(value).item()) if kind == onnx.defs.OpSchema.AttrType.INT else value
