"""From a checkpoint, in any of its forms, to the graph and the weights that prediction needs."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from mxcy import ndarray as nd
from mxcy import symbol as sym
from mxcy._files import StrPath
from mxcy.base import MXNetError
from mxcy.context import Context
from mxcy.graph.json import from_json
from mxcy.graph.node import Entry, Node, transform
from mxcy.ops.elementwise import Copy
from mxcy.ops.legacy import SVMOutput
from mxcy.ops.loss import Supervised

Buffer = bytes | bytearray | memoryview
Graph = sym.Symbol | StrPath | Buffer
Weights = Mapping[str, Any] | StrPath | Buffer


def as_names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def read_graph(source: Graph, outputs: str | Sequence[str] | None) -> sym.Symbol:
    """Return the graph up to `outputs`, or else whole, without the labels that only its gradients would read."""
    if isinstance(source, Buffer):
        source = sym.Symbol(from_json(bytes(source)))
    graph = source if isinstance(source, sym.Symbol) else sym.load(os.fspath(source))
    if outputs is not None:
        inner = graph.get_internals()
        known = set(inner.list_outputs())
        names = [name if name in known else f"{name}_output" for name in as_names(outputs)]
        if not names or not known.issuperset(names):
            raise ValueError(
                f"outputs={outputs!r} must name outputs of the graph, such as {inner.list_outputs()[-5:]}."
            )
        graph = sym.Group([inner[name] for name in names])
    return sym.Symbol(transform(graph._heads, _without_label))


def _without_label(node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
    if isinstance(node.op, SVMOutput):
        return Node(Copy(), inputs[:1], node.name).outputs
    if isinstance(node.op, Supervised):
        # Its output does not depend on the label, and the data has a shape that is allowed there.
        inputs = (inputs[0], inputs[0])
    return (Node(node.op, inputs, node.name, node.attrs) if node.op else node).outputs


def read_weights(source: Weights, names: Collection[str], ctx: Context) -> dict[str, nd.NDArray]:
    """Return those of `names` that the source has, as arrays on `ctx` that nobody else can change."""
    if isinstance(source, Mapping):
        saved = source
    else:
        saved = (nd.load_frombuffer(source) if isinstance(source, Buffer) else nd.load(os.fspath(source))) or {}
        if not isinstance(saved, Mapping):
            raise MXNetError("The parameters are not those of a checkpoint: their arrays have no names.")
    weights = {}
    for key, array in saved.items():
        if (name := key[4:] if key.startswith(("arg:", "aux:")) else key) in names:
            is_lent = saved is source
            weights[name] = nd.array(array, ctx, getattr(array, "dtype", None)) if is_lent else array.as_in_context(ctx)
    if saved and not weights and len(names) > 1:
        raise MXNetError(
            f"None of the parameters, such as {next(iter(saved))!r}, is a variable of the graph. "
            "Use the files that `export` or `save_checkpoint` wrote together, not that of `save_parameters`."
        )
    return weights
