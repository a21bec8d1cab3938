"""Field-aware factorization machines (Juan et al., 2016)."""

from types import ModuleType

from mxcy import gluon
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.click_factors import FactorModel
from mxcy.recommend.models.click_networks import LinearNetwork, factor_table
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.options import LARGEST_DIM, option

# A row has a vector for each pair of fields.
MOST_FIELDS = 512


class FFMNetwork(gluon.HybridBlock):
    """A feature has a vector for each field. A pair adds the dot product of those that each has for the other's."""

    def __init__(self, features: int, prior: float, fields: int, dim: int) -> None:
        super().__init__(prefix="")
        self.fields, self.dim = fields, dim
        self.linear, self.factors = LinearNetwork(features, prior), factor_table(features, fields * dim)

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor) -> Tensor:
        vectors, by_pair = self.factors(ids, values), (0, self.fields, self.fields, self.dim)
        sums, squares = (F.sum(each, axis=2) for each in (vectors, F.square(vectors)))
        sums = F.reshape(sums, by_pair)
        # The products hold every pair twice, and each feature's vector for its own field once with itself.
        products = F.sum(F.flatten(sums * F.swapaxes(sums, 1, 2)), axis=1)
        own = F.slice(F.reshape(squares, (0, -1, self.dim)), (None, 0), (None, None), (None, self.fields + 1))
        pairs = 0.5 * (products - F.sum(own, axis=(1, 2)))
        return self.linear(ids, values)[0] + pairs, F.sum(F.flatten(squares), axis=1)


class FFM(FactorModel, name="ffm"):
    """A field-aware factorization machine: like `FM`, but a feature has `dim` factors for each field that it meets.

    Its time grows with the square of the fields, of which there may be 512.
    """

    dim: int = option(4, 1, LARGEST_DIM, help="the length of a vector of factors")

    def build(self) -> FFMNetwork:
        """Return a linear part, and factors for each feature and field."""
        if self.fields > MOST_FIELDS:
            raise InputError(f"ffm takes at most {MOST_FIELDS} fields, and these rows have {self.fields:,}. Use fm.")
        return FFMNetwork(self.features, self.prior, self.fields, self.dim)

    def values_per_row(self, width: int) -> int:
        """Count each feature's factors for all fields."""
        return super().values_per_row(width) * self.fields
