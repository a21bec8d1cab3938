"""Products that take their neighbours in, so that a large intermediate array is never written."""

from collections.abc import Sequence

import numpy as np

from mxcy.base import CSR, DENSE, ROW_SPARSE
from mxcy.graph.node import Entry, Node
from mxcy.graph.rewrites.pattern import Readers, factors_of, is_plain_sum
from mxcy.ops import unary
from mxcy.ops.binary import WithScalar
from mxcy.ops.convolution import Convolution
from mxcy.ops.embedding import TouchedRows
from mxcy.ops.matrix import Dot, FullyConnected
from mxcy.ops.ordering import TopK, TopKOfDot
from mxcy.ops.reduce import InnerProduct, SquareSum, Sum
from mxcy.ops.slicing import SliceAxis
from mxcy.ops.sparse import CsrProductPlus, KeptTransposeCsr

# With more, the parts are too narrow for BLAS.
_MOST_SLICES = 4


def _private_dense_input(node: Node, readers: Readers) -> Node | None:
    """Return the node that makes the first input for this node alone, if it works on dense float32 or float64."""
    entry = node.inputs[0]
    all_dense = all(each.stype == DENSE for each in (entry, *entry.node.inputs))
    is_real = entry.dtype in (np.float32, np.float64)
    return entry.node if entry.node.op and readers.is_private(entry) and all_dense and is_real else None


def activate_in_tile(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """An activation after FullyConnected or Convolution is applied to each tile while that is in the cache."""
    function = node.op.function if isinstance(node.op, unary.Activation) else node.op
    if function.name not in ("relu", "sigmoid", "tanh") or not (layer := _private_dense_input(node, readers)):
        return None
    if type(layer.op) not in (FullyConnected, Convolution) or layer.op._activation:
        return None
    return [layer.op.replace(_activation=function.name)(*layer.inputs)]


def sum_products(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A sum of products or of squares, over the last axis."""
    if type(node.op) is not Sum or not (product := _private_dense_input(node, readers)):
        return None
    ndim = node.inputs[0].ndim
    if node.op.axes(ndim) != (ndim - 1,) or not (factors_of(product) or product.op.name == "square"):
        return None
    lhs, rhs = product.inputs[0], product.inputs[-1]
    if lhs.shape != rhs.shape:
        return None
    total = SquareSum(-1, True)(lhs) if lhs is rhs else InnerProduct()(lhs, rhs)
    return [total.reshape(node.outputs[0].shape)]


def select_in_tiles(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """The best few of each row of a product are picked tile by tile."""
    op = node.op
    if type(op) is not TopK or op.ret_typ == "mask" or not (product := _private_dense_input(node, readers)):
        return None
    matrices = type(product.op) is Dot and all(entry.ndim == 2 and entry.size for entry in product.inputs)
    if not matrices or product.op.transpose_a or op.axis not in (1, -1):
        return None
    fused = TopKOfDot(
        transpose_b=product.op.transpose_b, k=op.k, is_ascend=op.is_ascend, ret_typ=op.ret_typ, dtype=op.dtype
    )
    return fused.all_outputs(*product.inputs)


def multiply_kept_columns(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """Columns of a tall product, such as the gradient of one part of a concat, are a product of their own."""
    product = node.inputs[0].node if type(node.op) is SliceAxis else None
    if product is None or type(product.op) is not Dot or any(x.stype != DENSE or x.ndim != 2 for x in product.inputs):
        return None
    lhs, rhs = product.inputs
    if node.op.axis not in (1, -1) or node.inputs[0].shape[0] < 2 * rhs.shape[product.op.transpose_b]:
        return None
    slices = [op for op in readers.of(node.inputs[0]) if type(op) is SliceAxis and op.axis in (1, -1)]
    if len(slices) < len(readers.of(node.inputs[0])) or len(slices) > _MOST_SLICES:
        return None
    return [product.op(lhs, node.op.replace(axis=int(not product.op.transpose_b))(rhs))]


def transpose_for_dense_readers(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A product with a transposed CSR matrix that is added to a dense array, as the gradients of a graph network are.

    That sum takes a pass over every row anyway. So the matrix is transposed, once for as long as it stays the same.
    """
    out = node.outputs[0]
    if not is_plain_sum(node) or out.dtype not in (np.float32, np.float64) or out._spec.ctx.device_type == "gpu":
        return None
    for product, addend in (node.inputs, node.inputs[::-1]):
        op, factors = product.node.op, product.node.inputs
        is_transposed = type(op) is Dot and op.transpose_a and not op.transpose_b and readers.is_private(product)
        if is_transposed and [each.stype for each in (*factors, addend)] == [CSR, DENSE, DENSE]:
            return [CsrProductPlus()(KeptTransposeCsr()(factors[0]), factors[1], addend)]
    return None


def _is_row_wise(node: Node) -> bool:
    """Whether the node makes each row from that row alone, and leaves a row_sparse array row_sparse."""
    if not isinstance(node.op, unary.Unary | WithScalar | SquareSum) or node.inputs[0].stype == CSR:
        return False
    return node.inputs[0].ndim > 0 and node.op.storage(node.inputs[0]._spec.replace(stype=ROW_SPARSE)) == ROW_SPARSE


def touch_rows_only(node: Node, readers: Readers) -> Sequence[Entry] | None:
    """A function of a whole table that feeds a CSR product is computed for the rows that the batch reads."""
    if type(node.op) is not Dot or node.inputs[0].stype != CSR or node.op.transpose_a or node.op.transpose_b:
        return None
    batch, table = node.inputs
    functions = []
    while readers.is_private(table) and _is_row_wise(table.node):
        functions.append(table.node.op)
        table = table.node.inputs[0]
    # The gradient of the batch is dense, and reads every row.
    if not functions or readers.needs_gradient(batch):
        return None
    rows = TouchedRows()(batch, table)
    for function in reversed(functions):
        rows = function(rows)
    return [node.op(batch, rows)]
