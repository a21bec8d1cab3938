"""What rewrite rules share."""

from collections.abc import Callable, Sequence

from mxcy.graph.node import Entry, Node
from mxcy.ops.view import View

# Whether nothing but the node at hand reads an entry, so that replacing the node makes the entry unnecessary.
IsPrivate = Callable[[Entry], bool]
# Returns what stands for the node's outputs, in the same specs, or None to leave the node as it is.
Rule = Callable[[Node, IsPrivate], Sequence[Entry] | None]


def private_source(entry: Entry, is_private: IsPrivate) -> Node | None:
    """Return the node that makes `entry`, looking through changes of shape, if nothing else reads them."""
    while is_private(entry):
        node = entry.node
        if type(node.op) is not View or node.inputs[0].size != entry.size:
            return node
        entry = node.inputs[0]
    return None
