"""What rewrite rules share."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from mxcy.base import DENSE
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.binary import ADD, MULTIPLY, Binary
from mxcy.ops.operator import Operator
from mxcy.ops.view import View


class Readers:
    """The operators that read each entry. Replacing an entry's readers makes the entry unnecessary."""

    def __init__(self, heads: Sequence[Entry], wanted: Collection[Entry]) -> None:
        self._wanted = wanted
        self._of: dict[Entry, list[Operator | None]] = defaultdict(list)
        for head in heads:
            self._of[head].append(None)
        for node in in_order(heads):
            for entry in node.inputs:
                self._of[entry].append(node.op)

    def move(self, old: Entry, new: Entry) -> None:
        self._of[new] += self._of[old]

    def is_private(self, entry: Entry) -> bool:
        """Whether nothing but the node at hand reads `entry`."""
        return len(self._of[entry]) <= 1

    def needs_gradient(self, entry: Entry) -> bool:
        """Whether the backward pass, which is still to be made, will ask for the gradient of `entry`."""
        return any(node.outputs[0] in self._wanted for node in in_order([entry]))

    def of(self, entry: Entry) -> Sequence[Operator | None]:
        """None stands for being a result of the graph."""
        return self._of[entry]


# Returns what stands for the node's outputs, in the same specs, or None to leave the node as it is.
Rule = Callable[[Node, Readers], Sequence[Entry] | None]


def private_source(entry: Entry, readers: Readers) -> Node | None:
    """Return the node that makes `entry`, looking through changes of shape, if nothing else reads them."""
    while readers.is_private(entry):
        node = entry.node
        if type(node.op) is not View or node.inputs[0].size != entry.size:
            return node
        entry = node.inputs[0]
    return None


def factors_of(node: Node | None) -> tuple[Entry, ...]:
    """Return the two dense operands of an elementwise product, or nothing if the node is not one."""
    if node is None or not isinstance(node.op, Binary) or node.op.function is not MULTIPLY:
        return ()
    return node.inputs if all(entry.stype == DENSE for entry in node.inputs) else ()


def is_plain_sum(node: Node) -> bool:
    """Whether the node adds two arrays of one shape, into a dense one."""
    is_sum = isinstance(node.op, Binary) and node.op.function is ADD
    return is_sum and node.inputs[0].shape == node.inputs[1].shape and node.outputs[0].stype == DENSE
