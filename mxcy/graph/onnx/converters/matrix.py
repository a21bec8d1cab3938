"""Products of matrices, and rotations."""

import collections
import math
import string

import numpy as np

from mxcy.graph.node import Entry
from mxcy.graph.onnx.converters.reduce import total
from mxcy.graph.onnx.table import converts
from mxcy.graph.onnx.values import stretched, taken, transposed
from mxcy.ops.composite import as_matrix, shaped
from mxcy.ops.elementwise import as_type
from mxcy.ops.indexing import Take
from mxcy.ops.matrix import BatchDot, Dot
from mxcy.ops.shape import SwapAxis
from mxcy.ops.slicing import Concat, SliceAxis


@converts("MatMul")
def matmul(a: Entry, b: Entry) -> Entry:
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise ValueError("the factors do not meet")
    if b.ndim <= 2:
        return shaped(Dot()(as_matrix(a, -1), as_matrix(b, 1)), a.shape[:-1] + columns)
    a = a if a.ndim > 1 else as_matrix(a, 0)
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return shaped(BatchDot()(*(stretched(x, batch + x.shape[-2:]) for x in (a, b))), batch + rows + columns)


@converts("Gemm")
def gemm(
    a: Entry, b: Entry, c: Entry | None = None, alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0
) -> Entry:
    if not a.ndim or b.ndim != 2:
        raise ValueError("the second factor must be a matrix, and the first needs an axis")
    a = SwapAxis(a.ndim - 2, a.ndim - 1)(a) if transA and a.ndim > 1 else a
    product = Dot(False, bool(transB))(as_matrix(a, -1), b)
    product = shaped(product, a.shape[:-1] + product.shape[1:])
    product = product if alpha == 1 else product * alpha
    return product if c is None or not beta else product + stretched(c if beta == 1 else c * beta, product.shape)


def _arranged(x: Entry, labels: str, wanted: str) -> Entry:
    """Sum over the axes whose labels are not wanted, and bring the others into the wanted order."""
    kept = [label for label in labels if label in wanted]
    summed = total(x, [axis for axis, label in enumerate(labels) if label not in wanted])
    x = shaped(summed, (x.shape[labels.index(label)] for label in kept))
    return transposed(x, map(kept.index, wanted))


def _without_repeats(x: Entry, labels: str) -> tuple[Entry, str]:
    """Take the diagonal of the axes that share a label."""
    for label, count in collections.Counter(labels).items():
        if count > 1:
            x = transposed(x, sorted(range(x.ndim), key=lambda axis: labels[axis] == label))
            if len(set(x.shape[-count:])) > 1:
                raise ValueError(f"the axes {label!r} differ in length")
            length, labels = x.shape[-1], labels.replace(label, "") + label
            diagonal = np.arange(length) * sum(length**power for power in range(count))
            x = taken(shaped(x, (*x.shape[:-count], length**count)), diagonal, -1)
    return x, labels


def _contracted(a: Entry, left: str, b: Entry, right: str, needed: str) -> tuple[Entry, str]:
    shared = [label for label in left if label in right]
    batch, depth = ("".join(label for label in shared if (label in needed) == kept) for kept in (True, False))
    rows, columns = ("".join(n for n in each if n in needed and n not in shared) for each in (left, right))
    lengths = dict(zip(left, a.shape)) | {n: m for n, m in zip(right, b.shape) if m != 1 or n not in left}
    factors = []
    for x, labels, groups in ((a, left, (batch, rows, depth)), (b, right, (batch, depth, columns))):
        x = stretched(_arranged(x, labels, "".join(groups)), map(lengths.__getitem__, "".join(groups)))
        factors.append(shaped(x, (math.prod(lengths[label] for label in group) for group in groups)))
    return shaped(BatchDot()(*factors), (lengths[n] for n in batch + rows + columns)), batch + rows + columns


@converts("Einsum")
def einsum(*operands: Entry, equation: str) -> Entry:
    sources, arrow, result = equation.replace(" ", "").partition("->")
    terms = list(zip(sources.split(","), operands, strict=True))
    # The axes of an ellipsis get labels too, counted from the right, which no equation can hold.
    spans = [x.ndim - len(term) + 3 if "..." in term else 0 for term, x in terms]
    hidden = "".join(chr(0x100 + at) for at in range(max(spans)))
    labelled = [(x, term.replace("...", hidden[len(hidden) - span :])) for (term, x), span in zip(terms, spans)]
    if any(len(labels) != x.ndim for x, labels in labelled):
        raise ValueError(f"{equation!r} does not fit the operands")
    single = sorted(label for label in string.ascii_letters if sources.count(label) == 1)
    result = result.replace("...", hidden) if arrow else hidden + "".join(single)
    (x, labels), *others = [_without_repeats(*pair) for pair in labelled]
    for at, other in enumerate(others, 1):
        x, labels = _contracted(x, labels, *other, result + "".join(later for _, later in others[at:]))
    return as_type(_arranged(x, labels, result), operands[0].dtype)


@converts("RotaryEmbedding")
def rotate(
    x: Entry,
    cosines: Entry,
    sines: Entry,
    positions: Entry | None = None,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Entry:
    """Turn pairs of each head's values by the angles of their position."""
    heads = (
        transposed(x, (0, 2, 1, 3)) if x.ndim == 4 else shaped(x, (*x.shape[:2], num_heads, x.shape[2] // num_heads))
    )
    half = (rotary_embedding_dim or heads.shape[3]) // 2
    tables = [each if positions is None else Take(0, "raise")(each, positions) for each in (cosines, sines)]
    cos, sin = (shaped(SliceAxis(2, 0, half)(each), (*each.shape[:2], 1, half)) for each in tables)
    pairs = np.arange(2 * half).reshape(half, 2).T if interleaved else np.arange(2 * half).reshape(2, half)
    first, second = (taken(heads, places, 3) for places in pairs)
    turned = taken(Concat(3)(cos * first - sin * second, sin * first + cos * second), np.argsort(pairs.ravel()), 3)
    heads = Concat(3)(turned, SliceAxis(3, 2 * half)(heads))
    return transposed(heads, (0, 2, 1, 3)) if x.ndim == 4 else shaped(heads, x.shape)
