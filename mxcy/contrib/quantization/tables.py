"""Embedding tables with 8 or 4 bits for each value, for serving."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy._tape import Scope
from mxcy.base import one_of
from mxcy.gluon import Block, HybridBlock
from mxcy.gluon.contrib.nn import SparseEmbedding
from mxcy.gluon.nn import Embedding, EmbeddingBag
from mxcy.gluon.nn.basic import without_padding
from mxcy.ops.bags import QuantizeRows, quantized_row_bytes

__all__ = ["QuantizedEmbedding", "QuantizedEmbeddingBag", "quantize_tables"]

# A table is quantized in pieces of about this many values, so that it needs no second table of memory.
_PIECE = 1 << 20


class _QuantizedTable(HybridBlock):
    _mode = "sum"

    def __init__(
        self, input_dim: int, output_dim: int, bits: int = 8, dtype: DTypeLike = "float32", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self._input_dim, self._output_dim, self._bits = input_dim, output_dim, QuantizeRows(bits).bits
        self._dtype = np.dtype(dtype)
        self._padding_idx: int | None = None
        shape = input_dim, quantized_row_bytes(output_dim, bits)
        self.codes = self.params.get("codes", shape=shape, dtype=np.uint8, init="zeros", differentiable=False)

    @classmethod
    def from_block(cls, block: Embedding, bits: int = 8) -> Self:
        """Return a quantized copy of an `Embedding` or `EmbeddingBag`. If that has no values yet, neither has this."""
        made = cls._like(block, bits)
        if block.weight._arrays:
            made._fill(block.weight._reduce(), block.weight.list_ctx())
        return made

    @classmethod
    def _like(cls, block: Embedding, bits: int, params: Any = None) -> Self:
        if not isinstance(block, Embedding):
            raise TypeError(f"{cls.__name__} is made from an Embedding or EmbeddingBag, not {type(block).__name__}.")
        rows, width = block.weight.shape
        made = cls(rows, width, bits=bits, dtype=block.weight.dtype, prefix=block.prefix, params=params)
        if isinstance(block, EmbeddingBag) and isinstance(made, QuantizedEmbeddingBag):
            made._mode = block._mode
        made._padding_idx = block._padding_idx
        return made

    def _fill(self, weight: nd.NDArray, contexts: list[Any]) -> None:
        step = max(1, _PIECE // weight.shape[1])
        with Scope(False, None):
            codes = nd.zeros(self.codes.shape, weight.context, np.uint8)
            for first in range(0, len(weight), step):
                nd.contrib.quantize_rows(weight[first : first + step], self._bits, out=codes[first : first + step])
            codes.wait_to_read()
        self.codes._spread(codes, contexts)

    def cast(self, dtype: DTypeLike) -> None:
        """Change the data type of the results. The table stays as it is."""
        self._dtype = np.dtype(dtype)

    def _pool(self, F: Any, ids: Any, codes: Any, offsets: Any = None, id_weights: Any = None) -> Any:
        uses, sizes = (offsets is not None, id_weights is not None), (self._input_dim, self._output_dim)
        if id_weights is not None and self._dtype != np.float32:
            id_weights = F.cast(id_weights, "float32")
        rows = F.contrib.QuantizedEmbeddingBag(
            ids, codes, offsets, id_weights, *sizes, self._mode, *uses, self._bits, name="fwd"
        )
        return rows if self._dtype == np.float32 else F.cast(rows, self._dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._input_dim} -> {self._output_dim}, int{self._bits})"


class QuantizedEmbedding(_QuantizedTable):
    """An `Embedding` whose rows have `bits` bits for each value, and a range of their own. It does not train."""

    def hybrid_forward(self, F: Any, x: Any, codes: Any) -> Any:
        """Look up the ids."""
        return without_padding(F, self._pool(F, F.expand_dims(x, -1), codes), x, self._padding_idx, self._dtype)


class QuantizedEmbeddingBag(_QuantizedTable):
    """An `EmbeddingBag` that pools straight from rows of `bits` bits for each value. It does not train."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        mode: str = "sum",
        bits: int = 8,
        dtype: DTypeLike = "float32",
        **kwargs: Any,
    ) -> None:
        one_of("mode", mode, ("sum", "mean"))
        super().__init__(input_dim, output_dim, bits, dtype, **kwargs)
        self._mode = mode

    def hybrid_forward(self, F: Any, x: Any, offsets: Any = None, id_weights: Any = None, *, codes: Any) -> Any:
        """Pool the bags."""
        return self._pool(F, x, codes, offsets, id_weights)


# Subclasses may compute something else, so they stay as they are.
_QUANTIZED: dict[type, type[_QuantizedTable]] = {
    Embedding: QuantizedEmbedding,
    SparseEmbedding: QuantizedEmbedding,
    EmbeddingBag: QuantizedEmbeddingBag,
}


def quantize_tables(network: Block, bits: int = 8) -> list[str]:
    """Replace each `Embedding` and `EmbeddingBag` below `network` that gets smaller by it, and return their paths.

    Shared tables stay shared. After an error nothing has changed. To load the result, call this on a new network before
    `load_parameters`.
    """
    QuantizeRows(bits)
    if type(network) in _QUANTIZED:
        raise TypeError("A table cannot replace itself. Use from_block of QuantizedEmbedding or QuantizedEmbeddingBag.")
    by_weight: dict[Any, _QuantizedTable] = {}
    changes = []
    for path, parent in network._walk():
        children: dict[str, Any] = parent._children
        for key, child in children.items():
            if (cls := _QUANTIZED.get(type(child))) is None:
                continue
            weight, width = child.weight, child.weight.shape[1]
            if quantized_row_bytes(width, bits) >= width * weight.dtype.itemsize:
                continue
            if weight in by_weight:
                made = cls._like(child, bits, by_weight[weight].params)
            else:
                made = by_weight[weight] = cls.from_block(child, bits)
            changes.append((path, parent, key, made))
    for _, parent, key, made in changes:
        if key in vars(parent):
            setattr(parent, key, made)
        else:
            parent.register_child(made, key)
    return [path + key for path, _, key, _ in changes]
