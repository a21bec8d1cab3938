"""Looking up rows of tables, and the sparse gradient of that."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from mxcy._core.array import Spec
from mxcy.base import DENSE, GROUPED, ROW_SPARSE, MXNetError
from mxcy.ops.attributes import DType, Ints
from mxcy.ops.binary import WithScalar
from mxcy.ops.elementwise import CastStorage
from mxcy.ops.inference import Shape, Type, same_shape, same_type
from mxcy.ops.operator import Gradients, Operator, Stepwise, Value, register
from mxcy.ops.prepared import OfLatest
from mxcy.ops.slicing import SliceAxis
from mxcy.ops.unary import Unary


class _Lookup(Operator):
    inputs = ("data", "weight")
    input_dim: int
    output_dim: int
    dtype: DType = "float32"  # type: ignore[assignment]

    def shapes(self, data: Shape, weight: Shape, out: Shape) -> None:
        weight.require(self.input_dim, self.output_dim)
        if out.dims is not None:
            data.require(*out[:-1])
        out.require(*data, self.output_dim)

    def dtypes(self, data: Type, weight: Type, out: Type) -> None:
        same_type(weight, out)
        if weight.dtype is None:
            weight.require(self.dtype)
        out.require(weight.dtype)

    def gradient(self, grad: Value, data: Value, weight: Value, out: Value) -> Gradients:
        return None, _table_gradient(data, grad, weight, self.attributes.get("sparse_grad", True))


@register("Embedding")
class Embedding(_Lookup):
    """Look up one row of `weight` for each id in `data`. An id outside [0, input_dim) is an error.

    With `sparse_grad`, the weight's gradient is row_sparse. `dtype` is the type that a symbol infers for its weight.
    """

    sparse_grad: bool = False


@register("_contrib_SparseEmbedding")
class SparseEmbedding(_Lookup):
    """Look up one row of a row_sparse `weight` for each id in `data`, with a row_sparse gradient.

    The gradient has the same bits in every run, whether or not `deterministic` asks for that.
    """

    sparse_grad: bool = True
    deterministic: bool = False


def _table_gradient(ids: Value, grad: Value, table: Value, sparse: bool, bag: int = 1, column: int = 0) -> Value:
    rows = ScatterRows(table.shape, bag, column)(ids, grad)
    return rows if sparse else CastStorage(DENSE)(rows)


class Lookups(Operator):
    """Parts side by side in each row of the result. The compiler makes these from lookups, their sums and joins.

    A part of the kind "copy" has one input, of (rows, width). The kinds "dense" and "sparse", named for the table's
    gradient, have ids of (rows, bag) and a table, and give the sum over each bag.
    """

    name = "_fused_Embedding"
    variadic = True
    kinds: tuple[str, ...]

    def parts(self, inputs: Any) -> Iterator[tuple[str, Any, Any]]:
        """Yield (kind, ids or None, table or values) out of anything that is ordered like the inputs."""
        remaining = iter(inputs)
        for kind in self.kinds:
            yield kind, None if kind == "copy" else next(remaining), next(remaining)

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(shapes[0][0], sum(source[1] for _, _, source in self.parts(shapes)))

    def dtypes(self, *types: Type) -> None:
        same_type(*(source for _, _, source in self.parts(types)), types[-1])

    def gradient(self, grad: Value, *values: Value) -> Gradients:
        grads: list[Value] = []
        column = 0
        for kind, ids, source in self.parts(values):
            if kind == "copy":
                grads.append(SliceAxis(axis=1, begin=column, end=column + source.shape[1])(grad))
            else:
                grads += [None, _table_gradient(ids, grad, source, kind == "sparse", ids.shape[1], column)]
            column += source.shape[1]
        return grads


class ScatterRows(Operator):
    """The gradient of a table of `shape`: each row of `grad`, from `column` on, is added at its `bag` ids.

    The inputs are the ids and `grad`. The compiler may add a third, with a factor for each row of `grad`.
    """

    name = "_scatter_rows"
    variadic = True
    shape: Ints
    bag: int
    column: int

    def shapes(self, ids: Shape, grad: Shape, *others: Shape) -> None:
        if ids.size != math.prod(grad[:-1]) * self.bag or self.column + self.shape[1] > grad[-1]:
            raise MXNetError(f"ids of {ids[:]} do not belong to a gradient of {grad[:]}.")
        others[-1].require(*self.shape)

    def dtypes(self, ids: Type, *others: Type) -> None:
        same_type(*others)

    def storage(self, *inputs: Spec) -> str:
        return ROW_SPARSE

    def gradient(self, outer: Value, ids: Value, grad: Value, out: Value) -> Gradients:
        # Only the compiler makes bags and columns, and it takes no second derivative.
        return None, Embedding(*self.shape)(ids, outer)


class Group(Stepwise):
    """Sort a batch by id: for each distinct id, the rows of the batch in which it occurs.

    The ids are the columns of a CSR matrix, or the values of a dense array, `bag` to a row and each below `limit`.
    """

    name = "_group"
    limit: int
    bag: int = 1

    def shapes(self, data: Shape, out: Shape) -> None:
        out.require(self.limit)

    def dtypes(self, data: Type, out: Type) -> None:
        out.require(np.int64)

    def storage(self, data: Spec) -> str:
        return GROUPED


class GroupColumns(Group, OfLatest):
    """`Group` of a CSR matrix, which is not done again while the matrix stays the same."""


def group_columns(batch: Value) -> Value:
    """Group a CSR matrix. In a graph, a batch and functions of its values, such as its square, share one result."""
    while isinstance(getattr(getattr(batch, "node", None), "op", None), Unary | WithScalar):
        batch = batch.node.inputs[0]
    on_gpu = batch._spec.ctx.device_type == "gpu"
    return Group(batch.shape[1])(batch) if on_gpu else GroupColumns(batch.shape[1]).kept(batch)


class SumGroups(Operator):
    """For each id of `groups`, the sum of its rows of `data`, from `column` on, as a row_sparse array of `shape`.

    A third input weights the rows: a CSR matrix with the pattern that was grouped, or a dense factor for each row of
    `data`. `data` counts as a matrix with rows of `stride` values.
    """

    name = "_sum_groups"
    variadic = True
    shape: Ints
    stride: int
    column: int = 0

    def shapes(self, *shapes: Shape) -> None:
        shapes[-1].require(*self.shape)

    def dtypes(self, groups: Type, *others: Type) -> None:
        same_type(*others)

    def storage(self, *inputs: Spec) -> str:
        return ROW_SPARSE


class TouchedRows(Operator):
    """The rows of `table` that a product with the CSR matrix `batch` reads. The compiler makes these."""

    name = "_touched_rows"
    inputs = ("batch", "table")

    def shapes(self, batch: Shape, table: Shape, out: Shape) -> None:
        same_shape(table, out)

    def dtypes(self, batch: Type, table: Type, out: Type) -> None:
        same_type(table, out)

    def storage(self, batch: Spec, table: Spec) -> str:
        return ROW_SPARSE

    def gradient(self, grad: Value, batch: Value, table: Value, out: Value) -> Gradients:
        # A sparse gradient has no other rows. A dense one may have NaN in them, as that of `sqrt` has at zero.
        return None, grad if grad.stype == ROW_SPARSE else self(batch, grad)


class TakeGroups(TouchedRows):
    """The rows of `table` whose numbers are the ids of `groups`."""

    name = "_take_groups"
    inputs = ("groups", "table")
