"""The click models as Gluon blocks.

Each takes `ids` and `values` of the shape (rows, fields, features in a field), where a place that is not used has the
value 0. Each returns a logit for each row, and the squared norm of the factors that the row uses.
"""

from collections.abc import Sequence
from types import ModuleType

from mxcy import gluon, init
from mxcy.recommend.models.gradient import Tensor

FACTOR_SCALE = 0.01


class Table(gluon.HybridBlock):
    """The row of each feature, times its value."""

    def __init__(self, features: int, width: int, start: init.Initializer, prefix: str) -> None:
        super().__init__(prefix="")
        self.rows = gluon.nn.Embedding(features, width, weight_initializer=start, sparse_grad=True, prefix=prefix)

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor) -> Tensor:
        return F.broadcast_mul(self.rows(ids), F.expand_dims(values, axis=3))


def factor_table(features: int, width: int) -> Table:
    return Table(features, width, init.Normal(FACTOR_SCALE), "factors_")


def mlp(
    inputs: int, widths: Sequence[int], prefix: str, last: init.Initializer | None = None
) -> gluon.nn.HybridSequential:
    """Return layers with a ReLU between them. `last` initializes the last one."""
    layers = gluon.nn.HybridSequential(prefix=prefix)
    with layers.name_scope():
        for at, (before, width) in enumerate(zip((inputs, *widths), widths), 1):
            activation, start = ("relu", None) if at < len(widths) else (None, last)
            layers.add(gluon.nn.Dense(width, activation, weight_initializer=start or init.Xavier(), in_units=before))
    return layers


def squared_norms(F: ModuleType, vectors: Tensor) -> Tensor:
    return F.sum(F.square(F.flatten(vectors)), axis=1)


def _pairs(F: ModuleType, vectors: Tensor, norms: Tensor) -> Tensor:
    # The square of a sum holds every pair twice, and each feature once with itself.
    return 0.5 * (squared_norms(F, F.sum(vectors, axis=(1, 2))) - norms)


class LinearNetwork(gluon.HybridBlock):
    """A weight for each feature, and a bias, on top of the constant `prior`."""

    def __init__(self, features: int, prior: float) -> None:
        super().__init__(prefix="")
        self.prior = prior
        self.weights = Table(features, 1, init.Zero(), "linear_")
        self.bias = self.params.get("linear_bias", shape=(1,), init=init.Zero())

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        logits = F.broadcast_add(F.sum(F.flatten(self.weights(ids, values)), axis=1), bias + self.prior)
        return logits, F.zeros_like(logits)


class FactorNetwork(gluon.HybridBlock):
    """A linear part, and a vector of `dim` factors for each feature, which are used in two ways.

    With `pairs`, every pair of features adds the dot product of its vectors. With `hidden` layers, an MLP reads
    the sums of the vectors in each field. It starts at 0, so training starts from the linear part.
    """

    def __init__(self, features: int, prior: float, fields: int, dim: int, pairs: bool, hidden: Sequence[int]) -> None:
        super().__init__(prefix="")
        self.pairs = pairs
        self.linear = LinearNetwork(features, prior)
        self.factors = factor_table(features, dim)
        self.deep = mlp(fields * dim, (*hidden, 1), "deep_", init.Zero()) if hidden else None

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor) -> Tensor:
        logits, vectors = self.linear(ids, values)[0], self.factors(ids, values)
        norms = squared_norms(F, vectors)
        if self.pairs:
            logits = logits + _pairs(F, vectors, norms)
        if self.deep is not None:
            logits = logits + F.reshape(self.deep(F.sum(vectors, axis=2)), (-1,))
        return logits, norms


class DLRMNetwork(gluon.HybridBlock):
    """One MLP turns the first `numbers` fields into a vector, and each other field has the sum of its own.

    A second MLP reads the dot products of all pairs of these vectors, the first vector, and the sum of all.
    With `linear` it starts near 0, and adds to a linear part.
    """

    def __init__(
        self, features: int, prior: float, fields: int, numbers: int, dim: int, hidden: Sequence[int], linear: bool
    ) -> None:
        super().__init__(prefix="")
        self.prior, self.numbers = prior, numbers
        self.factors = factor_table(features, dim)
        # A top that started at 0 would pass no gradient to the products, so its inputs start there instead.
        start = init.Zero() if linear else None
        self.bottom = mlp(numbers, (hidden[0], dim), "deep_bottom_", start) if numbers else None
        vectors = fields - numbers + bool(numbers)
        inputs = vectors**2 + dim * (1 + bool(numbers))
        self.top = mlp(inputs, (*hidden, 1), "deep_top_")
        self.linear = LinearNetwork(features, prior) if linear else None

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor) -> Tensor:
        vectors = self.factors(*(F.slice_axis(each, axis=1, begin=self.numbers, end=None) for each in (ids, values)))
        norms, vectors = squared_norms(F, vectors), F.sum(vectors, axis=2)
        inputs = [F.sum(vectors, axis=1)]
        if self.bottom is not None:
            inputs.append(self.bottom(F.slice_axis(values, axis=1, begin=0, end=self.numbers)))
            vectors = F.concat(F.expand_dims(inputs[-1], axis=1), vectors, dim=1)
        products = F.flatten(F.batch_dot(vectors, vectors, transpose_b=True))
        base = self.prior if self.linear is None else self.linear(ids, values)[0]
        return F.reshape(self.top(F.concat(*inputs, products, dim=1)), (-1,)) + base, norms
