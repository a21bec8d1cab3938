"""A user's operator in a graph."""

from collections.abc import Mapping
from typing import Any

from mxcy.graph.naming import full_key, is_annotation
from mxcy.ops import custom
from mxcy.symbol.symbol import Symbol

__all__ = ["Custom"]


def Custom(
    *data: Symbol, name: str | None = None, attr: Mapping[str, str] | None = None, out: None = None, **kwargs: Any
) -> Symbol:
    """Apply the operator that `mx.operator.register` has named `op_type`, to its arguments and then its states.

    Symbols may also come by name, and missing ones become variables. The other keywords go to its `CustomOpProp`, as
    strings.
    """
    named = {key: kwargs.pop(key) for key, value in list(kwargs.items()) if isinstance(value, Symbol)}
    annotations = {key: kwargs.pop(key) for key in list(kwargs) if is_annotation(full_key(key))}
    op = custom.Custom.from_attributes(kwargs)
    return Symbol._create(op, op.arrange(data, named), "custom", name, attr, out, annotations)
