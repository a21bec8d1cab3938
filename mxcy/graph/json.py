"""MXNet's JSON for symbols. It is written as version 1.9.1 does, and read from 0.8 on."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mxcy.base import MXNetError
from mxcy.graph.control_flow import ControlFlow, Subgraph
from mxcy.graph.naming import SHORTHANDS, annotations_of, full_key, is_annotation, suggest_initial_values
from mxcy.graph.node import Entry, Node, in_order
from mxcy.graph.numpy_names import in_nd_terms
from mxcy.graph.onnx import operator as operator  # Saved symbols may hold its operator.
from mxcy.ops.operator import OPERATORS, Operator
from mxcy.util import is_np_shape

# Versions are major * 10000 + minor * 100 + patch.
VERSION = 10901
_UNVERSIONED, _STORES_AUXILIARY, _STORES_INITIAL_VALUES, _ARGMAX_HAS_LAST_AXIS = 800, 900, 904, 905
# A few bytes of a file can ask for a split into any number of parts.
_MOST_EXTRA_OUTPUTS = 500_000
# Inference goes through a subgraph several times for each time that it goes through the graph around it.
_MOST_NESTING = 6
_ZERO = re.compile(r"\b0L?\b")

_FILE_KEYS = {"nodes", "arg_nodes", "node_row_ptr", "heads", "attrs"}
_ATTRS_KEYS = ("param", "attr", "attrs")
_NODE_KEYS = {"op", "name", "inputs", "backward_source_id", "subgraphs", *_ATTRS_KEYS}
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


def to_json(heads: Sequence[Entry]) -> str:
    notes = {"is_np_shape": ["int", 1]} if is_np_shape() else {}
    records, tables = _describe(heads)
    tables["attrs"] = notes | {"mxnet_version": ["int", VERSION]}
    # MXNet's reader knows no \u escapes.
    nodes = ",\n    ".join(json.dumps(record, ensure_ascii=False) for record in records)
    rest = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in tables.items())
    return f'{{\n  "nodes": [\n    {nodes}\n  ],\n{rest}\n}}\n'


def _describe(heads: Sequence[Entry]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the records of the nodes, and the tables that follow them."""
    order = in_order(heads)
    ids = {node: position for position, node in enumerate(order)}

    def record(node: Node) -> dict[str, Any]:
        if node.op and node.op.name not in OPERATORS:
            raise MXNetError(f"{node.name!r} cannot be saved: MXNet's format has no operator {node.op.name}.")
        states = node.op.auxiliary if node.op else ()
        fields: dict[str, Any] = {"op": node.op.name if node.op else "null", "name": node.name}
        if node.attrs:
            fields["attrs"] = dict(sorted(node.attrs.items()))
        fields["inputs"] = [[ids[each.node], each.index, int(at in states)] for at, each in enumerate(node.inputs)]
        if isinstance(node.op, ControlFlow):
            described = (_describe(graph._heads) for graph in node.op._graphs)
            fields["subgraphs"] = [{"nodes": records, **tables} for records, tables in described]
        return fields

    tables = {
        "arg_nodes": [ids[node] for node in order if node.op is None],
        "node_row_ptr": [0, *itertools.accumulate(len(node.outputs) for node in order)],
        "heads": [[ids[head.node], head.index, 0] for head in heads],
    }
    return list(map(record, order)), tables


def from_json(text: str | bytes) -> tuple[Entry, ...]:
    """Return the heads of the graph. Errors are `MXNetError`s that say which node is wrong."""
    try:
        # MXNet leaves control characters in strings as they are.
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise MXNetError(f"This is not a symbol's JSON: {error}.") from None
    _check_keys(_expect(document, dict, "a symbol's JSON"), _FILE_KEYS)
    return _read_graph(document, _Reading(_version_of(document), "is_np_shape" in document.get("attrs", {})))


@dataclass
class _Reading:
    """What holds for a whole file, through all of its subgraphs."""

    version: int
    literal_shapes: bool
    allowance: int = _MOST_EXTRA_OUTPUTS
    depth: int = 0


def _read_subgraphs(documents: Any, reading: _Reading) -> tuple[Subgraph, ...]:
    reading.depth += 1
    if reading.depth > _MOST_NESTING:
        raise MXNetError(f"loops and choices are nested more than {_MOST_NESTING} deep.")
    for document in _expect(documents, list, '"subgraphs"'):
        _check_keys(_expect(document, dict, "a subgraph"), _FILE_KEYS)
    graphs = tuple(Subgraph(_read_graph(document, reading)) for document in documents)
    reading.depth -= 1
    return graphs


def _translate_shape(attrs: dict[str, str], key: str, literal: bool) -> None:
    """Bring a shape from the notation of the file into that of this thread."""
    if key not in attrs or literal == is_np_shape():
        return
    is_empty, has_zero = attrs[key].strip() in ("()", "[]"), _ZERO.search(attrs[key])
    if literal and (has_zero or (is_empty and key == "__shape__")):
        raise MXNetError(f"the shape {attrs[key]:.80} is literal in this file. Load it inside mx.np_shape().")
    if is_empty and key == "__shape__":
        del attrs[key]
    elif has_zero:
        attrs[key] = _ZERO.sub("-1", attrs[key])


