"""Patterns that have a faster form. Each rule is general, and is tested against eager execution."""

from collections.abc import Collection, Sequence

from mxcy.graph.node import Entry, Node, transform
from mxcy.graph.rewrites import batch_norm, layout, lookups, products, softmax, transposes
from mxcy.graph.rewrites.pattern import Readers, Rule

# Applied before differentiation, so what they make has a gradient, and a fast one.
EARLY: tuple[Rule, ...] = (
    batch_norm.fold_batch_norm,
    lookups.pool_lookup,
    lookups.join_lookups,
    products.activate_in_tile,
    products.sum_products,
    products.touch_rows_only,
    softmax.fuse_attention,
    softmax.fuse_cross_entropy,
    transposes.transpose_in_product,
)
# Applied after those, because it hides a layer behind a transposition.
LAYOUT: tuple[Rule, ...] = (layout.keep_channels_last,)
# Applied to both passes together.
LATE: tuple[Rule, ...] = (
    lookups.scale_while_scattering,
    lookups.scatter_together,
    products.select_in_tiles,
    products.multiply_kept_columns,
    products.transpose_for_dense_readers,
)


def rewrite(heads: Sequence[Entry], rules: Sequence[Rule], wanted: Collection[Entry] = ()) -> list[Entry]:
    """Apply the first rule that accepts, at each node from the inputs up. `wanted` variables will get gradients."""
    readers = Readers(heads, wanted)

    def visit(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        if node.op is None:
            return node.outputs
        fresh = Node(node.op, inputs, node.name, specs=[entry._spec for entry in node.outputs])
        results = next(filter(None, (rule(fresh, readers) for rule in rules)), fresh.outputs)
        for old, new in zip(node.outputs, results):
            readers.move(old, new)
            new.node.name = new.node.name or node.name
        return results

    return transform(heads, visit)
