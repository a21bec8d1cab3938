"""The whole model: its arguments, its inputs and its graph."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from mxcy import ndarray as nd
from mxcy import symbol
from mxcy._core.array import from_numpy, spec_of
from mxcy._files import StrPath
from mxcy.base import DENSE, MXNetError, as_dtype, as_list
from mxcy.context import cpu
from mxcy.graph.infer import close_shapes
from mxcy.graph.naming import name_of
from mxcy.graph.node import Entry, Node, in_order, specialize, transform, variable
from mxcy.onnx._export.builder import WRITERS, Builder, Tensor, code_of
from mxcy.onnx._export.imported import last_opset, steps_of
from mxcy.onnx._export.open_lengths import FillLike, following_inputs
from mxcy.onnx._export.saving import save
from mxcy.onnx._flatten import FIRST_OPSET, LAST_OPSET
from mxcy.ops.elementwise import Copy
from mxcy.ops.legacy import SoftmaxActivation
from mxcy.ops.nn import Softmax
from mxcy.ops.operator import Operator
from mxcy.ops.unary import sigmoid

# It has all that the writers use, and runtimes take years to follow the latest.
DEFAULT_OPSET = 17
# Where ONNX gained what an operator needs in its usual form.
_NEEDS = {
    8: """_maximum _maximum_scalar _minimum _minimum_scalar broadcast_axis broadcast_like broadcast_maximum
        broadcast_minimum broadcast_to repeat""",
    9: "arccosh arcsinh arctanh cosh erf ones_like sign sinh where zeros_like",
    10: "_mod _mod_scalar _rmod_scalar broadcast_mod reverse slice_like SequenceReverse",
    11: """_equal _equal_scalar _not_equal _not_equal_scalar _np_cumsum argsort broadcast_equal broadcast_not_equal
        gather_nd one_hot SequenceLast SequenceMask sort topk UpSampling""",
    12: """_greater_equal _greater_equal_scalar _lesser_equal _lesser_equal_scalar broadcast_greater_equal
        broadcast_lesser_equal pick take""",
}
_FIRST_OPSETS = {name: opset for opset, names in _NEEDS.items() for name in names.split()}
_LOSSES: dict[str, Operator] = {
    "LinearRegressionOutput": Copy(),
    "MAERegressionOutput": Copy(),
    "LogisticRegressionOutput": sigmoid,
}


def get_operator_support(opset_version: int | None = None) -> list[str]:
    """Return the names of the operators that can be exported to an opset, by default to 17."""
    opset = _checked_opset(opset_version or DEFAULT_OPSET)
    names = {*WRITERS, *_LOSSES, "SoftmaxOutput"} - {"_onnx", FillLike.name}
    return sorted(name for name in names if _FIRST_OPSETS.get(name, FIRST_OPSET) <= opset)


def export_model(
    sym: Any,
    params: Any,
    in_shapes: Any = None,
    in_types: Any = np.float32,
    onnx_file_path: StrPath = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Any = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Any = None,
    opset_version: int | None = None,
) -> StrPath:
    """Write a network as it predicts to an ONNX file, and return that path.

    `sym` is a symbol or its file. `params` is a dict of arrays, a list of such dicts, or their file. The variables
    that it lacks are the inputs, less the labels of loss layers. `in_shapes` and `in_types` describe them, as lists in
    the order of `sym.list_inputs()` or as dicts by name, and one type serves for all. `input_shape` and `input_type`
    are the older names. With `dynamic`, each length that is None in `dynamic_input_shapes` may vary, by default the
    first of each input. `run_shape_inference` also stores the shapes inside the graph, and `verbose` logs the nodes.
    """
    graph = sym if isinstance(sym, symbol.Symbol) else symbol.load(sym)
    heads, arrays = transform(graph._heads, _without_loss), _arrays_of(params)
    order = in_order(heads)
    if missing := {node.op.name for node in order if node.op} - WRITERS.keys():
        raise MXNetError(f"These operators cannot be exported to ONNX: {', '.join(sorted(missing))}.")
    variables = [node.outputs[0] for node in order if node.op is None]
    names = list(dict.fromkeys(each.node.name for each in variables if each.node.name not in arrays))
    shapes = _by_input(in_shapes if input_shape is None else input_shape, names, "in_shapes")
    dtypes = in_types if input_type is None else input_type
    dtypes = _by_input(
        dtypes if isinstance(dtypes, list | tuple | Mapping) else [dtypes] * len(names), names, "in_types"
    )
    declared = _declared_shapes(shapes, dynamic, dynamic_input_shapes)
    specs = {name: spec_of(tuple(shapes[name]), as_dtype(dtypes[name]), DENSE, cpu()) for name in names}
    specs |= {each.node.name: arrays[each.node.name]._spec for each in variables if each.node.name in arrays}

    typed = {name: variable(spec, name) for name, spec in specs.items()}
    closed = close_shapes(heads, {each: specs[each.node.name].shape for each in variables})
    if dynamic and closed is not heads:
        closed = following_inputs(heads, closed, variables, declared, typed)
    outputs = specialize(closed, {each: typed[each.node.name] for each in variables}, False, cpu())
    weights = {entry: arrays[name] for name, entry in typed.items() if name in arrays}
    builder = Builder(_checked_opset(opset_version or _fitting_opset(order)), dynamic, weights, set(specs))
    titles = [builder.fresh(_title(head)) for head in graph._heads]
    _write_nodes(builder, outputs, titles, verbose)

    def described(name: str, entry: Entry, shape: Sequence[Any]) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(name, code_of(entry.dtype), shape)

    inputs = [described(name, typed[name], declared[name]) for name in names]
    results = [described(name, x, [None] * x.ndim if dynamic else x.shape) for name, x in zip(titles, outputs)]
    save(builder, inputs, results, onnx_file_path, run_shape_inference)
    return onnx_file_path


def _checked_opset(opset: int) -> int:
    if not FIRST_OPSET <= opset <= LAST_OPSET:
        raise MXNetError(f"opset_version must be between {FIRST_OPSET} and {LAST_OPSET}, not {opset}.")
    return opset


def _fitting_opset(order: Sequence[Node]) -> int:
    """Return the opset nearest to the default in which the nodes that were imported keep their meaning."""
    steps = [step for node in order if node.op and node.op.name == "_onnx" for step in steps_of(node.op.parsed)]
    return int(min([max([DEFAULT_OPSET, *(step.version for step in steps)]), *map(last_opset, steps)]))


def _title(head: Entry) -> str:
    return head.node.name if head.node.op is None or head.node.op.visible_outputs == 1 else name_of(head)


def _without_loss(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
    op = node.op
    predicting = _LOSSES.get(op.name) if op else None
    if op and op.name == "SoftmaxOutput":
        mode = "channel" if op.multi_output else "instance"
        predicting = Softmax() if op.preserve_shape and not op.multi_output else SoftmaxActivation(mode)
    if predicting:
        return Node(predicting, inputs[:1], node.name).outputs
    return (Node(op, inputs, node.name, node.attrs) if op else node).outputs


def _arrays_of(params: Any) -> dict[str, nd.NDArray]:
    loaded = nd.load(params) if isinstance(params, str | os.PathLike) else params
    groups = as_list(loaded)
    if not all(isinstance(group, Mapping) for group in groups):
        raise TypeError("params must be a dict of arrays by name, a list of such dicts, or a file that holds one.")

    def dense(array: Any) -> nd.NDArray:
        if not isinstance(array, nd.NDArray):
            return from_numpy(np.asarray(array), cpu())
        return (array if array.stype == DENSE else array.tostype(DENSE)).as_in_context(cpu())

    return {
        name[4:] if name.startswith(("arg:", "aux:")) else name: dense(array)
        for group in groups
        for name, array in group.items()
    }


def _by_input(given: Any, names: Sequence[str], what: str) -> dict[str, Any]:
    found = dict(given) if isinstance(given, Mapping) else dict(zip(names, given or ()))
    if found.keys() != set(names) or len(given or ()) != len(names):
        raise MXNetError(f"{what} must describe each variable that params lacks: {', '.join(names):.400}.")
    return found


def _declared_shapes(shapes: Mapping[str, Any], dynamic: bool, patterns: Any) -> dict[str, list[Any]]:
    """Return the inputs' shapes, with a name in the place of each length that may vary."""
    if patterns is not None and not dynamic:
        raise MXNetError("dynamic_input_shapes needs dynamic=True.")
    if patterns is None:
        patterns = {name: [None, *shape[1:]][: len(shape)] if dynamic else shape for name, shape in shapes.items()}
    declared = {}
    for name, pattern in _by_input(patterns, list(shapes), "dynamic_input_shapes").items():
        if len(pattern) != len(shapes[name]) or any(a not in (None, b) for a, b in zip(pattern, shapes[name])):
            raise MXNetError(f"{name!r} has the shape {shapes[name]}, which does not fit {pattern}.")
        declared[name] = [f"{name}_{axis}" if length is None else int(length) for axis, length in enumerate(pattern)]
    return declared


def _write_nodes(g: Builder, outputs: Sequence[Entry], titles: Sequence[str], verbose: bool) -> None:
    tensors: dict[Entry, Tensor] = {}
    for node in in_order(outputs):
        results: Any = node.name
        if node.op:
            g.label, g.result = node.name, node.outputs[0]._spec
            if verbose:
                logging.getLogger("mxcy.onnx").info("Exporting %s", node)
            try:
                results = WRITERS[node.op.name](g, node.op, *(tensors[entry] for entry in node.inputs))
            except MXNetError as error:
                raise MXNetError(f"{node.op.name} {node.name!r} cannot be exported to ONNX: {error}.") from None
        for entry, result in zip(node.outputs, results if isinstance(results, list) else [results]):
            tensors[entry] = Tensor(g.name_of(result), entry)
    for entry, title in zip(outputs, titles):
        g.nodes.append(onnx.helper.make_node("Identity", [tensors[entry].name], [title]))
