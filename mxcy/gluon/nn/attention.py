"""Attention, the transformer's layer, and the output layer over many classes."""

from typing import Any

from numpy.typing import DTypeLike

from mxcy.base import one_of
from mxcy.gluon.hybrid import HybridBlock
from mxcy.gluon.nn.activations import GELU, Dropout
from mxcy.gluon.nn.basic import Dense
from mxcy.gluon.nn.normalization import LayerNorm
from mxcy.ops import attention, cross_entropy

__all__ = ["LinearCrossEntropy", "MultiHeadAttention", "TransformerEncoderLayer"]


class MultiHeadAttention(HybridBlock):
    """Projects queries, keys and values to `units`, attends with `num_heads` heads, and projects the result.

    With `causal`, no position sees a later one. In training, `dropout` is the share of the attention weights that is
    dropped. Memory is linear in the length.
    """

    def __init__(
        self,
        units: int,
        num_heads: int,
        dropout: float = 0.0,
        causal: bool = False,
        use_bias: bool = True,
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._settings = {"num_heads": num_heads, "causal": causal, "dropout": dropout}
        if units % attention.Attention(**self._settings).num_heads:
            raise ValueError(f"{num_heads} heads cannot share {units} units equally.")
        common: dict[str, Any] = {"use_bias": use_bias, "flatten": False, "weight_initializer": weight_initializer}
        with self.name_scope():
            self.query = Dense(units, prefix="query_", **common)
            self.key = Dense(units, prefix="key_", **common)
            self.value = Dense(units, prefix="value_", **common)
            self.out = Dense(units, in_units=units, prefix="out_", **common)

    def hybrid_forward(self, F: Any, query: Any, key: Any = None, value: Any = None, valid_length: Any = None) -> Any:
        """Attend to each example's first `valid_length` keys. Arrays are (batch, positions, features).

        `key` is by default `query`, and `value` is `key`.
        """
        key = query if key is None else key
        projected = self.query(query), self.key(key), self.value(key if value is None else value)
        uses_length = valid_length is not None
        return self.out(F.contrib.attention(*projected, valid_length, use_length=uses_length, **self._settings))


class TransformerEncoderLayer(HybridBlock):
    """Self-attention and then an MLP of `hidden_size`, by default 4 * `units`, each added to its input.

    With `norm_first`, each of the two normalises its input; without, each sum is normalised. `dropout` follows both,
    and the `activation`, which is "relu" or "gelu". `attention_dropout` is by default the same.
    """

    def __init__(
        self,
        units: int,
        num_heads: int,
        hidden_size: int | None = None,
        dropout: float = 0.1,
        attention_dropout: float | None = None,
        activation: str = "relu",
        causal: bool = False,
        norm_first: bool = True,
        epsilon: float = 1e-5,
        weight_initializer: Any = None,
        **kwargs: Any,
    ) -> None:
        one_of("activation", activation, ("relu", "gelu"))
        super().__init__(**kwargs)
        self._norm_first, hidden = norm_first, 4 * units if hidden_size is None else hidden_size
        rate = dropout if attention_dropout is None else attention_dropout
        common: dict[str, Any] = {"flatten": False, "weight_initializer": weight_initializer}
        with self.name_scope():
            self.attention = MultiHeadAttention(units, num_heads, rate, causal, True, weight_initializer)
            self.attention_norm = LayerNorm(epsilon=epsilon, in_channels=units)
            self.up = Dense(hidden, "relu" if activation == "relu" else None, in_units=units, prefix="up_", **common)
            self.gelu = GELU() if activation == "gelu" else None
            self.down = Dense(units, in_units=hidden, prefix="down_", **common)
            self.mlp_norm = LayerNorm(epsilon=epsilon, in_channels=units)
            self.dropout = Dropout(dropout)

    def hybrid_forward(self, F: Any, x: Any, valid_length: Any = None) -> Any:
        """Transform `x`, of (batch, positions, units). Only each example's first `valid_length` positions are seen."""
        x = self._add(x, self.attention_norm, lambda x: self.attention(x, None, None, valid_length))
        return self._add(x, self.mlp_norm, self._mlp)

    def _mlp(self, x: Any) -> Any:
        return self.down(self.dropout(self.up(x) if self.gelu is None else self.gelu(self.up(x))))

    def _add(self, x: Any, norm: LayerNorm, part: Any) -> Any:
        return x + self.dropout(part(norm(x))) if self._norm_first else norm(x + self.dropout(part(x)))


class LinearCrossEntropy(HybridBlock):
    """A `Dense` layer with an output for each of `classes`, and its softmax cross-entropy, without holding the scores.

    It gives one loss for each label. A negative label is padding. To tie the weight to a table, pass the `params` of
    an `Embedding`.
    """

    def __init__(
        self,
        classes: int,
        use_bias: bool = True,
        label_smoothing: float = 0.0,
        dtype: DTypeLike = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._smoothing = cross_entropy.LinearCrossEntropy(label_smoothing=label_smoothing).label_smoothing
        common = {"dtype": dtype, "allow_deferred_init": True}
        self.weight = self.params.get("weight", shape=(classes, in_units), init=weight_initializer, **common)
        self.bias = self.params.get("bias", shape=(classes,), init=bias_initializer, **common) if use_bias else None

    def hybrid_forward(self, F: Any, x: Any, label: Any = None, *, weight: Any, bias: Any = None) -> Any:
        """Return the losses of `x`, whose last axis holds the features. Without `label`, return the scores."""
        if label is None:
            return F.FullyConnected(x, weight, bias, self.weight.shape[0], bias is None, False, name="fwd")
        return F.contrib.linear_cross_entropy(x, weight, label, bias, bias is None, self._smoothing, name="fwd")

    def __repr__(self) -> str:
        classes, in_units = self.weight.shape
        return f"{type(self).__name__}({in_units or None} -> {classes})"
