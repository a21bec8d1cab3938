"""The nodes of a model that was imported, which go back out as they came in."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import onnx

from mxcy.base import MXNetError
from mxcy.graph.onnx.program import Program, Step
from mxcy.onnx._export.builder import Builder, Tensor, writes

# The opsets that changed what an operator means. Other changes add something, or turn an attribute into an input.
_CHANGED = {"Softmax": 13, "LogSoftmax": 13, "Hardmax": 13, "Resize": 11, "Upsample": 10, "Scatter": 11, "Clip": 11}
_CHANGED |= {"Pad": 11, "TopK": 10, "Dropout": 12}


def steps_of(program: Program) -> Iterator[Step]:
    for step in program.steps:
        yield step
        for branch in step.attributes.values():
            yield from steps_of(branch) if isinstance(branch, Program) else ()


def last_opset(step: Step) -> float:
    """Return the last opset in which a step can be written."""
    change = _CHANGED.get(step.op, 0)
    return change - 1 if step.version < change else float("inf")


def _written(g: Builder, program: Program, inputs: Sequence[Any]) -> list[Any]:
    values: dict[Hashable, Any] = dict(zip(program.inputs, inputs))
    for step in program.steps:
        operands, settings = [None if name is None else values[name] for name in step.inputs], dict(step.attributes)
        if not step.version <= g.opset <= last_opset(step):
            raise MXNetError(f"it has ONNX's {step.op} of opset {step.version}, which opset {g.opset} cannot express")
        if step.op == "If":
            settings = {name: _subgraph(g, branch, operands[1:]) for name, branch in settings.items()}
            del operands[1:]
        if step.op == "Split" and g.opset >= 18 and len(operands) == 1 and "split" not in settings:
            settings.setdefault("num_outputs", len(step.outputs))
        if step.op == "BatchNormalization" and settings.get("spatial") == 1:
            del settings["spatial"]
        results = [settings["value"]] if step.op == "Constant" else None
        values.update(zip(step.outputs, results or g(step.op, *operands, outputs=len(step.outputs), **settings)))
    return [values[name] for name in program.outputs]


def _subgraph(g: Builder, branch: Program, captured: Sequence[Any]) -> onnx.GraphProto:
    outer, g.nodes = g.nodes, []
    outputs = [onnx.ValueInfoProto(name=g("Identity", value)) for value in _written(g, branch, captured)]
    nodes, g.nodes = g.nodes, outer
    return onnx.helper.make_graph(nodes, g.fresh(), [], outputs)


@writes("_onnx")
def imported(g: Builder, op: Any, *inputs: Tensor) -> list[Any]:
    return _written(g, op.parsed, inputs)
