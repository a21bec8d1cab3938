"""Large matrix products on oneDNN, in runs of rows."""

import functools
import math
from collections.abc import Callable, Iterator

from mxcy._core.array import Spec
from mxcy._core.kernel import Expansion, kernel
from mxcy.dense.onednn import library as dnn
from mxcy.dense.onednn.convolution import convolution, serves
from mxcy.dense.onednn.run import Primitives
from mxcy.ops.composite import shaped
from mxcy.ops.convolution import Convolution
from mxcy.ops.matrix import Dot, FullyConnected
from mxcy.ops.operator import Value

# Below these sizes our own loop, which copies neither factor, is as fast.
_LEAST_VALUES, _LEAST_ROWS = 1 << 18, 128


def _is_large(m: int, n: int, k: int) -> bool:
    return m >= 2 * _LEAST_ROWS and min(n * k, m * n) > _LEAST_VALUES and max(m * k, n * k, m * n) < 2**29


def _runs(rows: int, length: int, make: Callable[[int], dnn.Primitive]) -> Iterator[tuple[int, dnn.Primitive]]:
    """Yield the first row and the primitive of each run."""
    make = functools.cache(make)
    return ((first, make(min(length, rows - first))) for first in range(0, rows, length))


@kernel(FullyConnected, first=True)
def fully_connected(op: FullyConnected, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Expansion | None:
    """A convolution with a window of one pixel, which keeps its reordered weights."""
    leading, features = op.split(inputs[0].shape)
    rows, units = math.prod(leading), op.num_hidden
    if not _is_large(rows, units, features) or any(bias.ndim > 1 for bias in inputs[2:]):
        return None
    layer = Convolution(1, num_filter=units, no_bias=op.no_bias, layout="NWC", _activation=op._activation)
    image = inputs[0].replace((1, rows, features))
    if (found := convolution(layer, (image,), (outputs[0].replace((1, rows, units)),))) is None:
        return None

    def expand(op: FullyConnected, data: Value, *parameters: Value) -> Value:
        return shaped(found.function(layer, data, *parameters), outputs[0].shape)

    return Expansion(expand)


@kernel(Dot, first=True)
def dot(op: Dot, inputs: tuple[Spec, ...], outputs: tuple[Spec, ...]) -> Primitives | None:
    m, n, k = op.sizes(inputs[0].shape, inputs[1].shape)
    if not serves(outputs[0]) or not _is_large(m, n, k) or not (library := dnn.load()):
        return None

    def product(rows: int) -> dnn.Primitive:
        left = library.strided((rows, k), (1, m) if op.transpose_a else (k, 1))
        right = library.strided((k, n), (1, k) if op.transpose_b else (n, 1))
        return dnn.Primitive(library, "matmul", left, right, None, library.strided((rows, n), (n, 1)))

    step = 1 if op.transpose_a else k
    parts = [
        (primitive, {dnn.RESULT: (2, first * n), dnn.SOURCE: (0, first * step), dnn.WEIGHTS: (1, 0)})
        for first, primitive in _runs(m, -(-m // max(2, m // (4 * _LEAST_ROWS))), product)
    ]
    return Primitives(parts, m * n * k * 0.02) if all(primitive for primitive, _ in parts) else None
