"""The deep and cross network, in its second version (Wang et al., 2021)."""

from collections.abc import Sequence
from types import ModuleType

from mxcy import gluon, init
from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import LinearNetwork, factor_table, mlp, squared_norms
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.options import LARGEST_DIM, MOST_LAYERS, option


class CrossLayer(gluon.HybridBlock):
    """Adds to its input the first layer's input times an affine map of it, which raises the degree by one."""

    def __init__(self, width: int, rank: int, prefix: str) -> None:
        super().__init__(prefix=prefix)
        with self.name_scope():
            self.down = None
            if 2 * rank < width:
                self.down = gluon.nn.Dense(rank, use_bias=False, weight_initializer=init.Xavier(), in_units=width)
            inputs = width if self.down is None else rank
            self.up = gluon.nn.Dense(width, weight_initializer=init.Xavier(), in_units=inputs)

    def hybrid_forward(self, F: ModuleType, first: Tensor, before: Tensor) -> Tensor:
        return first * self.up(before if self.down is None else self.down(before)) + before


class DCNNetwork(gluon.HybridBlock):
    """Cross layers and an MLP, side by side on the fields' vectors, add to a linear part."""

    def __init__(
        self, features: int, prior: float, fields: int, dim: int, hidden: Sequence[int], layers: int, rank: int
    ) -> None:
        super().__init__(prefix="")
        self.linear, self.factors = LinearNetwork(features, prior), factor_table(features, dim)
        self.crosses = [CrossLayer(fields * dim, rank, f"deep_cross{at}_") for at in range(layers)]
        for layer in self.crosses:
            self.register_child(layer)
        # With weights of the size of an FM's, the products pass a gradient to the factors from the first step.
        self.top = mlp(fields * dim, (1,), "deep_top_", init.Uniform(1.0))
        self.deep = mlp(fields * dim, (*hidden, 1), "deep_", init.Zero())

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor) -> Tensor:
        vectors = self.factors(ids, values)
        crossed = first = F.flatten(F.sum(vectors, axis=2))
        for layer in self.crosses:
            crossed = layer(first, crossed)
        # The terms of the first degree are the linear part's.
        deep = F.reshape(self.top(crossed - first) + self.deep(first), (-1,))
        return self.linear(ids, values)[0] + deep, squared_norms(F, vectors)


class DCN(DeepModel, name="dcn"):
    """DCNv2: `Linear`, beside `cross_layers` and an MLP with the `hidden` layers on `dim` factors for each field.

    With n cross layers it learns products of up to n + 1 features. A layer's matrix is the product of two of the rank
    `cross_rank` where that is smaller, so time grows in proportion to the fields.
    """

    cross_layers: int = option(2, 1, MOST_LAYERS, help="how many layers multiply features")
    cross_rank: int = option(64, 1, LARGEST_DIM, help="the rank of a cross layer's matrix")

    def build(self) -> DCNNetwork:
        """Return a linear part, factors, cross layers and an MLP."""
        sizes = self.fields, self.dim, self.hidden, self.cross_layers, self.cross_rank
        return DCNNetwork(self.features, self.prior, *sizes)
