"""A few ONNX nodes as one function of tensors, and the JSON that a symbol keeps it in."""

import json
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mxcy.base import MXNetError, as_dtype
from mxcy.graph.node import Entry
from mxcy.graph.onnx import converters as converters
from mxcy.graph.onnx.table import CONVERTERS, converts
from mxcy.graph.onnx.values import number

FORMAT = 1
MOST_NESTING = 16
MOST_TENSORS = 100_000


class Step(NamedTuple):
    """One node. An input or output that is left out is None. Attributes may be NumPy arrays and programs."""

    op: str
    version: int
    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    attributes: Mapping[str, Any]

    @property
    def read(self) -> list[Hashable]:
        """The inputs whose values decide how it is converted."""
        reads = CONVERTERS[self.op].reads
        return self._inputs_at(reads(self.attributes) if callable(reads) else reads)

    @property
    def consumed(self) -> list[Hashable]:
        """The inputs of which more than the shape and the data type matter."""
        return self._inputs_at(set(range(len(self.inputs))).difference(CONVERTERS[self.op].measures))

    def _inputs_at(self, positions: Collection[int]) -> list[Hashable]:
        return [name for at, name in enumerate(self.inputs) if at in positions and name is not None]

    def convert(self, inputs: Sequence[Entry | None]) -> Sequence[Entry]:
        converter = CONVERTERS[self.op]
        facts = {"version": self.version, "outputs": len(self.outputs)}
        asked = {name: fact for name, fact in facts.items() if name in converter.parameters}
        try:
            results = converter.function(*inputs, **self.attributes, **asked)
        except (MXNetError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            specs = ", ".join(str(each._spec) for each in inputs if each is not None)
            raise MXNetError(f"ONNX's {self.op} of ({specs}): {error}") from None
        results = [results] if isinstance(results, Entry) else results
        if len(results) < len(self.outputs):
            raise MXNetError(f"ONNX's {self.op} gives {len(results)} outputs here, not {len(self.outputs)}.")
        return results


class Program(NamedTuple):
    """Steps in their order, which lead from the names in `inputs` to those in `outputs`."""

    inputs: Sequence[Hashable]
    steps: Sequence[Step]
    outputs: Sequence[Hashable]

    def convert(self, inputs: Sequence[Entry]) -> list[Entry]:
        values: dict[Hashable, Any] = dict(zip(self.inputs, inputs, strict=True))
        for step in self.steps:
            values.update(zip(step.outputs, step.convert([None if n is None else values[n] for n in step.inputs])))
        return [values[name] for name in self.outputs]

    def read_positions(self) -> list[int]:
        """Return the positions of the inputs whose values it takes to convert the steps."""
        needed: set[Hashable] = set()
        for step in reversed(self.steps):
            needed.update(step.read, () if needed.isdisjoint(step.outputs) else step.consumed)
        return [at for at, name in enumerate(self.inputs) if name in needed]


def _read_by_choice(attributes: Mapping[str, Any]) -> set[int]:
    branches = attributes["then_branch"], attributes["else_branch"]
    return {0, *(at + 1 for branch in branches for at in branch.read_positions())}


@converts("If", reads=_read_by_choice)
def choose(condition: Entry, *captured: Entry, then_branch: Program, else_branch: Program) -> list[Entry]:
    """What the branches use of the graph around them follows the condition, as further inputs."""
    return (then_branch if number(condition) else else_branch).convert(captured)


def to_text(program: Program) -> str:
    return json.dumps({"format": FORMAT, **_described(program)}, separators=(",", ":"))


def _described(value: Any) -> Any:
    """Tensors become numbers, in the order in which they appear, so that layers that are alike get equal texts."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": value.shape, "values": value.ravel().tolist()}
    if not isinstance(value, Program):
        return value
    names = [*value.inputs, *(name for step in value.steps for name in step.outputs)]
    numbers = {name: at for at, name in enumerate(names) if name is not None}
    steps = [
        [op, version, list(map(numbers.get, inputs)), len(outputs), {k: _described(v) for k, v in attributes.items()}]
        for op, version, inputs, outputs, attributes in value.steps
    ]
    return {"inputs": len(value.inputs), "steps": steps, "outputs": [numbers[name] for name in value.outputs]}


def from_text(text: str) -> Program:
    try:
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise MXNetError(f"the program has the format {document['format']!r:.20}, which needs a later mxcy.")
        program = _read_program(document, 0)
        program.read_positions()
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise MXNetError(f"the program is damaged ({error!r:.200}).") from None
    return program


def _read_program(document: dict[str, Any], depth: int) -> Program:
    if depth > MOST_NESTING:
        raise MXNetError(f"the program is nested more than {MOST_NESTING} deep.")
    made = inputs = range(document["inputs"])
    steps = []
    for op, version, sources, count, attributes in document["steps"]:
        if op not in CONVERTERS:
            raise MXNetError(f"ONNX's operator {op!r:.80} is not supported.")
        if count < 1:
            raise ValueError("a step has no outputs")
        sources = [None if at is None else made[at] for at in sources]
        attributes = {name: _read_attribute(value, depth) for name, value in attributes.items()}
        steps.append(Step(op, version, sources, range(len(made), len(made) + count), attributes))
        made = range(len(made) + count)
    if len(made) > MOST_TENSORS:
        raise MXNetError(f"the program has more than {MOST_TENSORS:,} tensors.")
    return Program(inputs, steps, [made[at] for at in document["outputs"]])


def _read_attribute(value: Any, depth: int) -> Any:
    if not isinstance(value, dict):
        return value
    if "steps" in value:
        return _read_program(value, depth + 1)
    return np.array(value["values"], as_dtype(value["dtype"])).reshape(value["shape"])
