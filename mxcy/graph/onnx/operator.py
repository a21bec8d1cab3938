"""The operator that stands for a node of an ONNX model in a symbol."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mxcy._core.array import Spec, spec_of
from mxcy.base import DENSE, DTYPES, MXNetError
from mxcy.context import Context, cpu
from mxcy.graph.gradient import differentiate
from mxcy.graph.node import Entry, Node, transform, variable
from mxcy.graph.onnx.values import ARRAYS
from mxcy.graph.recipe import Recipe
from mxcy.ops.attributes import Ints
from mxcy.ops.composite import Composite
from mxcy.ops.elementwise import stored_as
from mxcy.ops.inference import Shape, Type
from mxcy.ops.operator import Gradients, Operator, Value, register

if TYPE_CHECKING:
    from mxcy.graph.onnx.program import Program


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple["Program", bool]:
    """Return a program, and whether converting it takes the values of an input."""
    from mxcy.graph.onnx.program import from_text  # With all converters, which `import mxcy` does not wait for.

    program = from_text(text)
    return program, bool(program.read_positions())


class _Trace:
    """A program as a graph of our operators, for inputs of given specs. `arrays` are needed if it reads values."""

    def __init__(self, text: str, specs: tuple[Spec, ...], arrays: Sequence[Any] = ()) -> None:
        self.variables = list(map(variable, specs))
        token = ARRAYS.set(dict(zip(self.variables, arrays)))
        try:
            with specs[0].ctx:
                self.heads = _parsed(text)[0].convert([stored_as(each, DENSE) for each in self.variables])
        finally:
            ARRAYS.reset(token)

    @functools.cached_property
    def recipe(self) -> Recipe:
        return Recipe(self.variables, self.heads)


_traced = functools.lru_cache(maxsize=2048)(_Trace)


def _copied(heads: Sequence[Entry], variables: Sequence[Entry], values: Sequence[Entry]) -> list[Entry]:
    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        return Node(node.op, inputs, specs=[entry._spec for entry in node.outputs]).outputs

    return transform(heads, copy, dict(zip(variables, values, strict=True)))


@register("_onnx")
class Imported(Composite):
    """An ONNX node, behind the nodes that work out its arguments from constants and from the shapes of other tensors.

    Those tensors are inputs too, so the result's shape follows from the inputs' specs, and a graph of these compiles.
    Only a node whose arguments depend on values is `dynamic`. `types` has the model's data types for the inputs and
    then the outputs, as codes. The inputs at the positions `fixed` are not for training.
    """

    variadic, counts_inputs, generated = True, False, False
    program: str
    types: Ints
    fixed: Ints = ()

    def check(self) -> None:
        count = len(self.parsed.inputs)
        if len(self.types) != count + len(self.outputs) or not set(self.types) <= set(range(len(DTYPES))):
            raise MXNetError("types does not hold a data type for each input and output.")
        if not self.outputs or not set(self.fixed) <= set(range(count)):
            raise MXNetError("the program has no outputs, or fixed names an input that it lacks.")

    @property
    def parsed(self) -> "Program":
        return _parsed(self.program)[0]

    @property
    def dynamic(self) -> bool:  # type: ignore[override]
        return _parsed(self.program)[1]

    @property
    def outputs(self) -> tuple[str, ...]:
        count = len(self.parsed.outputs)
        return ("output",) if count == 1 else tuple(f"output{at}" for at in range(count))

    @property
    def auxiliary(self) -> Sequence[int]:
        return self.fixed

    def input_names(self, count: int) -> tuple[str, ...]:
        if count != len(self.parsed.inputs):
            raise MXNetError(f"{self.name}: needs {len(self.parsed.inputs)} inputs, and got {count}.")
        return super().input_names(count)

    def shapes(self, *shapes: Shape) -> None:
        inputs, outputs = shapes[: -len(self.outputs)], shapes[-len(self.outputs) :]
        if not self.dynamic and all(shape.complete for shape in inputs):
            specs = (spec_of(shape[:], DTYPES[code], DENSE, cpu()) for shape, code in zip(inputs, self.types))
            for shape, spec in zip(outputs, self.infer(tuple(specs))):
                shape.require(*spec.shape)

    def dtypes(self, *types: Type) -> None:
        count = len(self.parsed.inputs)
        # In a network that was cast, one floating-point type stands for another.
        actual = {DTYPES[code]: each.dtype for code, each in zip(self.types[:count], types) if each.dtype is not None}
        for at, (code, each) in enumerate(zip(self.types, types)):
            if at >= count or each.dtype is None:
                each.require(actual.get(DTYPES[code], DTYPES[code]) if DTYPES[code].kind == "f" else DTYPES[code])

    def infer(self, inputs: tuple[Spec, ...], ctx: Context | None = None) -> tuple[Spec, ...]:
        if self.dynamic:
            raise MXNetError(f"ONNX's {self.parsed.steps[-1].op} gives a shape that depends on values here.")
        return tuple(head._spec for head in _traced(self.program, inputs).heads)

    def compose(self, *inputs: Value) -> Value:
        trace = _traced(self.program, tuple(each._spec for each in inputs))
        if isinstance(inputs[0], Entry):
            return _copied(trace.heads, trace.variables, inputs)
        return trace.recipe.run(inputs)

    def resolved(self, *inputs: Value) -> tuple[Operator, tuple[Value, ...]]:
        results = _Trace(self.program, tuple(each._spec for each in inputs), inputs).recipe.run(inputs)
        return _Results(len(results)), tuple(results)

    def gradient(self, *values: Value) -> Gradients:
        grads, inputs = values[: len(self.outputs)], values[len(self.outputs) : -len(self.outputs)]
        trace = _traced(self.program, tuple(each._spec for each in inputs))
        seeds = [variable(grad._spec) for grad in grads]
        real = [(head, seed) for head, seed in zip(trace.heads, seeds) if head.dtype.kind == "f"]
        wanted = [each for at, each in enumerate(trace.variables) if each.dtype.kind == "f" and at not in self.fixed]
        found = zip(wanted, differentiate([head for head, _ in real], [seed for _, seed in real], wanted))
        results = {entry: grad for entry, grad in found if grad is not None}
        copies = dict(zip(results, _copied(list(results.values()), trace.variables + seeds, inputs + grads)))
        return list(map(copies.get, trace.variables))

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(step.op for step in self.parsed.steps[-1:])})"


class _Results(Composite):
    """Hands on what a dynamic node has computed while it was resolved."""

    name = "_onnx_results"
    variadic = True
    count: int

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("output",) * self.count

    def infer(self, inputs: tuple[Spec, ...], ctx: Context | None = None) -> tuple[Spec, ...]:
        return inputs

    def compose(self, *inputs: Value) -> Value:
        return inputs
