"""The deep learning recommendation model."""

from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_networks import DLRMNetwork
from mxcy.recommend.models.options import option
from mxcy.recommend.training.search import Trial


class DLRM(DeepModel, name="dlrm"):
    """An MLP with the `hidden` layers, on the dot products of the fields' vectors of `dim` factors.

    With `linear`, it learns what a linear part leaves. Without, it is the published architecture, and needs more rows.
    """

    linear: bool = option(True, help="add a linear part")

    def search(self, trial: Trial) -> None:
        """Try the `candidates`. With no linear part the factors carry all that is learnt, and must not be held at 0."""
        first, *others = self.candidates
        trial(first if self.linear else {**first, "regularization": 0.02, "deep_learning_rate": 0.00025})
        for candidate in others:
            trial(candidate)

    def build(self) -> DLRMNetwork:
        """Return factors, an MLP for the numbers, and one on top."""
        sizes = self.fields, self._encoder.numbers, self.dim, self.hidden
        return DLRMNetwork(self.features, self.prior, *sizes, self.linear)

    def values_per_row(self, width: int) -> int:
        """Count the products of all pairs of fields too."""
        return super().values_per_row(width) + self.fields**2
