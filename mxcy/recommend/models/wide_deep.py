"""Wide and deep learning."""

from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import FactorNetwork


class WideDeep(DeepModel, name="wide-deep"):
    """`Linear`, beside an MLP with the `hidden` layers that reads `dim` factors for each field."""

    def build(self) -> FactorNetwork:
        """Return a linear part, factors and an MLP."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=False, hidden=self.hidden)
