"""Placing a plan's dense temporaries in one arena, so that a value's memory is reused once nothing will read it."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Sequence

from mxcy.graph.lower import binding_of, root_of
from mxcy.graph.node import Entry, Node
from mxcy.ops.optimizer import Update

_ALIGNMENT = 64


def _overwritable(node: Node, dying: Collection[Entry]) -> Entry | None:
    """Return a temporary that the node's only output may replace while the node runs."""
    # An update is in place only for its weight: it would have to copy a gradient aside, and refuses a state.
    is_update = isinstance(node.op, Update) or node.op.mutated
    if len(node.outputs) != 1 or is_update or not binding_of(node).kernel.in_place:
        return None
    spec = node.outputs[0]._spec
    for root in map(root_of, node.inputs):
        readings = (entry for entry in node.inputs if root_of(entry) is root)
        if root in dying and root.size == spec.size and all(entry._spec is spec for entry in readings):
            return root
    return None


def place(waves: Sequence[Sequence[Node]], temporaries: Collection[Entry], reuse: bool) -> tuple[dict[Entry, int], int]:
    """Return each temporary's offset in the arena, and the arena's size, in bytes."""
    last_wave = {
        root_of(entry): time for time, wave in enumerate(waves) for node in wave for entry in node.inputs + node.outputs
    }
    deaths: dict[int, set[Entry]] = defaultdict(set)
    for entry in temporaries if reuse else ():
        deaths[last_wave[entry]].add(entry)

    offsets: dict[Entry, int] = {}
    live: list[tuple[int, int]] = []
    arena_size = 0

    def extent(entry: Entry) -> tuple[int, int]:
        return offsets[entry], offsets[entry] + -(-entry._spec.nbytes // _ALIGNMENT) * _ALIGNMENT

    def first_gap(size: int) -> int:
        position = 0
        for begin, end in live:
            if begin - position >= size:
                break
            position = end
        return position

    for time, wave in enumerate(waves):
        for node in wave:
            for entry in filter(temporaries.__contains__, node.outputs):
                if len(wave) == 1 and (replaced := _overwritable(node, deaths[time])):
                    offsets[entry] = offsets[replaced]
                    deaths[time].remove(replaced)
                    continue
                offsets[entry] = first_gap(entry._spec.nbytes) if reuse else arena_size
                bisect.insort(live, extent(entry))
                arena_size = max(arena_size, extent(entry)[1])
        for entry in deaths[time]:
            live.remove(extent(entry))
    return offsets, arena_size
