"""Finding the layers of a graph that can work in int8, and rebuilding the graph around them."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxcy import symbol
from mxcy.graph.node import Entry, Node, in_order, transform
from mxcy.ops import int8
from mxcy.ops.convolution import Convolution, Pooling
from mxcy.ops.matrix import FullyConnected
from mxcy.ops.normalization import BatchNorm
from mxcy.ops.operator import Operator
from mxcy.symbol.compose import make_node


@dataclass
class Layer:
    """A convolution or fully connected layer, with the batch norm and the ReLU after it that end in `result`."""

    node: Node
    weight: np.ndarray
    bias: np.ndarray
    result: Entry
    relu: bool = False


class Layers:
    """The layers of a graph, by their results. `values` holds its parameters."""

    def __init__(self, heads: Sequence[Entry], values: Mapping[str, Any], is_excluded: Callable[[Node], bool]) -> None:
        self.heads, self._values, self._is_excluded = heads, values, is_excluded
        order = in_order(heads)
        self._readers: dict[Entry, list[Node | None]] = defaultdict(list, {head: [None] for head in heads})
        for node in order:
            for entry in node.inputs:
                self._readers[entry].append(node)
        self.by_result = {layer.result: layer for node in order if (layer := self._layer_at(node))}

    def _parameters(self, node: Node) -> list[np.ndarray]:
        """Return the values of all inputs but the first, or nothing unless they are all float32 parameters."""
        arrays: list[Any] = [None if entry.node.op else self._values.get(entry.node.name) for entry in node.inputs[1:]]
        if any(array is None or array.dtype != np.float32 or array.stype != "default" for array in arrays):
            return []
        return [array.asnumpy() for array in arrays]

    def only_reader(self, entry: Entry) -> Node | None:
        node, *others = self._readers[entry] or [None]
        return None if others or node is None or self._is_excluded(node) else node

    def _layer_at(self, node: Node) -> Layer | None:
        # Groups are too narrow for the int8 loops to gain anything.
        is_product = type(node.op) in (Convolution, FullyConnected) and getattr(node.op, "num_group", 1) == 1
        if not is_product or self._is_excluded(node) or not (values := self._parameters(node)):
            return None
        if not 0 < math.prod(values[0].shape[1:]) < int8.LARGEST_FILTER:
            return None
        layer = Layer(node, values[0], np.zeros(len(values[0])) if node.op.no_bias else values[1], node.outputs[0])
        if (after := self.only_reader(layer.result)) and type(after.op) is BatchNorm:
            self._fold(layer, after)
        if (after := self.only_reader(layer.result)) and "relu" in (after.op.name, getattr(after.op, "act_type", "")):
            layer.relu, layer.result = True, after.outputs[0]
        if not (np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all()):
            raise ValueError(f"The parameters of {node.name!r} are not finite.")
        return layer

    def _fold(self, layer: Layer, norm: Node) -> None:
        op, ndim = layer.node.op, layer.weight.ndim
        is_last = op.channels_last if isinstance(op, Convolution) else op.flatten
        axes = (-1, ndim - 1) if is_last else (1, 1 - ndim) if isinstance(op, Convolution) else (-1,)
        if norm.op.axis in axes and not norm.op.output_mean_var and (values := self._parameters(norm)):
            gamma, beta, mean, variance = values
            scale = norm.op.scale(gamma, (variance + norm.op.eps) ** -0.5)
            layer.weight, layer.bias = (layer.weight.T * scale).T, (layer.bias - mean) * scale + beta
            layer.result = norm.outputs[0]

    def path_to(self, layer: Layer) -> list[Entry]:
        """Return the entries up to a layer's input that can all be codes, since only pooling lies between them."""
        path = [layer.node.inputs[0]]
        while (node := path[0].node).op and self.only_reader(path[0]) and not self._is_excluded(node):
            pools = type(node.op) is Pooling and int8.Int8Pooling.stands_for(node.op)
            if not (pools or node.op.name in ("Flatten", "Reshape") or _is_idle_dropout(node.op)):
                break
            path.insert(0, node.inputs[0])
        return path

    def measured_for(self, layer: Layer) -> Entry:
        """Return the entry whose values the grid of a layer's input must hold. A mean needs those before it."""
        path = self.path_to(layer)
        means = (
            entry for entry, pooled in itertools.pairwise(path) if getattr(pooled.node.op, "pool_type", "") == "avg"
        )
        return next(means, path[-1])


def _is_idle_dropout(op: Any) -> bool:
    return bool(op.name == "Dropout" and op.mode == "training")


