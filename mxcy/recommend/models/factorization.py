"""The network of the models that score a pair by the product of two vectors."""

from types import ModuleType

from mxcy import gluon, init
from mxcy.recommend.models.gradient import Tensor

FACTOR_SCALE = 0.02


def table(name: str, rows: int, width: int, scale: float = FACTOR_SCALE) -> gluon.nn.Embedding:
    """Return a table with a sparse gradient, that starts with normal values of the given scale."""
    start = init.Normal(scale) if scale else init.Zero()
    return gluon.nn.Embedding(rows, width, weight_initializer=start, sparse_grad=True, prefix=f"{name}_")


class HalfTable(gluon.HybridBlock):
    """Stores a table, and so its optimizer's state, in float16, and gives its rows in float32."""

    def __init__(self, rows: gluon.nn.Embedding) -> None:
        super().__init__(prefix="")
        self.rows = rows
        rows.cast("float16")

    def hybrid_forward(self, F: ModuleType, codes: Tensor) -> Tensor:
        return F.cast(self.rows(codes), "float32")


class Factorization(gluon.HybridBlock):
    """Scores pairs of a user's and an item's code: the dot product of their vectors, plus their biases.

    Each argument is a block that maps codes to rows, such as an `Embedding`. The rows of a bias have one value.
    """

    def __init__(
        self,
        user: gluon.Block,
        item: gluon.Block,
        user_bias: gluon.Block | None = None,
        item_bias: gluon.Block | None = None,
    ) -> None:
        super().__init__(prefix="")
        self.user, self.item, self.user_bias, self.item_bias = user, item, user_bias, item_bias

    def hybrid_forward(self, F: ModuleType, users: Tensor, items: Tensor) -> Tensor:
        """Return the score of each pair."""
        return self.with_biases(F, F.sum(self.user(users) * self.item(items), axis=-1), users, items)

    def with_biases(self, F: ModuleType, products: Tensor, users: Tensor = None, items: Tensor = None) -> Tensor:
        """Return `products` plus the biases of the users and items that are given, which are broadcast."""
        for bias, codes in ((self.user_bias, users), (self.item_bias, items)):
            if bias is not None and codes is not None:
                products = F.broadcast_add(products, F.squeeze(bias(codes), axis=-1))
        return products


def squared_norms(F: ModuleType, vectors: Tensor) -> Tensor:
    return F.sum(F.square(vectors), axis=-1)
