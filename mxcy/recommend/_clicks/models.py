"""The five click models."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxcy.recommend._clicks.layout import LIBSVM, Layout
from mxcy.recommend._clicks.model import ClickModel
from mxcy.recommend._clicks.networks import DLRMNetwork, FactorNetwork, LinearNetwork
from mxcy.recommend._model import LARGEST_DIM, option
from mxcy.recommend._search import Setting, Trial
from mxcy.recommend._text import InputError

# What is added to the root of a weight's squared gradients. It keeps the steps of rare features small, like a prior.
DAMPING = 2.0


def _settings(names: Iterable[str], *values: Sequence[float]) -> list[Setting]:
    """Return settings to try, from cautious to bold."""
    return [dict(zip(names, each)) for each in values]


class Linear(ClickModel, name="linear"):
    """Logistic regression, trained by FTRL. `regularization` is its L2 strength, and `l1` sets small weights to 0."""

    l1: float = option(0.0, 0.0)

    defaults = {"learning_rate": 0.05, "regularization": 1.0}
    candidates = ({"learning_rate": 0.025}, {"learning_rate": 0.2})

    def build(self) -> Any:
        """Return a weight for each feature."""
        return LinearNetwork(self.features, self.prior)

    def optimizers(self) -> Sequence[tuple[Any, str, dict[str, Any]]]:
        """Return FTRL, unless the weights came without its state: it would compute them anew from none."""
        parameters, rate = self.network.collect_params(), self.setting["learning_rate"]
        if self._migrated:
            return [(parameters, "adagrad", {"learning_rate": rate, "eps": DAMPING**2})]
        options = {"learning_rate": rate, "beta": DAMPING, "lamda1": self.l1, "wd": self.setting["regularization"]}
        return [(parameters, "ftrl", options)]

    @classmethod
    def from_format_1(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], ...]:
        """Return the options, the state and the weights of a model of the first format."""
        return {}, *_migrated(settings, arrays)


class _FactorModel(ClickModel):
    dim: int = option(8, 1, LARGEST_DIM)

    defaults = {"learning_rate": 0.1, "regularization": 0.02}
    # Factors start near 0, where their gradients are small too: only large steps find pairs in good time.
    # The first setting holds them there, so that the linear part alone is among the choices.
    candidates = _settings(defaults, (0.025, 4.0), (0.05, 0.1), (0.1, 0.02), (0.4, 0.01))

    def optimizers(self) -> list[tuple[Any, str, dict[str, Any]]]:
        """Return lazy AdaGrad for the tables."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": DAMPING**2}
        return [(self.network.collect_params("linear_|factors_"), "adagrad", options)]


class FM(_FactorModel, name="fm"):
    """A factorization machine: `Linear`, and for each pair of features the dot product of their `dim` factors."""

    def build(self) -> Any:
        """Return a linear part and factors."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=True, hidden=())

    @classmethod
    def from_format_1(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], ...]:
        """Return the options, the state and the weights of a model of the first format."""
        return {"dim": settings["dim"]}, *_migrated(settings, arrays)


class _DeepModel(_FactorModel):
    hidden: Sequence[int] = (64, 32)
    deep_learning_rate: float | None = option(None, 0.0)

    defaults = {"learning_rate": 0.1, "regularization": 0.02, "deep_learning_rate": 0.003}
    candidates = _settings(defaults, (0.025, 4.0, 1e-5), (0.05, 0.1, 0.001), (0.1, 0.02, 0.003), (0.4, 0.01, 0.01))

    def __post_init__(self) -> None:
        super().__post_init__()
        widths = list(self.hidden) if isinstance(self.hidden, list | tuple) else []
        if not 0 < len(widths) <= 32 or not all(type(width) is int and 0 < width <= 2**14 for width in widths):
            raise InputError(f"hidden must be the widths of 1 to 32 layers, each up to 16,384, not {self.hidden!r}.")
        self.hidden = tuple(widths)

    def optimizers(self) -> list[tuple[Any, str, dict[str, Any]]]:
        """Return lazy AdaGrad for the tables, and Adam for the perceptrons."""
        options = {"learning_rate": self.setting["deep_learning_rate"]}
        return [*super().optimizers(), (self.network.collect_params("deep_"), "adam", options)]


class WideDeep(_DeepModel, name="wide-deep"):
    """`Linear`, beside a perceptron with the `hidden` layers that reads `dim` factors for each field."""

    def build(self) -> Any:
        """Return a linear part, factors and a perceptron."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=False, hidden=self.hidden)


class DeepFM(_DeepModel, name="deepfm"):
    """`FM`, beside a perceptron with the `hidden` layers that reads the same factors."""

    def build(self) -> Any:
        """Return a factorization machine and a perceptron."""
        return FactorNetwork(self.features, self.prior, self.fields, self.dim, pairs=True, hidden=self.hidden)


class DLRM(_DeepModel, name="dlrm"):
    """A perceptron with the `hidden` layers, on the dot products of the fields' vectors of `dim` factors.

    With `linear`, it learns what a linear part leaves. Without, it is the published architecture, and needs more rows.
    """

    linear: bool = True

    _former_options = {"linear": False}

    def search(self, trial: Trial) -> None:
        """Try the `candidates`. With no linear part the factors carry all that is learnt, and must not be held at 0."""
        first, *others = self.candidates
        trial(first if self.linear else {**first, "regularization": 0.02, "deep_learning_rate": 0.00025})
        for candidate in others:
            trial(candidate)

    def build(self) -> Any:
        """Return factors, a perceptron for the numbers, and one on top."""
        sizes = self.fields, self._encoder.numbers, self.dim, self.hidden
        return DLRMNetwork(self.features, self.prior, *sizes, self.linear)


def _migrated(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    mean, keys = settings["mean"], arrays["keys"].astype(np.uint64)
    state = {"layout": dataclasses.asdict(Layout(LIBSVM)), "fields": 1, "format_1": settings["table"], "keys": keys}
    state |= {"scales": arrays["scales"], "mean": mean, "migrated": True}
    # A table now starts with a row for its one field, and the bias is on top of the prior.
    tables = {"linear_weight": "weight", "factors_weight": "factors"}
    weights = {new: np.pad(arrays[old], ((1, 0), (0, 0))) for new, old in tables.items() if old in arrays}
    return state, weights | {"linear_bias": arrays["bias"] - np.float32(math.log(mean / (1 - mean)))}
