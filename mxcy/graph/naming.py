"""How a symbol's graph is named and annotated, following MXNet."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from mxcy.base import MXNetError
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.operator import REQUIRED, Operator

# Annotations that may be written without their underscores.
SHORTHANDS = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")

# Attributes that have a default here, and that MXNet needs to find in a file.
_ALWAYS_WRITTEN = {("slice_axis", "end")}

_BATCH_NORMS = ("BatchNorm", "_contrib_BatchNormWithReLU", "_contrib_SyncBatchNorm")
# How an operator's input starts out, unless its variable says otherwise.
_INITIAL_VALUES = {
    **{(name, "moving_mean"): '["zero", {}]' for name in _BATCH_NORMS},
    **{(name, "moving_var"): '["one", {}]' for name in _BATCH_NORMS},
    ("UpSampling", "weight"): '["bilinear", {}]',
    ("LeakyReLU", "gamma"): '["Constant", {"value": 0.25}]',
}


def is_annotation(key: str) -> bool:
    """Whether an attribute is a note on a node, such as `__lr_mult__`, and not for its operator."""
    return len(key) > 4 and key.startswith("__") and key.endswith("__")


def full_key(key: str) -> str:
    return f"__{key}__" if key in SHORTHANDS else key


def annotations_of(attrs: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in attrs.items() if is_annotation(key)}


def as_text(value: Any) -> str:
    """Return an attribute's value as MXNet's JSON spells it."""
    if isinstance(value, float) and value.is_integer() and 0 < abs(value) < 2**53:
        # Without a fraction, MXNet reads it for integer attributes too.
        return str(int(value))
    return value.name if isinstance(value, np.dtype) else str(value)


def attrs_of(op: Operator, input_count: int) -> dict[str, str]:
    """Return the public attributes that differ from their defaults, as text."""
    attrs = {
        name: as_text(value)
        for name, value in op.attributes.items()
        if name[0] != "_" and ((op.name, name) in _ALWAYS_WRITTEN or not _is_default(op, name, value))
    } | dict(op.free_attributes)
    return attrs | {"num_args": str(input_count)} if op.variadic and op.counts_inputs else attrs


def _is_default(op: Operator, name: str, value: Any) -> bool:
    kind, default = op.fields[name]
    # Compared as text, since NumPy takes None for float64.
    return default is not REQUIRED and str(value) == str(kind.convert(default))


def suggest_initial_values(node: Node) -> None:
    for role, entry in zip(node.op.used_inputs, node.inputs):
        if entry.node.op is None and (initial := _INITIAL_VALUES.get((node.op.name, role))):
            entry.node.attrs.setdefault("__init__", initial)


@functools.lru_cache(maxsize=64)
def _output_names(op: Operator) -> tuple[str, ...]:
    """Cached, because a split makes all of its names whenever it is asked for one."""
    return op.outputs


def name_of(entry: Entry) -> str:
    node = entry.node
    return node.name if node.op is None else f"{node.name}_{_output_names(node.op)[entry.index]}"


def visible_outputs(node: Node) -> tuple[Entry, ...]:
    return node.outputs[: node.op.visible_outputs] if node.op else node.outputs


class Variables:
    """A graph's variables in MXNet's order: `all` of them, and split into `arguments` and `auxiliary` states."""

    def __init__(self, heads: Iterable[Entry]) -> None:
        order = in_order(heads)
        states = {node.inputs[position] for node in order if node.op for position in node.op.auxiliary}
        self.all = [node.outputs[0] for node in order if node.op is None]
        self.arguments = [entry for entry in self.all if entry not in states]
        self.auxiliary = [entry for entry in self.all if entry in states]

    def match(self, values: Mapping[str, Any]) -> dict[Entry, Any]:
        """Return `values` by variable instead of by name."""
        names = [entry.node.name for entry in self.all]
        if unknown := values.keys() - set(names):
            raise MXNetError(f"The symbol has no variable {min(unknown)!r}. It has {', '.join(names):.400}.")
        return {entry: values[name] for entry, name in zip(self.all, names) if name in values}