def _read_graph(document: dict[str, Any], reading: _Reading) -> tuple[Entry, ...]:
    nodes: list[Node] = []
    for position, record in enumerate(_expect(document.get("nodes"), list, '"nodes"')):
        try:
            nodes.append(_read_node(_expect(record, dict, "it"), nodes, reading))
        except MXNetError as error:
            name = f" ({record['name']!r:.80})" if isinstance(record, dict) and "name" in record else ""
            raise MXNetError(f"Node {position}{name}: {error}") from None
    heads = tuple(_read_entry(head, nodes) for head in _expect(document.get("heads"), list, '"heads"'))
    if not heads:
        raise MXNetError('"heads" is empty, so the symbol has no outputs.')
    return heads


def _expect(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, kind):
        raise MXNetError(f"{what} must be {_KINDS[kind]}, not {'missing' if value is None else repr(value):.40}.")
    return value


def _check_keys(record: dict[str, Any], allowed: set[str]) -> None:
    if unknown := record.keys() - allowed:
        raise MXNetError(f"the key {min(unknown)!r:.80} is not part of the symbol format.")


def _version_of(document: dict[str, Any]) -> int:
    match _expect(document.get("attrs", {}), dict, '"attrs"').get("mxnet_version"):
        case None:
            return _UNVERSIONED
        case ["int", int(version)]:
            return version
    raise MXNetError('"mxnet_version" must be like ["int", 10901].')


def _read_entry(reference: Any, nodes: list[Node]) -> Entry:
    match reference:
        case [int(node), int(index)] | [int(node), int(index), int()]:
            if 0 <= node < len(nodes) and 0 <= index < len(nodes[node].outputs):
                return nodes[node].outputs[index]
    raise MXNetError(f"{reference!r:.40} is not [node, output] for an output of an earlier node.")


def _read_node(record: dict[str, Any], nodes: list[Node], reading: _Reading) -> Node:
    version = reading.version
    _check_keys(record, _NODE_KEYS)
    op_name, name = _expect(record.get("op"), str, '"op"'), _expect(record.get("name"), str, '"name"')
    inputs = [_read_entry(reference, nodes) for reference in _expect(record.get("inputs"), list, '"inputs"')]
    attrs = {
        full_key(key): _expect(value, str, f"the attribute {key!r:.80}")
        for group in _ATTRS_KEYS
        for key, value in _expect(record.get(group, {}), dict, f'"{group}"').items()
    }
    if not inputs:
        _translate_shape(attrs, "__shape__" if op_name == "null" else "shape", reading.literal_shapes)
    if "subgraphs" in record and not issubclass(OPERATORS.get(op_name, Operator), ControlFlow):
        raise MXNetError(f"{op_name!r:.80} is no operator that has subgraphs.")
    if op_name == "null":
        if inputs:
            raise MXNetError("a variable cannot have inputs.")
        return Node(None, (), name, attrs)
    op_name, attrs = in_nd_terms(op_name, attrs)
    if op_name not in OPERATORS:
        raise MXNetError(f"there is no operator {op_name!r:.80}.")

    for_inputs = {key: attrs.pop(key) for key in list(attrs) if key.endswith(tuple(f"_{end}" for end in SHORTHANDS))}
    if version < _ARGMAX_HAS_LAST_AXIS and op_name in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]
    op = _read_operator(OPERATORS[op_name], attrs, len(inputs), record.get("subgraphs", []), reading)
    reading.allowance -= len(op.outputs) - 1
    if reading.allowance < 0:
        raise MXNetError(f"the operators have more than {_MOST_EXTRA_OUTPUTS} outputs beyond their first ones.")
    if version < _STORES_AUXILIARY:
        missing = [op.used_inputs[position] for position in op.auxiliary if position >= len(inputs)]
        inputs += [Node(None, (), f"{name}_{role}", annotations_of(attrs)).outputs[0] for role in missing]
    _hand_to_inputs(for_inputs, dict(zip(op.input_names(len(inputs)), inputs)))
    node = Node(op, inputs, name, attrs)
    if version < _STORES_INITIAL_VALUES:
        suggest_initial_values(node)
    return node


def _read_operator(
    cls: type[Operator], attrs: dict[str, str], input_count: int, subgraphs: Any, reading: _Reading
) -> Operator:
    attributes: dict[str, Any] = {key: value for key, value in attrs.items() if not is_annotation(key)}
    if private := [key for key in attributes if key.startswith("_")]:
        raise MXNetError(f"{cls.name}: there is no attribute {private[0]!r}.")
    if cls.variadic and cls.counts_inputs:
        if attrs.setdefault("num_args", str(input_count)) != str(input_count):
            raise MXNetError(f"num_args is {attrs['num_args']!r:.40}, and there are {input_count} inputs.")
        if "num_args" not in cls.fields:
            attributes.pop("num_args", None)
    if issubclass(cls, ControlFlow):
        attributes["_graphs"] = _read_subgraphs(subgraphs, reading)
    try:
        return cls.from_attributes(attributes)
    except (RecursionError, MemoryError, OverflowError):  # How Python's parser refuses a hostile literal.
        raise MXNetError(f"{cls.name}: an attribute is too large, or nested too deeply.") from None


def _hand_to_inputs(attrs: dict[str, str], inputs: dict[str, Entry]) -> None:
    """Old files say `weight_lr_mult` on an operator, for `__lr_mult__` on its weight."""
    for key, value in attrs.items():
        shorthand = next(each for each in SHORTHANDS if key.endswith(f"_{each}"))
        entry = inputs.get(key.removesuffix(f"_{shorthand}"))
        if entry is None or entry.node.op:
            raise MXNetError(f"the attribute {key!r:.80} is for a variable that is not among the inputs.")
        entry.node.attrs[full_key(shorthand)] = value
