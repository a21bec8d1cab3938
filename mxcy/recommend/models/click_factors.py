"""The bases of the click models that have a vector of factors for each feature."""

from collections.abc import Iterable, Sequence

from mxcy.recommend.models.click_model import ClickModel
from mxcy.recommend.models.gradient import Optimizer
from mxcy.recommend.models.linear import DAMPING
from mxcy.recommend.models.options import LARGEST_DIM, option
from mxcy.recommend.training.search import Setting


def settings(names: Iterable[str], *values: Sequence[float]) -> list[Setting]:
    """Return settings to try, from the most regularised to the least."""
    return [dict(zip(names, each)) for each in values]


class FactorModel(ClickModel):
    dim: int = option(8, 1, LARGEST_DIM, help="the length of a vector of factors")

    defaults = {"learning_rate": 0.1, "regularization": 0.02}
    # Factors start near 0, where their gradients are small too: only large steps find pairs in good time.
    # The first setting holds them there, so that the linear part alone is among the choices.
    candidates = settings(defaults, (0.025, 4.0), (0.05, 0.1), (0.1, 0.02), (0.4, 0.01))

    def optimizers(self) -> list[Optimizer]:
        """Return lazy AdaGrad for the tables."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": DAMPING**2}
        return [(self.network.collect_params(".*(linear|factors)_"), "adagrad", options)]


class DeepModel(FactorModel):
    hidden: Sequence[int] = option((64, 32), 1, 2**14, help="the units of the hidden layers")
    deep_learning_rate: float | None = option(None, 0.0, help="the size of a step of the MLP")

    defaults = {"learning_rate": 0.1, "regularization": 0.02, "deep_learning_rate": 0.003}
    candidates = settings(defaults, (0.025, 4.0, 1e-5), (0.05, 0.1, 0.001), (0.1, 0.02, 0.003), (0.4, 0.01, 0.01))

    def optimizers(self) -> list[Optimizer]:
        """Return lazy AdaGrad for the tables, and Adam for the MLPs."""
        options = {"learning_rate": self.setting["deep_learning_rate"]}
        return [*super().optimizers(), (self.network.collect_params(".*deep_"), "adam", options)]
