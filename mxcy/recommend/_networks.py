"""The models as Gluon blocks. Each returns its scores, and for each row the squared norm of its factors."""

from typing import Any

from mxcy import gluon, init

FACTOR_SCALE = 0.02
INTERACTION_SCALE = 0.01


class MatrixFactorization(gluon.HybridBlock):
    """A bias for the user, a bias for the item, and the dot product of their factors."""

    def __init__(self, users: int, items: int, dim: int) -> None:
        super().__init__(prefix="")

        def table(name: str, rows: int, width: int, start: Any) -> gluon.nn.Embedding:
            return gluon.nn.Embedding(rows, width, weight_initializer=start, sparse_grad=True, prefix=f"{name}_")

        self.user_factors = table("user_factors", users, dim, init.Normal(FACTOR_SCALE))
        self.item_factors = table("item_factors", items, dim, init.Normal(FACTOR_SCALE))
        self.user_bias = table("user_bias", users, 1, init.Zero())
        self.item_bias = table("item_bias", items, 1, init.Zero())

    def hybrid_forward(self, F: Any, users: Any, items: Any, user_known: Any, item_known: Any) -> Any:
        user, item = self.user_factors(users), self.item_factors(items)
        user_bias, item_bias = F.sum(self.user_bias(users), axis=1), F.sum(self.item_bias(items), axis=1)
        # An id that training never saw comes with a 0 in `known`, which takes away all that is learnt about ids.
        score = user_known * user_bias + item_known * item_bias + user_known * item_known * F.sum(user * item, axis=1)
        return score, F.sum(user * user + item * item, axis=1)


class Linear(gluon.HybridBlock):
    """A weight for each feature, and a bias."""

    def __init__(self, features: int, bias: float) -> None:
        super().__init__(prefix="")
        self.weight = self.params.get("weight", shape=(features, 1), init=init.Zero(), grad_stype="row_sparse")
        self.bias = self.params.get("bias", shape=(1,), init=init.Constant(bias))

    def hybrid_forward(self, F: Any, rows: Any, weight: Any, bias: Any) -> Any:
        score = F.broadcast_add(F.sum(F.dot(rows, weight), axis=1), bias)
        return score, F.zeros_like(score)


class FactorizationMachine(gluon.HybridBlock):
    """A linear model, and for each pair of a row's features the dot product of their factors."""

    def __init__(self, features: int, bias: float, dim: int) -> None:
        super().__init__(prefix="")
        self.linear = Linear(features, bias)
        start = init.Normal(INTERACTION_SCALE)
        self.factors = self.params.get("factors", shape=(features, dim), init=start, grad_stype="row_sparse")

    def hybrid_forward(self, F: Any, rows: Any, factors: Any) -> Any:
        norms = F.sum(F.dot(F.square(rows), F.sum(F.square(factors), axis=1, keepdims=True)), axis=1)
        # The square of a sum holds every pair twice, and each feature once with itself.
        pairs = F.sum(F.square(F.dot(rows, factors)), axis=1) - norms
        return self.linear(rows)[0] + 0.5 * pairs, norms
