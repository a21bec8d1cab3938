"""A symbol as a table or as a picture. Also known as `mx.viz`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from mxcy.base import import_extra
from mxcy.graph.infer import infer_shapes, infer_types
from mxcy.graph.naming import Variables, annotations_of
from mxcy.graph.node import Entry, Node, in_order
from mxcy.ops.inference import Shape
from mxcy.symbol import Symbol

__all__ = ["plot_network", "print_summary"]

Shapes = Mapping[str, Sequence[int]]

_WEIGHT_NAME = re.compile(r"(?:^|[_.])(?:weight|bias|gamma|beta|(?:moving|running)_(?:mean|var))$")
_HEADINGS = ("Layer (type)", "Output Shape", "Param #", "Previous Layer")
_VARIABLE_COLOUR, _WEIGHTED_COLOUR, _PLAIN_COLOUR = "#b8e0d2", "#f6bd9b", "#d6e4f0"


def _variables_of(symbol: Symbol) -> Variables:
    if not isinstance(symbol, Symbol):
        raise TypeError(f"Expected a Symbol, not {type(symbol).__name__}.")
    return Variables(symbol._heads)


def _is_weight(node: Node) -> bool:
    return node.op is None and bool(_WEIGHT_NAME.search(node.name))


def _without_batch(shape: Shape) -> str:
    return "x".join(map(repr, (shape.dims or ())[1:]))


def print_summary(
    symbol: Symbol,
    shape: Shapes | None = None,
    line_length: int = 120,
    positions: Sequence[float] = (0.44, 0.64, 0.74, 1.0),
) -> None:
    """Print each layer with its output shape, less the batch axis, its number of parameters and its inputs.

    `shape` gives the shapes of the data by name. Every other argument that is no label counts as a parameter, once; a
    count that does not follow from the shapes is shown as "?". `positions` are where the four columns end, as
    fractions of `line_length` or in characters.
    """
    variables = _variables_of(symbol)
    if len(positions) != len(_HEADINGS):
        raise ValueError(f"positions needs one number for each of the {len(_HEADINGS)} columns.")
    ends = [int(end * line_length if positions[-1] <= 1 else end) for end in positions]
    given = variables.match(shape or {})
    shapes = infer_shapes(symbol._heads, given)
    parameters = {
        entry
        for entry in variables.arguments
        if _is_weight(entry.node) or (given and entry not in given and not entry.node.name.endswith("label"))
    }
    hidden, uncounted = parameters | set(variables.auxiliary), set(parameters)

    def count(entries: set[Entry]) -> str:
        known = all(shapes[entry].complete for entry in entries)
        return str(sum(shapes[entry].size for entry in entries)) if known else "?"

    def line(*cells: str) -> str:
        text = ""
        for cell, end in zip(cells, ends):
            text = (text + cell)[: end - 1].ljust(end)
        return text.rstrip()

    layers = []
    for node in in_order(symbol._heads):
        if node.outputs[0] not in hidden:
            own = uncounted.intersection(node.inputs)
            uncounted -= own
            first, *others = [entry.node.name for entry in node.inputs if entry not in hidden] or [""]
            title = f"{node.name}({node.op.name if node.op else 'null'})"
            rows = [(title, _without_batch(shapes[node.outputs[0]]), count(own), first)]
            layers.append("\n".join(line(*row) for row in rows + [("", "", "", name) for name in others]))
    thin, thick = "_" * line_length, "=" * line_length
    body = f"\n{thin}\n".join(layers)
    print(thin, line(*_HEADINGS), thick, body, thick, f"Total params: {count(parameters)}", thin, sep="\n")


def plot_network(
    symbol: Symbol,
    title: str = "plot",
    save_format: str = "pdf",
    shape: Shapes | None = None,
    dtype: Mapping[str, DTypeLike] | None = None,
    node_attrs: Mapping[str, str] | None = None,
    hide_weights: bool = True,
) -> Any:
    """Return a `graphviz.Digraph` of the symbol, with its data flowing upwards. This needs the `viz` extra.

    With `shape` or `dtype`, which describe the data by name, the edges show theirs. `node_attrs` are Graphviz
    attributes for every node. `hide_weights` leaves out variables with names such as "fc_weight".
    """
    graphviz = import_extra("graphviz", "viz")
    variables = _variables_of(symbol)
    shapes = None if shape is None else infer_shapes(symbol._heads, variables.match(shape))
    types = None if dtype is None else infer_types(symbol._heads, variables.match(dtype))

    def label(lines: Sequence[str]) -> str:
        # Graphviz gives a meaning to backslashes, to entities, and to a label in angle brackets.
        return graphviz.nohtml("\\n".join(graphviz.escape(text.replace("&", "&amp;")) for text in lines))

    def facts(entry: Entry) -> str:
        known_type = types and types[entry].dtype
        return f"{_without_batch(shapes[entry]) if shapes else ''} {'' if known_type is None else known_type}".strip()

    picture = graphviz.Digraph(graphviz.escape(title), format=save_format, graph_attr={"rankdir": "BT"})
    shown = [node for node in in_order(symbol._heads) if not (hide_weights and _is_weight(node))]
    # Numbers, since names need not be unique, and a colon in one would mean a port.
    ids = {node: str(number) for number, node in enumerate(shown)}
    for node in shown:
        lines, look = [node.name], {"shape": "oval", "fillcolor": _VARIABLE_COLOUR}
        if node.op:
            annotations = annotations_of(node.attrs)
            lines += [node.op.name, *(f"{key}={text}" for key, text in node.attrs.items() if key not in annotations)]
            weighted = any(_is_weight(entry.node) for entry in node.inputs)
            look = {"shape": "box", "fillcolor": _WEIGHTED_COLOUR if weighted else _PLAIN_COLOUR}
        picture.node(ids[node], **{"label": label(lines), "style": "filled", **look, **(node_attrs or {})})
        for entry in node.inputs:
            if entry.node in ids:
                picture.edge(ids[entry.node], ids[node], label=facts(entry) or None)
    return picture
