"""From a model's graph to one list of steps that have converters. Functions are inlined, and every node is checked."""

import collections
import inspect
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from mxcy.base import MXNetError
from mxcy.graph.onnx.program import CONVERTERS, MOST_NESTING, MOST_TENSORS, Program, Step
from mxcy.onnx._files import TensorReader, declared_dtype, dtype_of

FIRST_OPSET = 7
# What a later `onnx` package defines may mean something that the converters do not know.
LAST_OPSET = min(29, onnx.defs.onnx_opset_version())
# The operators that are replaced by the function bodies which ONNX gives them.
EXPANDED = """
    AffineGrid Attention BlackmanWindow CenterCropPad DynamicQuantizeLinear GeGLU GroupNormalization HammingWindow
    HannWindow MeanVarianceNormalization NegativeLogLikelihoodLoss RMSNormalization
    SoftmaxCrossEntropyLoss SwiGLU
""".split()  # noqa: SIM905
_OWN_DOMAINS = ("", "ai.onnx")
_ONNX_ERRORS = onnx.checker.ValidationError, onnx.shape_inference.InferenceError, onnx.defs.SchemaError
_CONSTANT_TYPES = {"value_float": "f4", "value_floats": "f4", "value_int": "i8", "value_ints": "i8"}


def get_import_support() -> list[str]:
    """Return the names of the ONNX operators that can be imported."""
    return sorted([*CONVERTERS, *EXPANDED])


class _Scope(NamedTuple):
    """`names` maps a graph's or function's names to ours, and `arguments` holds the attributes of a function's call."""

    names: MutableMapping[str, Hashable]
    opset: int
    arguments: Mapping[str, onnx.AttributeProto]
    depth: int = 0

    def find(self, name: str) -> Hashable:
        if name and name not in self.names:
            raise MXNetError(f"{name!r:.80} is used before anything defines it.")
        return self.names[name] if name else None


def _opset_of(owner: Any, default: int = 0) -> int:
    opset = next((each.version for each in owner.opset_import if each.domain in _OWN_DOMAINS), default)
    if opset > LAST_OPSET:
        raise MXNetError(f"The model has opset {opset}, and the latest that is supported is {LAST_OPSET}.")
    return opset


