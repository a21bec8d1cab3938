"""Joining elementwise operators into chains, which make one pass over memory."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from mxcy.base import DENSE
from mxcy.context import same_memory
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.elementwise import Chain, Elementwise, Fill, Formula, Stretch, renumbered

# What the elementwise kernel has room for.
_MOST_INPUTS, _MOST_OUTPUTS, _MOST_REGISTERS = 16, 8, 64


def _is_fusable(node: Node) -> bool:
    # Narrower types round after every operator, which a chain would not.
    if not isinstance(node.op, Elementwise) or len(node.op.steps) != 1:
        return False
    dtype = node.outputs[0].dtype
    alike = all(entry.stype == DENSE and entry.dtype == dtype for entry in node.inputs + node.outputs)
    nearby = all(same_memory(entry._spec.ctx, node.outputs[0]._spec.ctx) for entry in node.inputs)
    return alike and nearby and dtype in (np.float32, np.float64)


def _is_free(node: Node) -> bool:
    """Whether the node costs nothing inside a chain, so that every reader may as well have its own."""
    return isinstance(node.op, Fill | Stretch) and _is_fusable(node)


def _registers(formula: Formula) -> int:
    return 1 + sum(map(_registers, formula[1:])) if isinstance(formula, tuple) else int(isinstance(formula, float))


class _Group:
    """The nodes of one chain. Only the last one may be read by nodes outside it, so fusing makes no cycle."""

    def __init__(self, last: Node) -> None:
        self.last, self.members, self.kept = last, {last}, [last]
        self.shape = last.outputs[0].shape

    def inputs(self) -> list[Entry]:
        read = (entry for node in self.ordered() for entry in node.inputs)
        return list(dict.fromkeys(entry for entry in read if entry.node not in self.members))

    def ordered(self) -> list[Node]:
        outside = {entry for node in self.members for entry in node.inputs if entry.node not in self.members}
        return in_order(self.last.outputs, outside)

    def admit(self, node: Node, keep: bool) -> bool:
        self.members.add(node)
        inputs = len(self.inputs())
        registers = inputs + sum(len(each.op.scalars) + _registers(each.op.steps[0]) for each in self.members)
        if inputs > _MOST_INPUTS or registers > _MOST_REGISTERS or len(self.kept) + keep > _MOST_OUTPUTS:
            self.members.remove(node)
            return False
        self.kept += [node] * keep
        return True

    def chain(self) -> Chain:
        nodes, inputs = self.ordered(), self.inputs()
        scalars = [scalar for node in nodes for scalar in node.op.scalars]
        numbers = {entry: number for number, entry in enumerate(inputs)}
        numbers |= {node.outputs[0]: len(inputs) + len(scalars) + step for step, node in enumerate(nodes)}
        formulas, next_scalar = [], len(inputs)
        for node in nodes:
            own_scalars = range(next_scalar, next_scalar := next_scalar + len(node.op.scalars))
            formulas.append(renumbered(node.op.steps[0], [*(numbers[entry] for entry in node.inputs), *own_scalars]))
        # As text, since the operand 1 and the constant 1.0 are equal to Python, and operators are shared when equal.
        return Chain(
            repr(formulas),
            tuple(nodes.index(node) for node in self.kept),
            self.shape,
            self.last.outputs[0].dtype,
            tuple(scalars),
            ", ".join(node.op.name for node in nodes),
        )


def _groups(order: Sequence[Node], heads: Collection[Entry]) -> list[_Group]:
    readers = defaultdict(list)
    for node in order:
        for entry in node.inputs:
            readers[entry.node].append(node)
    groups: list[_Group] = []
    homes: dict[Node, list[_Group]] = defaultdict(list)
    for node in filter(_is_fusable, reversed(order)):
        around = list(dict.fromkeys(group for reader in readers[node] for group in homes[reader]))
        is_head = node.outputs[0] in heads
        enclosed = all(homes[reader] for reader in readers[node])
        if _is_free(node):
            homes[node] = [group for group in around if group.admit(node, False)]
            if enclosed and len(homes[node]) == len(around) and not is_head:
                continue
        elif (
            enclosed
            and len(around) == 1
            and around[0].shape == node.outputs[0].shape
            and around[0].admit(node, is_head)
        ):
            homes[node] = around
            continue
        groups.append(_Group(node))
        homes[node].append(groups[-1])
    return groups


def fuse_elementwise(heads: Sequence[Entry], boundary: Collection[Entry]) -> list[Entry]:
    """Return the graph from `boundary` to `heads` with chains in place of its runs of elementwise operators."""
    order = in_order(heads, boundary)
    groups = {group.last: group for group in _groups(order, set(heads))}
    images = {entry: entry for entry in boundary}
    for node in order:
        group = groups.get(node)
        if group and len(group.members) > 1:
            op, inputs, outputs = group.chain(), group.inputs(), [kept.outputs[0] for kept in group.kept]
        elif group or not _is_fusable(node):
            op, inputs, outputs = node.op, list(node.inputs), list(node.outputs)
        else:
            continue
        fused = Node(op, [images[entry] for entry in inputs], node.name, specs=[entry._spec for entry in outputs])
        images.update(zip(outputs, fused.outputs))
    return [images[head] for head in heads]
