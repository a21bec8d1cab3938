"""Constants with open lengths, such as `zeros((0, 8))`, in a model whose inputs vary in shape."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mxcy.base import MXNetError
from mxcy.graph.infer import close_shapes, is_open
from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.onnx._export.builder import WRITERS, Builder, Tensor, writes
from mxcy.ops.elementwise import Fill
from mxcy.ops.operator import Operator


class FillLike(Operator):
    """A `fill` of which each axis in `axes` is as long as that in `sources` of the input at the same position."""

    name, variadic = "_fill_like", True
    fill: Fill
    axes: tuple[int, ...]
    sources: tuple[int, ...]

    def infer(self, inputs: Any, ctx: Any = None) -> Any:
        return self.fill.infer((), ctx)


@writes(FillLike.name)
def _fill_like(g: Builder, op: FillLike, *inputs: Tensor) -> Any:
    lengths = {axis: g.length(x, source) for axis, source, x in zip(op.axes, op.sources, inputs)}
    return WRITERS[op.fill.name](g, op.fill, *(lengths.get(axis, n) for axis, n in enumerate(op.fill.shape)))


def following_inputs(
    heads: Sequence[Entry],
    closed: Sequence[Entry],
    variables: Sequence[Entry],
    declared: Mapping[str, Sequence[Any]],
    typed: Mapping[str, Entry],
) -> list[Entry]:
    """Tie each open length of a constant, such as a first state, to the axis of an input that decides it."""

    def closed_with(changes: Mapping[tuple[str, int], int]) -> Iterator[Node]:
        def shape(name: str) -> tuple[int, ...]:
            return tuple(n + changes.get((name, axis), 0) for axis, n in enumerate(typed[name].shape))

        return iter(in_order(close_shapes(heads, {each: shape(each.node.name) for each in variables})))

    # Inputs have to grow together, so an axis is told apart by its position, and by its length if that is enough.
    free = [(name, axis) for name, shape in declared.items() for axis, n in enumerate(shape) if isinstance(n, str)]
    lengths = {pair: typed[pair[0]].shape[pair[1]] for pair in free}
    growths: list[dict[tuple[str, int], int]] = [{pair: 1 + pair[1] for pair in free}, lengths]
    for growth in growths:
        try:
            grown = dict(zip(in_order(closed), closed_with(growth)))
            break
        except MXNetError:
            if growth is growths[-1]:
                raise
    open_nodes = {node for node, original in zip(in_order(closed), in_order(heads)) if is_open(original)}
    inputs = {each.node.name: each for each in variables}

    def tie(node: Node, operands: tuple[Entry, ...]) -> Sequence[Entry]:
        if node not in open_nodes:
            return (Node(node.op, operands, node.name) if node.op else node).outputs
        if not isinstance(node.op, Fill):
            raise MXNetError(f"{node.op.name} {node.name!r} cannot be exported with an open length that may vary.")
        ties: dict[int, tuple[str, int]] = {}
        for axis, (before, after) in enumerate(zip(node.op.shape, grown[node].op.shape)):
            matches = [pair for pair in free if (lengths[pair], growth[pair]) == (before, after - before)]
            if after != before and (not matches or len({name for name, _ in matches}) < len(matches)):
                raise MXNetError(f"Cannot tell which input axis {node.name!r} follows. Give in_shapes unequal lengths.")
            ties |= {axis: matches[0]} if after != before else {}
        op = FillLike(node.op, tuple(ties), tuple(axis for _, axis in ties.values())) if ties else node.op
        return Node(op, [inputs[name] for name, _ in ties.values()], node.name).outputs

    return transform(closed, tie)
