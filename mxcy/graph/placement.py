"""`group2ctx`: the device on which each node of a graph runs."""

from collections.abc import Mapping, Sequence

from mxcy.context import Context
from mxcy.graph.node import Entry, in_order


def places_of(heads: Sequence[Entry], ctx: Context, group2ctx: Mapping[str, Context] | None) -> dict[str, Context]:
    """Return the context of each node by its name, or nothing if that is `ctx` for all of them."""
    if not group2ctx or all(place == ctx for place in group2ctx.values()):
        return {}
    groups = {node.name: node.attrs.get("__ctx_group__") or node.attrs.get("ctx_group") for node in in_order(heads)}
    return {name: group2ctx.get(group or "", ctx) for name, group in groups.items()}
