"""Logistic regression."""

from mxcy.recommend.models.click_model import ClickModel
from mxcy.recommend.models.click_networks import LinearNetwork
from mxcy.recommend.models.gradient import Optimizer
from mxcy.recommend.models.options import option

# What is added to the root of a weight's squared gradients. It keeps the steps of rare features small, like a prior.
DAMPING = 2.0


class Linear(ClickModel, name="linear"):
    """Logistic regression, trained by FTRL. `regularization` is its L2 strength, and `l1` sets small weights to 0."""

    l1: float = option(0.0, 0.0, help="the strength of the L1 penalty")

    defaults = {"learning_rate": 0.05, "regularization": 1.0}
    candidates = ({"learning_rate": 0.025}, {"learning_rate": 0.2})

    def build(self) -> LinearNetwork:
        """Return a weight for each feature."""
        return LinearNetwork(self.features, self.prior)

    def optimizers(self) -> list[Optimizer]:
        """Return FTRL."""
        options = {"learning_rate": self.setting["learning_rate"], "beta": DAMPING, "lamda1": self.l1}
        return [(self.network.collect_params(), "ftrl", options | {"wd": self.setting["regularization"]})]
