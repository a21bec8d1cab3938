"""An embedding with a row_sparse weight, and blocks that run side by side."""

from typing import Any

from numpy.typing import DTypeLike

from mxcy import ndarray as nd
from mxcy.base import ROW_SPARSE
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn import Embedding, HybridSequential, Sequential
from mxcy.gluon.parameter_dict import ParameterDict

__all__ = ["Concurrent", "HybridConcurrent", "Identity", "SparseEmbedding"]


class SparseEmbedding(Embedding):
    """An `Embedding` whose weight and gradient are both row_sparse."""

    _stype = ROW_SPARSE

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(input_dim, output_dim, dtype, weight_initializer, sparse_grad=True, **kwargs)


class Concurrent(Sequential):
    """Gives every block the same input, and joins their results along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def forward(self, x: Any) -> Any:
        """Run the blocks."""
        return nd.concat(*(block(x) for block in self), dim=self.axis)


class HybridConcurrent(HybridSequential):
    """Gives every hybrid block the same input, and joins their results along `axis`."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Run the blocks."""
        return F.concat(*(block(x) for block in self), dim=self.axis)


class Identity(HybridBlock):
    """Returns its input, as the skip branch of a `HybridConcurrent` does."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return `x`."""
        return x
