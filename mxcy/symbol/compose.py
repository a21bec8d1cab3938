"""Making the nodes of a symbol's graph: their names, their attributes, and the variables that were left out."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxcy import attribute
from mxcy import name as names
from mxcy.base import MXNetError
from mxcy.graph.naming import annotations_of, attrs_of, full_key, is_annotation, suggest_initial_values
from mxcy.graph.node import Entry, Node, transform
from mxcy.ops.operator import Operator


def scoped_attrs(attr: Mapping[str, Any] | None, keywords: Mapping[str, Any]) -> dict[str, str]:
    """Return the attributes of the enclosing `AttrScope`s, overridden by `attr` and then by `keywords`."""
    merged = attribute.current().get(None), attr or {}, keywords
    return {full_key(key): str(value) for each in merged for key, value in each.items() if value is not None}


def default_hint(op: Operator) -> str:
    """Return the stem of an operator's automatic names. MXNet's arithmetic goes through aliases such as `_Plus`."""
    if op.name.startswith(("_equal", "_not_equal", "_greater", "_lesser", "_logical")):
        return op.name
    return next((alias for alias in op.aliases if alias[0] == "_" and alias[1].isupper()), op.name).lower()


def make_node(op: Operator, inputs: Sequence[Entry | None], hint: str, name: str | None, attrs: dict[str, str]) -> Node:
    """Return `op` on `inputs`. Each input that it needs and lacks becomes a variable, such as `NAME_weight`."""
    own, annotations = attrs_of(op, len(inputs)), annotations_of(attrs)
    for key, value in attrs.items():
        if key == "num_args" and op.variadic and op.counts_inputs:
            if value != own[key]:
                raise MXNetError(f"{op.name}: num_args is {value}, and there are {len(inputs)} inputs.")
        elif not is_annotation(key):
            raise MXNetError(f"{op.name}: there is no attribute {key!r}. Name one of your own like '__{key}__'.")
    given = _by_role(op, inputs)
    name = names.current().get(name, hint)
    entries = [entry or Node(None, (), f"{name}_{role}", dict(annotations)).outputs[0] for role, entry in given.items()]
    node = Node(op, entries, name, own | annotations)
    suggest_initial_values(node)
    return node


def _by_role(op: Operator, inputs: Sequence[Entry | None]) -> dict[str, Entry | None]:
    if op.variadic:
        return dict(zip(op.input_names(len(inputs)), inputs))
    # An operator whose inputs depend on its attributes alone may name others than its class does.
    roles = op.inputs if set(op.used_inputs) <= set(op.inputs) else op.used_inputs
    given = {role: entry for role, entry in zip(roles, inputs) if entry is not None}
    if len(inputs) > len(roles) or given.keys() - set(op.used_inputs):
        count = len([entry for entry in inputs if entry is not None])
        raise MXNetError(f"{op.name}: these attributes call for the inputs ({', '.join(op.used_inputs)}), not {count}.")
    return {role: given.get(role) for role in op.used_inputs}


def substitute(heads: Sequence[Entry], replacements: Mapping[Entry, Entry]) -> list[Entry]:
    """Copy a graph's operators, with `replacements` in the place of some variables. The other variables are shared."""

    def copy(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        return (Node(node.op, inputs, node.name, dict(node.attrs)) if node.op else node).outputs

    return transform(heads, copy, replacements)
