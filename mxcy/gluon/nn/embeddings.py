"""Tables that pool their rows, and tables that grow."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from mxcy._core.array import from_numpy
from mxcy._core.dispatch import invoke, is_training, set_recording
from mxcy._tape import Step
from mxcy.base import DENSE, MXNetError, host_values, one_of
from mxcy.context import Context
from mxcy.gluon._growing import FIRST_ROWS, GrowingRows, SavedIds
from mxcy.gluon._id_map import MOST_ROWS, IdMap
from mxcy.gluon.block import Block
from mxcy.gluon.nn.basic import Embedding
from mxcy.ndarray import NDArray
from mxcy.ops import bags, embedding

__all__ = ["EmbeddingBag", "GrowingEmbedding"]


class EmbeddingBag(Embedding):
    """Gives the "sum" or "mean" of the rows for each bag of ids, without ever holding the rows themselves.

    Call it with `(ids)`, where each bag is the last axis, or with `(ids, offsets)`, where `offsets` says at which of
    the flat ids each bag starts. A third argument, in the shape of the ids, weights each row; `offsets` may then be
    None. A mean divides by the number of ids, and an empty bag gives zeros.
    """

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        mode: str = "sum",
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        one_of("mode", mode, ("sum", "mean"))
        if "padding_idx" in kwargs:
            raise TypeError("EmbeddingBag has no padding_idx. Give offsets, or a weight of 0 for each padding id.")
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad, **kwargs)
        self._mode = mode

    def hybrid_forward(self, F: Any, x: Any, offsets: Any = None, id_weights: Any = None, *, weight: Any) -> Any:  # type: ignore[override]
        """Pool the bags."""
        uses = offsets is not None, id_weights is not None
        sizes = self._input_dim, self._output_dim
        return F.contrib.EmbeddingBag(
            x, weight, offsets, id_weights, *sizes, self._mode, *uses, self._sparse_grad, name="fwd"
        )

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, {self._mode})"


class GrowingEmbedding(Block):
    """Looks up a row of `output_dim` values for any 64-bit id. No two ids share a row, and the gradient is sparse.

    In training mode an id gets its row once it has occurred `min_count` times. An id with no row gives zeros. At
    `max_rows`, the longest unused ids are forgotten, and their rows and optimizer states start afresh. The ids may be
    an NDArray or a NumPy array. The block cannot be hybridized, but those around it can.
    """

    def __init__(
        self,
        output_dim: int,
        min_count: int = 1,
        max_rows: int | None = None,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        for name, value in (("output_dim", output_dim), ("min_count", min_count), ("max_rows", max_rows)):
            is_count = isinstance(value, int | np.integer) and 1 <= value <= MOST_ROWS
            if not is_count and (name, value) != ("max_rows", None):
                raise ValueError(f"{name} must be a whole number from 1 to {MOST_ROWS}, not {value!r}.")
        super().__init__(**kwargs)
        length, prefix = min(FIRST_ROWS, max_rows or FIRST_ROWS), self.params.prefix
        own = GrowingRows(prefix + "weight", (length, output_dim), dtype, weight_initializer)
        self.weight: Any = self.params._find(own.name) or own
        self.ids: Any = self.params._find(prefix + "ids") or SavedIds(
            prefix + "ids", IdMap(length, min_count, max_rows)
        )
        self._map: IdMap = cast(SavedIds, self.ids).map
        settings = self.weight.shape[1], self._map.min_count, self._map.max_rows
        if not isinstance(self.weight, GrowingRows) or settings != (output_dim, min_count, max_rows):
            raise ValueError(f"{own.name!r} can only be shared with a GrowingEmbedding of the same settings.")
        self.params.update({each.name: each for each in (self.weight, self.ids)})

    def known_ids(self) -> np.ndarray:
        """Return the ids that have rows, as int64."""
        return self._map.ids()

    def rows_of(self, ids: Any) -> np.ndarray:
        """Return each id's row of `weight`, or -1 where it has none. This admits nothing."""
        exact = _exact(ids)
        return self._map.find(exact.ravel())[0].reshape(exact.shape)

    def forward(self, x: Any) -> NDArray:
        """Look up the ids."""
        exact, weight, id_map = _exact(x), self.weight, self._map
        ids, ctx = exact.ravel(), x.context if isinstance(x, NDArray) and weight._only is None else None
        if (length := len(weight.data(ctx))) != id_map.capacity:
            raise MXNetError(
                f"{weight.name!r} has {length} rows, and {self.ids.name!r} belongs to {id_map.capacity}. Load both."
            )
        admits = is_training() and weight.grad_req != "null"
        rows, missing = id_map.admit(ids, weight.grow, weight.renew) if admits else id_map.find(ids)
        table = weight.data(ctx).as_nd_ndarray()
        recording = set_recording(False)
        try:
            found = _Found(rows, missing, table.context)
            out = found.look_up(table)._window((*exact.shape, table.shape[1]))
        finally:
            set_recording(recording)
        if recording:
            _LookupStep(id_map, ids, found, table, out)
        return x._alike(out) if isinstance(x, NDArray) else weight._shown(out)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.known_ids())} ids -> {self.weight.shape[1]}, {self.weight.dtype})"


