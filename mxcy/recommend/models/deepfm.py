"""A factorization machine beside an MLP."""

from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import FactorNetwork


class DeepFM(DeepModel, name="deepfm"):
    """`FM`, beside an MLP with the `hidden` layers that reads the same factors."""

    def build(self) -> FactorNetwork:
        """Return a factorization machine and an MLP."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=True, hidden=self.hidden)
