"""Linear layers, lookups and activations."""

from typing import Any

from numpy.typing import DTypeLike

from mxcy.base import DENSE, ROW_SPARSE
from mxcy.gluon.hybrid import HybridBlock
from mxcy.ops import unary

__all__ = ["Activation", "Dense", "Embedding", "Flatten"]


class Activation(HybridBlock):
    """Applies "relu", "sigmoid", "tanh", "softrelu" or "softsign"."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        self._act_type = unary.Activation(activation).act_type
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Apply the function to each value."""
        return F.Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


class Dense(HybridBlock):
    """`activation(x @ weight.T + bias)`, with `units` outputs.

    With `flatten`, all axes after the first are one input; without, the layer acts on the last axis. If `in_units` is
    0, the first batch decides it.
    """

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._flatten = units, flatten
        common = {"dtype": dtype, "allow_deferred_init": True}
        with self.name_scope():
            self.weight = self.params.get("weight", shape=(units, in_units), init=weight_initializer, **common)
            self.bias = self.params.get("bias", shape=(units,), init=bias_initializer, **common) if use_bias else None
            self.act = None if activation is None else Activation(activation, prefix=f"{activation}_")

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        """Apply the layer."""
        result = F.FullyConnected(
            x, weight, bias, num_hidden=self._units, no_bias=bias is None, flatten=self._flatten, name="fwd"
        )
        return result if self.act is None else self.act(result)

    def __repr__(self) -> str:
        units, in_units = self.weight.shape
        return f"{type(self).__name__}({in_units or None} -> {units}, {self.act or 'linear'})"


def without_padding(F: Any, rows: Any, ids: Any, padding_idx: int | None, dtype: DTypeLike) -> Any:
    if padding_idx is None:
        return rows
    return F.broadcast_mul(rows, F.expand_dims(F.cast(ids != padding_idx, dtype), -1))


class Embedding(HybridBlock):
    """Looks up a row of `output_dim` values for each id in [0, input_dim).

    With `sparse_grad` the gradient holds only the batch's rows, so a step takes no longer for a larger table. The id
    `padding_idx` gives zeros and no gradient, whatever its row holds.
    """

    _stype = DENSE

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        padding_idx: int | None = None,
        **kwargs: Any,
    ) -> None:
        if padding_idx is not None and not (0 <= padding_idx < input_dim and padding_idx == int(padding_idx)):
            raise ValueError(f"padding_idx must be an id in [0, {input_dim}), not {padding_idx!r}.")
        super().__init__(**kwargs)
        self._padding_idx = padding_idx
        self._input_dim, self._output_dim, self._sparse_grad = input_dim, output_dim, sparse_grad
        self.weight = self.params.get(
            "weight",
            shape=(input_dim, output_dim),
            init=weight_initializer,
            dtype=dtype,
            stype=self._stype,
            grad_stype=ROW_SPARSE if sparse_grad else DENSE,
        )

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        """Look up the ids."""
        dtype = self.weight._dtype
        rows = F.Embedding(x, weight, self._input_dim, self._output_dim, dtype, self._sparse_grad, name="fwd")
        return without_padding(F, rows, x, self._padding_idx, dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._input_dim} -> {self._output_dim}, {self.weight.dtype})"


class Flatten(HybridBlock):
    """Makes all axes after the first one axis."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return `x` as a matrix."""
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__