def _exact(ids: Any) -> np.ndarray:
    """Return a copy of the ids as int64, which keeps the bits of uint64."""
    values = host_values(ids, "GrowingEmbedding") if isinstance(ids, NDArray) else np.array(ids)
    if values.dtype.kind == "f":
        limit = 2 ** (np.finfo(values.dtype).nmant + 1)
        if not np.all((abs(values) < limit) & (values == np.trunc(values))):
            raise MXNetError(
                f"Ids in {values.dtype} must be whole numbers below {limit}. Give them as int64 or uint64."
            )
    elif values.dtype.kind not in "iu":
        raise TypeError(
            f"GrowingEmbedding takes an array of 64-bit integers, not {type(ids).__name__} of {values.dtype}."
        )
    return values.astype(np.int64, copy=False)


class _Found:
    """The rows of a batch's ids. If some ids have none, each id is a bag of one row or of none."""

    def __init__(self, rows: np.ndarray, missing: int, ctx: Context) -> None:
        self.offsets = None
        if missing:
            known = rows >= 0
            rows, self.offsets = rows[known], from_numpy(np.cumsum(known) - known, ctx)
        self.rows = from_numpy(rows, ctx)

    def look_up(self, table: NDArray) -> NDArray:
        if self.offsets is None:
            return invoke(embedding.Embedding(*table.shape), (self.rows, table))
        return invoke(bags.EmbeddingBag(*table.shape, use_offsets=True), (self.rows, table, self.offsets))

    def gradient(self, grad: NDArray, shape: tuple[int, ...], out: Any) -> NDArray:
        if self.offsets is None:
            return invoke(embedding.ScatterRows(shape, 1, 0), (self.rows, grad), out)
        places, _ = bags.BagLayout().all_outputs(self.rows, self.offsets)
        return invoke(bags.SumBags(shape), (embedding.Group(shape[0])(self.rows), grad, places), out)


class _LookupStep(Step):
    """The table may grow and evict before `backward`, so the gradient follows the table as it is by then."""

    __slots__ = ("found", "id_map", "ids", "layout")
    name = "GrowingEmbedding"

    def __init__(self, id_map: IdMap, ids: np.ndarray, found: _Found, table: NDArray, out: NDArray) -> None:
        super().__init__((table,), (out,))
        self.id_map, self.ids, self.found, self.layout = id_map, ids, found, id_map.layout

    def backward(self, grads: list[Any], targets: list[Any] | None) -> Sequence[Any]:
        spec, found = self.parents[0][0].specs[0], self.found
        if self.layout != self.id_map.layout:
            found = _Found(*self.id_map.find(self.ids), spec.ctx)
        grad = grads[0] if grads[0].stype == DENSE else grads[0].tostype(DENSE)
        return [found.gradient(grad, spec.shape, targets[0] if targets else None)]