def quantized_filters(weight: np.ndarray, channels_last: bool, per_filter: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 weights and each filter's scale, which is just large enough for the kernel's fast loop."""
    filters = (weight if channels_last else np.moveaxis(weight, 1, -1)).reshape(len(weight), -1)
    # Rounding can add a half to each of four weights.
    scale = np.maximum(np.abs(filters).max(1) / 127, int8.peak_sums(filters) / (int8.HEADROOM - 2))
    scale = np.maximum(scale if per_filter else np.full_like(scale, scale.max()), 1e-30).astype(np.float32)
    return np.rint(weight.T / scale).T.astype(np.int8), scale


class Rebuilt:
    """The graph with its layers in int8, and their new parameters. With no `grids`, each row gets its own."""

    def __init__(self, layers: Layers, grids: Mapping[Entry, np.ndarray], per_filter: bool) -> None:
        self._layers, self._grids, self._per_filter = layers, grids, per_filter
        self.values: dict[str, np.ndarray] = {}
        self._images: dict[Entry, Entry] = {}
        self._codes: dict[Entry | tuple[Entry, str], tuple[Entry, Entry]] = {}
        self._operands: dict[Entry, list[Entry]] = {}
        self._names = Counter(node.name for node in in_order(layers.heads))
        self.symbol = symbol.Symbol(transform(layers.heads, self._visit))

    def _name(self, stem: str) -> str:
        """Return a name that no node has."""
        self._names[stem] += 1
        return stem if self._names[stem] == 1 else self._name(f"{stem}{self._names[stem]}")

    def _parameter(self, stem: str, values: np.ndarray) -> Entry:
        self.values[name := self._name(stem)] = values
        return symbol.var(name, shape=values.shape, dtype=values.dtype)._heads[0]

    def _apply(self, op: Operator, inputs: Sequence[Entry], stem: str) -> Entry:
        return make_node(op, inputs, stem, self._name(stem), {}).outputs[0]

    def _visit(self, node: Node, inputs: tuple[Entry, ...]) -> Sequence[Entry]:
        results: Sequence[Entry] = (Node(node.op, inputs, node.name, dict(node.attrs)) if node.op else node).outputs
        if layer := self._layers.by_result.get(node.outputs[0]):
            op, stem = layer.node.op, layer.node.name
            weight, scale = quantized_filters(layer.weight, getattr(op, "channels_last", True), self._per_filter)
            values = {"weight": weight, "scale": scale, "bias": layer.bias.astype(np.float32)}
            parameters = [self._parameter(f"{stem}_quantized_{role}", each) for role, each in values.items()]
            codes_and_grid = self._input_of(layer) if self._grids else self._measured_input_of(layer)
            self._operands[layer.result] = [*codes_and_grid, *parameters]
            results = [self._in_int8(layer), *results[1:]]
            results[0].node.name = node.name
        self._images.update(zip(node.outputs, results))
        return results

    def _in_int8(self, layer: Layer, *out_grid: Entry) -> Entry:
        kind = int8.Int8Convolution if isinstance(layer.node.op, Convolution) else int8.Int8FullyConnected
        attributes = {name: value for name, value in layer.node.op.attributes.items() if name in kind.fields}
        op = kind(relu=layer.relu, encode=bool(out_grid), **attributes)
        return self._apply(op, [*self._operands[layer.result], *out_grid], f"quantized_{layer.node.name}")

    def _measured_input_of(self, layer: Layer) -> tuple[Entry, Entry]:
        """Return the codes of a layer's input, and a grid for each of its rows, so that none depends on the others."""
        source, per = layer.node.inputs[0], "example" if getattr(layer.node.op, "flatten", True) else "row"
        if (source, per) not in self._codes:
            values, stem = self._images[source], source.node.name
            grid = self._apply(int8.Grid(per), [values], f"{stem}_grid")
            self._codes[source, per] = self._apply(int8.Encode(), [values, grid], f"{stem}_codes"), grid
        return self._codes[source, per]

    def _input_of(self, layer: Layer) -> tuple[Entry, Entry]:
        """Return the codes of a layer's input, and their calibrated grid."""
        source, *later = path = self._layers.path_to(layer)
        if path[-1] in self._codes:
            return self._codes[path[-1]]
        stem = source.node.name
        grid = self._parameter(f"{stem}_grid", self._grids[self._layers.measured_for(layer)])
        if source in self._layers.by_result and self._layers.only_reader(source):
            codes = self._in_int8(self._layers.by_result[source], grid)
        else:
            codes = self._apply(int8.Encode(), [self._images[source], grid], f"{stem}_codes")
        for node in (entry.node for entry in later if not _is_idle_dropout(entry.node.op)):
            op = int8.Int8Pooling(**node.op.attributes) if type(node.op) is Pooling else node.op
            codes = self._apply(op, [codes], f"quantized_{node.name}")
        self._codes[path[-1]] = codes, grid
        return codes, grid
