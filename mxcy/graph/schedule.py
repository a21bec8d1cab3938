"""The order in which a plan's steps run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from mxcy.base import DENSE
from mxcy.graph.lower import is_pure, is_view, lane_of, root_of
from mxcy.graph.node import Entry, Node, in_order


def _sinks_early(nodes: Sequence[Node]) -> Iterator[Node]:
    """Move each node that nothing reads, such as a weight's gradient, up to its inputs, so that those die young."""
    sources = {node: {root_of(entry).node for entry in node.inputs} for node in nodes}
    read = set().union(*sources.values())
    sinks_of = defaultdict(list)
    for node in nodes:
        if node not in read and is_pure(node.op):
            for source in sources[node] & sources.keys():
                sinks_of[source].append(node)
    missing = Counter(sink for sinks in sinks_of.values() for sink in sinks)
    for node in nodes:
        if node not in missing:
            yield node
        for sink in sinks_of[node]:
            missing[sink] -= 1
            if not missing[sink]:
                yield sink


def schedule(heads: Sequence[Entry], boundary: Collection[Entry], reorder: bool) -> list[list[Node]]:
    """Return waves of nodes that do not depend on each other. Views take no step.

    Steps with sparse results are hard to spread over threads, and come in families, one for each table. So they wait
    until a dense step needs one, and then run side by side.
    """
    nodes = [node for node in in_order(heads, boundary) if not is_view(node.outputs[0])]
    if not reorder:
        return [[node] for node in nodes]
    waves: list[list[Node]] = []
    postponed: dict[Node, int] = {}

    def flush() -> None:
        levels = defaultdict(list)
        for node, level in postponed.items():
            levels[level, lane_of(node)].append(node)
        waves.extend(levels[key] for key in sorted(levels, key=lambda key: key[0]))
        postponed.clear()

    for node in _sinks_early(nodes):
        awaited = [postponed[entry.node] for entry in node.inputs if entry.node in postponed]
        pure = is_pure(node.op)
        if pure and all(entry.stype != DENSE for entry in node.outputs) and lane_of(node):
            postponed[node] = max(awaited, default=-1) + 1
            continue
        if awaited or not pure:
            flush()
        waves.append([node])
    flush()
    return waves
