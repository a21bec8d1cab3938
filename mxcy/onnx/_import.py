"""From an ONNX model to a symbol and its arrays."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from mxcy import symbol
from mxcy._core.array import from_numpy
from mxcy._files import StrPath
from mxcy.base import DTYPES, MXNetError
from mxcy.context import cpu
from mxcy.gluon import SymbolBlock
from mxcy.gluon.parameter import Contexts
from mxcy.graph.naming import attrs_of
from mxcy.graph.node import Entry, Node
from mxcy.graph.onnx.operator import Imported
from mxcy.graph.onnx.program import Program, Step, to_text
from mxcy.ndarray import NDArray
from mxcy.onnx._files import TensorReader, read_model
from mxcy.onnx._flatten import FlatGraph
from mxcy.onnx._native import NATIVE
from mxcy.ops.operator import Operator
from mxcy.symbol import Symbol

# Up to this size, a tensor that is no weight is written into the nodes that use it.
_MOST_LITERAL_VALUES = 64
# Shape arithmetic is repeated in each node that uses it.
_MOST_PROGRAM_BYTES = 1 << 25


def import_model(model_file: StrPath) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
    """Return an ONNX model's symbol, its weights, and the arrays that are not for training.

    The symbol takes inputs of any shapes that the model can compute with. An operator or a data type that is not
    supported raises `MXNetError`, which names it.
    """
    return _Assembler(model_file).checkpoint()


def import_to_gluon(model_file: StrPath, ctx: Contexts = None) -> SymbolBlock:
    """Return an ONNX model as a block on `ctx`, which takes the model's inputs in their order, and can be trained."""
    assembler = _Assembler(model_file)
    graph, weights, states = assembler.checkpoint()
    if not assembler.inputs:
        raise MXNetError("The model has no inputs, which a block needs. Use import_model.")
    block = SymbolBlock(graph, assembler.inputs)
    block.params.load_dict(weights | states, ctx)
    return block


def get_model_metadata(model_file: StrPath) -> dict[str, list[tuple[str, tuple[int, ...]]]]:
    """Return the (name, shape) pairs of "input_tensor_data" and "output_tensor_data". A length that may vary is 0."""
    graph = read_model(model_file).graph
    weights = {each.name for each in graph.initializer}

    def described(values: Iterable[Any]) -> list[tuple[str, tuple[int, ...]]]:
        return [(x.name, tuple(max(0, axis.dim_value) for axis in x.type.tensor_type.shape.dim)) for x in values]

    inputs = (each for each in graph.input if each.name not in weights)
    return {"input_tensor_data": described(inputs), "output_tensor_data": described(graph.output)}


class _Assembler:
    """Makes a node for each step that computes with data.

    The other steps follow from constants and shapes. They are `static`, and go into the nodes that use their results.
    """

    def __init__(self, path: StrPath) -> None:
        self._graph = graph = FlatGraph(read_model(path), TensorReader(path))
        self.inputs = [symbol.var(name, dtype=graph.types[name]) for name in graph.inputs]
        self._entries: dict[Hashable, Entry] = {each.name: each._heads[0] for each in self.inputs}
        self._static: dict[Hashable, tuple[int, Step]] = {}
        self._arrays: dict[str, np.ndarray] = {}
        self._fixed: set[Hashable] = set()
        self._taken_names, self._program_bytes = set(graph.types), 0
        read = {name for step in graph.steps for name in step.read}
        for name, values in graph.tensors.items():
            is_weight = name in graph.weights and values.dtype.kind == "f" and values.ndim and values.size
            if values.size <= _MOST_LITERAL_VALUES and (name in read or not is_weight):
                self._add_static(Step("Constant", 1, (), (name,), {"value": values}))
            else:
                self._add_variable(name, values, is_fixed=not is_weight)
        for step in graph.steps:
            if all(name in self._static for name in step.consumed):
                self._add_static(step)
            else:
                self._add_node(step)

    def checkpoint(self) -> tuple[Symbol, dict[str, NDArray], dict[str, NDArray]]:
        graph = Symbol([self._head(name) for name in self._graph.outputs])
        weights, states = (
            {name: from_numpy(self._arrays[name], cpu()) for name in names if name in self._arrays}
            for names in (graph.list_arguments(), graph.list_auxiliary_states())
        )
        return graph, weights, states

    def _head(self, name: Hashable) -> Entry:
        if name in self._static or name in self._fixed:
            return self._program_node(Step("Identity", 1, (name,), (("output", name),), {}), name).outputs[0]
        return self._entries[name]

    def _add_variable(self, name: Hashable, values: np.ndarray, is_fixed: bool) -> None:
        title = name if isinstance(name, str) else f"constant{name}"
        while title != name and title in self._taken_names:
            title += "_"
        self._arrays[title] = values
        self._entries[name] = symbol.var(title, shape=values.shape, dtype=values.dtype)._heads[0]
        self._fixed.update([name] * is_fixed)

    def _add_static(self, step: Step) -> None:
        self._static |= {name: (len(self._static), step) for name in step.outputs if name is not None}

    def _add_node(self, step: Step) -> None:
        outputs = [name for name in step.outputs if name is not None]
        if op := self._native(step):
            node = self._node(op, step.inputs, outputs[0])
        else:
            node = self._program_node(step, outputs[0])
        self._entries.update(zip(outputs, node.outputs))

    def _node(self, op: Operator, inputs: Sequence[Hashable], named_after: Hashable) -> Node:
        label = self._graph.labels.get(named_after, str(named_after))
        return Node(op, [self._entries[name] for name in inputs], label, attrs_of(op, len(inputs)))

    def _native(self, step: Step) -> Operator | None:
        graph = self._graph
        is_plain = all(x in self._entries and x not in self._fixed and graph.types[x] == "f4" for x in step.inputs)
        if step.op not in NATIVE or len(step.outputs) > 1 or not is_plain:
            return None
        shapes = [graph.tensors[name].shape if name in graph.tensors else None for name in step.inputs]
        return NATIVE[step.op](shapes, **step.attributes)

    def _program_node(self, step: Step, named_after: Hashable) -> Node:
        helpers: dict[int, Step] = {}
        inputs: dict[Hashable, None] = {}
        waiting = list(reversed(step.inputs))
        while waiting:
            if (name := waiting.pop()) not in self._static:
                inputs[name] = None
            elif (found := self._static[name])[0] not in helpers:
                helpers[found[0]] = found[1]
                waiting += reversed(found[1].inputs)
        sources = [name for name in inputs if name is not None] or [self._anchor()]
        outputs = [name for name in step.outputs if name is not None]
        text = to_text(Program(sources, [*map(helpers.__getitem__, sorted(helpers)), step], outputs))
        self._program_bytes += len(text)
        if self._program_bytes > _MOST_PROGRAM_BYTES:
            raise MXNetError(
                f"The model's nodes, each with its shape arithmetic, exceed {_MOST_PROGRAM_BYTES:,} bytes."
            )
        dtypes = (self._graph.types.get(name, self._graph.types[named_after]) for name in sources + outputs)
        fixed = [at for at, name in enumerate(sources) if name in self._fixed]
        return self._node(Imported(text, tuple(map(DTYPES.index, dtypes)), tuple(fixed)), sources, named_after)

    def _anchor(self) -> Hashable:
        """Return an input for a node that needs none, which tells it its context."""
        if -1 not in self._entries:
            self._graph.types[-1] = np.dtype(np.float32)
            self._add_variable(-1, np.zeros(1, np.float32), is_fixed=True)
        return -1
