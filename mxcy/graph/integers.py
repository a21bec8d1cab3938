"""Whether a graph that was bound to floats can take integers in their place, so that large ids stay exact."""

from collections.abc import Collection, Mapping, Sequence

from mxcy._core.array import Spec
from mxcy.base import MXNetError
from mxcy.graph.node import Entry, Node, in_order

# Beside those that reshape, the operators that only pick values or move them. Arithmetic on integers would round.
_MOVING = {"Concat", "SliceChannel", "SwapAxis", "repeat", "reverse", "slice", "slice_axis", "slice_like", "stack"}
_MOVING |= {"take", "tile", "transpose"}


def integers_to_keep(
    heads: Sequence[Entry], bound: Mapping[Entry, Spec], offered: Mapping[Entry, Spec], wanted: Collection[Entry]
) -> dict[Entry, Spec]:
    """Return those of the `offered` integer variables that give the same results as their `bound` floats would."""
    steps = [node for node in in_order(heads) if node.op]
    specs = dict(bound)
    for node in steps:
        specs.update(zip(node.outputs, _infer(node, specs, {})))

    def are_harmless(integers: Mapping[Entry, Spec]) -> bool:
        changed = dict(integers)
        differentiated = any(entry in wanted for entry in integers)
        for node in steps:
            if not any(entry in changed for entry in node.inputs):
                continue
            try:
                results = _infer(node, specs, changed)
            except MXNetError:
                return False
            news = {entry: spec for entry, spec in zip(node.outputs, results) if spec is not specs[entry]}
            if news and not (node.op.reshapes or node.op.name in _MOVING):
                return False
            if differentiated and node.op.name == "Cast" and results[0].dtype.kind == "f":
                return False
            changed |= news
        return not any(head in changed for head in heads)

    if are_harmless(offered):
        return dict(offered)
    kept: dict[Entry, Spec] = {}
    for entry, spec in offered.items():
        if are_harmless({**kept, entry: spec}):
            kept[entry] = spec
    return kept


def _infer(node: Node, specs: Mapping[Entry, Spec], changed: Mapping[Entry, Spec]) -> tuple[Spec, ...]:
    inputs = tuple(changed.get(entry) or specs[entry] for entry in node.inputs)
    try:
        return node.op.infer(inputs, next(iter(specs.values())).ctx)
    except MXNetError as error:
        raise MXNetError(f"{error} (in {node.name!r})") from None
