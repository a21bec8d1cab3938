"""Factorization machines."""

from mxcy.recommend.models.click_factors import FactorModel
from mxcy.recommend.models.click_networks import FactorNetwork


class FM(FactorModel, name="fm"):
    """A factorization machine: `Linear`, and for each pair of features the dot product of their `dim` factors."""

    def build(self) -> FactorNetwork:
        """Return a linear part and factors."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=True, hidden=())
