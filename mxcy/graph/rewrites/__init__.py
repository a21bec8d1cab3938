"""Patterns that have a faster form. They are replaced before differentiation."""

from collections import Counter
from collections.abc import Sequence

from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.graph.rewrites import batch_norm, lookups, products
from mxcy.graph.rewrites.pattern import Rule

RULES: tuple[Rule, ...] = (
    batch_norm.fold_batch_norm,
    lookups.pool_lookup,
    lookups.join_lookups,
    products.activate_in_tile,
    products.sum_products,
    products.touch_rows_only,
)
# Their results have no gradient.
FORWARD_RULES: tuple[Rule, ...] = (products.select_in_tiles,)


def rewrite(heads: Sequence[Entry], differentiated: bool) -> list[Entry]:
    """Apply the first rule that accepts, at each node from the inputs up."""
    rules = RULES if differentiated else RULES + FORWARD_RULES
    uses = Counter([*heads, *(entry for node in in_order(heads) for entry in node.inputs)])

    def is_private(entry: Entry) -> bool:
        return uses[entry] <= 1

    def visit(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if node.op is None:
            return node.outputs
        fresh = Node(node.op, inputs, node.name, specs=[entry._spec for entry in node.outputs])
        results = next(filter(None, (rule(fresh, is_private) for rule in rules)), fresh.outputs)
        for old, new in zip(node.outputs, results):
            uses[new] += uses[old]
            new.node.name = new.node.name or node.name
        return results

    return transform(heads, visit)