def _with_subgraphs(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _with_subgraphs(attribute.g.node)


def _trimmed(names: Iterable[str]) -> list[str]:
    return list(itertools.dropwhile(lambda name: not name, list(names)[::-1]))[::-1]


class FlatGraph:
    """`steps` lead from `inputs` and `tensors` to `outputs`. `weights` names the tensors that were initializers.

    A tensor of the main graph keeps its name, and any other is a number. `labels` names the nodes that made them.
    """

    def __init__(self, model: onnx.ModelProto, read: TensorReader) -> None:
        self._read, self._numbers, self._count = read, itertools.count(), 0
        # Each call of a function copies its constants, and each level of nesting those inside it.
        self._spare_bytes = MOST_NESTING * read.model_bytes + (1 << 26)
        self._functions = {(each.domain, each.name, each.overload): each for each in model.functions}
        self.tensors: dict[Hashable, np.ndarray] = {}
        self.types: dict[Hashable, np.dtype] = {}
        self.labels: dict[Hashable, str] = {}
        self._makers: dict[Hashable, Step] = {}
        graph, self.steps = model.graph, list[Step]()
        self._survey(graph)
        self.weights = {each.name for each in graph.initializer}
        self.inputs = [each.name for each in graph.input if each.name not in self.weights]
        self.types |= {each.name: declared_dtype(each) for each in graph.input if each.name not in self.weights}
        scope = _Scope({name: name for name in self.inputs}, _opset_of(model), {})
        self.outputs = self._add_graph(graph, scope, self.steps)

    def _survey(self, graph: onnx.GraphProto) -> None:
        """Name all that is not supported at once, and count the nodes before functions multiply them."""
        missing, supported = set(), set(get_import_support())
        sizes: dict[tuple[str, str, str], int] = {}

        def count(nodes: Iterable[onnx.NodeProto], depth: int) -> int:
            if depth > MOST_NESTING:
                raise MXNetError(f"The model's functions call themselves, or nest more than {MOST_NESTING} deep.")
            total = 0
            for node in _with_subgraphs(nodes):
                if (key := (node.domain, node.op_type, node.overload)) in self._functions:
                    sizes[key] = sizes[key] if key in sizes else count(self._functions[key].node, depth + 1)
                elif node.domain not in _OWN_DOMAINS or node.op_type not in supported:
                    missing.add(f"{node.domain}.{node.op_type}".lstrip("."))
                total += 1 + sizes.get(key, 0)
            return total

        self._require_room(count(graph.node, 0))
        if missing:
            raise MXNetError(f"These ONNX operators are not supported: {', '.join(sorted(missing)):.2000}.")

    @staticmethod
    def _require_room(count: int) -> None:
        if count > MOST_TENSORS:
            raise MXNetError(f"The model has more than {MOST_TENSORS:,} nodes, with its functions written out.")

    def _define(self, name: str, dtype: np.dtype, scope: _Scope) -> Hashable:
        if scope.depth == 0 and name in scope.names:
            raise MXNetError(f"{name!r:.80} is defined twice.")
        own = scope.names[name] = next(self._numbers) if scope.depth else name
        self.types[own] = dtype
        return own

    def _add_tensor(self, name: str, values: np.ndarray, scope: _Scope) -> None:
        self.tensors[self._define(name, values.dtype, scope)] = values

    def _add_graph(self, graph: onnx.GraphProto, scope: _Scope, steps: list[Step]) -> list[Hashable]:
        if graph.sparse_initializer:
            raise MXNetError("sparse_initializer is not supported.")
        for tensor in graph.initializer:
            self._add_tensor(tensor.name, self._read(tensor), scope)
        self._add_nodes(graph.node, scope, steps)
        if not all(each.name for each in graph.output):
            raise MXNetError("An output has no name.")
        return [scope.find(each.name) for each in graph.output]

    def _add_nodes(self, nodes: Iterable[onnx.NodeProto], scope: _Scope, steps: list[Step]) -> None:
        if scope.depth > MOST_NESTING:
            raise MXNetError(f"The model nests more than {MOST_NESTING} deep.")
        for node in nodes:
            if not all(isinstance(name, str) for name in (node.name, *node.input, *node.output)):
                raise MXNetError("A name in the model is not UTF-8.")
            bound = _bound(node, scope)
            self._count, self._spare_bytes = self._count + 1, self._spare_bytes - bound.ByteSize()
            self._require_room(self._count)
            if self._spare_bytes < 0:
                raise MXNetError(f"With its functions written out, the model grows more than {MOST_NESTING} times.")
            try:
                self._add_node(bound, scope, steps)
            except (MXNetError, TypeError, ValueError, *_ONNX_ERRORS) as error:
                if scope.depth:
                    raise
                raise MXNetError(f"ONNX's {node.op_type} {node.name or node.output!r:.80}: {error}") from None

    def _add_node(self, node: onnx.NodeProto, scope: _Scope, steps: list[Step]) -> None:
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._add_call(node, function, function.attribute_proto, scope, steps)
        node.domain, schema = "", onnx.defs.get_schema(node.op_type, scope.opset)
        if scope.opset < FIRST_OPSET and onnx.defs.get_schema(node.op_type, FIRST_OPSET).since_version > scope.opset:
            raise MXNetError(f"opset {scope.opset} is not supported. Convert the model to {FIRST_OPSET} or later.")
        if node.op_type == "Constant":
            return self._add_constant(node, scope)
        inputs = [scope.find(name) for name in node.input]
        # A function's call may have left some out.
        node.input[:] = ["" if own is None else name for name, own in zip(node.input, inputs)]
        if node.op_type == "If":
            return self._add_choice(node, inputs, scope, steps)
        # With no shapes, ONNX checks the node and its data types, and computes nothing.
        types = {name: self._type_proto(own) for name, own in zip(node.input, inputs) if own is not None}
        attributes = {each.name: self._value_of(each) for each in node.attribute}
        found = onnx.shape_inference.infer_node_outputs(schema, node, types)
        if node.op_type in EXPANDED:
            given = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
            defaults = [each.default_value for each in schema.attributes.values() if each.default_value.name]
            return self._add_call(node, _body_of(schema, node, given), defaults, scope, steps)
        inputs = inputs[: len(_trimmed(node.input))]
        outputs = [
            self._define(name, dtype_of(found[name].tensor_type.elem_type, "its result"), scope) if name else None
            for name in _trimmed(node.output)
        ]
        _check_attributes(node.op_type, attributes)
        self._add_step(Step(node.op_type, schema.since_version, inputs, outputs, attributes), node, steps)

    def _add_step(self, step: Step, node: onnx.NodeProto, steps: list[Step]) -> None:
        self.labels |= {own: node.name or name for own, name in zip(step.outputs, node.output)}
        self._makers |= dict.fromkeys(step.outputs, step)
        steps += [self._stabilized(step)] if step.outputs else []

    def _stabilized(self, step: Step) -> Step:
        """Make log(sum(exp(x))) one step, which neither overflows nor loses small terms."""
        total = self._makers.get(step.inputs[0]) if step.op == "Log" else None
        powers = self._makers.get(total.inputs[0]) if total and total.op == "ReduceSum" else None
        if not total or not powers or powers.op != "Exp":
            return step
        version, inputs = 18 if total.version >= 13 else total.version, [*powers.inputs, *total.inputs[1:]]
        return Step("ReduceLogSumExp", version, inputs, step.outputs, total.attributes)

    def _type_proto(self, name: Hashable) -> onnx.TypeProto:
        return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(self.types[name]), None)

    def _value_of(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self._read(value)
        if attribute.type == attribute.STRINGS:
            return [each.decode() for each in value]
        return value.decode() if isinstance(value, bytes) else value

    def _add_constant(self, node: onnx.NodeProto, scope: _Scope) -> None:
        (attribute,), (name,) = node.attribute, node.output
        if attribute.name not in _CONSTANT_TYPES and (attribute.name, attribute.type) != ("value", attribute.TENSOR):
            raise MXNetError(f"{attribute.name!r:.80} is not supported.")
        self._add_tensor(name, np.asarray(self._value_of(attribute), _CONSTANT_TYPES.get(attribute.name)), scope)

    def _add_call(
        self, node: onnx.NodeProto, function: Any, defaults: Iterable[Any], scope: _Scope, steps: list[Step]
    ) -> None:
        names = dict.fromkeys(function.input) | dict(zip(function.input, map(scope.find, node.input)))
        arguments = {each.name: each for each in (*defaults, *node.attribute)}
        inner = _Scope(names, _opset_of(function, scope.opset), arguments, scope.depth + 1)
        self._add_nodes(function.node, inner, steps)
        for name, result in zip(node.output, function.output):
            if name:
                if (own := inner.find(result)) is None:
                    raise MXNetError(f"the function gives no {result!r:.80}.")
                scope.names[name], self.labels[own] = own, node.name or name

    def _add_choice(self, node: onnx.NodeProto, inputs: list[Hashable], scope: _Scope, steps: list[Step]) -> None:
        branches = {}
        for attribute in node.attribute:
            inner = scope._replace(names=collections.ChainMap({}, scope.names), depth=scope.depth + 1)
            own: list[Step] = []
            branches[attribute.name] = own, self._add_graph(attribute.g, inner, own)
        types = {tuple(self.types[name] for name in outputs) for _, outputs in branches.values()}
        if branches.keys() != {"then_branch", "else_branch"} or len(types) != 1 or len(inputs) != 1 or None in inputs:
            raise MXNetError("it needs a condition, and two branches whose results have the same data types.")
        made = {None, *(name for own, _ in branches.values() for step in own for name in step.outputs)}
        used = [names for own, outputs in branches.values() for names in (*(step.inputs for step in own), outputs)]
        captured = [name for name in dict.fromkeys(itertools.chain(*used)) if name not in made]
        outputs = [self._define(name, dtype, scope) for name, dtype in zip(node.output, types.pop(), strict=True)]
        programs = {name: Program(captured, *branch) for name, branch in branches.items()}
        self._add_step(Step("If", 1, inputs + captured, outputs, programs), node, steps)


def _bound(node: onnx.NodeProto, scope: _Scope) -> onnx.NodeProto:
    """Return a copy in which the attributes that refer to those of a function's call have their values."""
    bound = onnx.NodeProto(**{key: getattr(node, key) for key in ("name", "op_type", "domain", "input", "output")})
    if node.overload:
        bound.overload = node.overload
    for attribute in node.attribute:
        if not isinstance(attribute.name, str):
            raise MXNetError("The name of an attribute is not UTF-8.")
        if source := scope.arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute:
            bound.attribute.append(source)
            bound.attribute[-1].name = attribute.name
    return bound


def _body_of(schema: Any, node: onnx.NodeProto, input_types: list[bytes]) -> onnx.FunctionProto:
    if schema.has_context_dependent_function:
        version = max(schema.context_dependent_function_opset_versions)
        body = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), input_types)
    else:
        body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
    if not body:
        raise MXNetError("ONNX has no function for it with these attributes.")
    return onnx.FunctionProto.FromString(body)


def _check_attributes(op: str, attributes: Mapping[str, Any]) -> None:
    parameters = inspect.signature(CONVERTERS[op].function).parameters
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    if not takes_any and (unknown := attributes.keys() - parameters.keys()):
        raise MXNetError(f"the attribute {min(unknown)!r:.80} is not supported.")
