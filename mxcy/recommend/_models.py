"""Trained models: a network, and all that it takes to turn a file into its inputs."""

import dataclasses
import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

import mxcy as mx
from mxcy.recommend import _folder
from mxcy.recommend._clicks import Clicks, Schema, read_clicks
from mxcy.recommend._metrics import auc, log_loss, rmse
from mxcy.recommend._networks import FactorizationMachine, Linear, MatrixFactorization
from mxcy.recommend._ratings import Ratings, read_ratings
from mxcy.recommend._table import Column
from mxcy.recommend._text import InputError, counted, log
from mxcy.recommend._training import Examples, Recipe, Setting, fit, scores

DEFAULT_DIMS = {"mf": 64, "fm": 8}
RATINGS = Recipe(
    mx.gluon.loss.L2Loss,
    "RMSE",
    rmse,
    damping=1.0,
    candidates=[Setting(0.07, strength) for strength in (0.14, 0.07, 0.035, 0.01)],
    default=Setting(0.07, 0.07),
)
LINEAR = Recipe(
    mx.gluon.loss.SigmoidBCELoss,
    "log loss",
    log_loss,
    damping=3.0,
    candidates=[Setting(0.025, 0), Setting(0.2, 0)],
    default=Setting(0.05, 0),
)
# Factors start near 0, where their gradients are small too: only large steps find pairs in good time.
FACTORS = LINEAR._replace(
    candidates=[Setting(0.025, 0.1), Setting(0.1, 0.02), Setting(0.4, 0.01)], default=Setting(0.1, 0.02)
)
RECIPES = {"linear": LINEAR, "fm": FACTORS}


class Model(ABC):
    """A model is made from its `settings`, which are plain JSON values, and gets its weights from `fit` or a folder."""

    network: Any

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings

    @abstractmethod
    def build(self) -> Any:
        """Return a new network."""

    @abstractmethod
    def read(self, path: str, labelled: bool) -> Any:
        """Return the rows of a file."""

    @abstractmethod
    def predict(self, rows: Any) -> np.ndarray:
        """Return one number for each row."""

    @abstractmethod
    def evaluate(self, rows: Any) -> str:
        """Return the metrics on labelled rows, beside those of a constant prediction."""

    def tables(self) -> dict[str, np.ndarray]:
        """Return what is saved beside the weights."""
        return {}

    def save(self, folder: Path) -> None:
        arrays = {name: weight.data() for name, weight in self.network.collect_params().items()}
        arrays |= {name: mx.nd.array(values, dtype=values.dtype) for name, values in self.tables().items()}
        _folder.save(folder, {"settings": self.settings}, arrays)


class RatingModel(Model):
    """Matrix factorization of ratings, which it sees centred and scaled."""

    def __init__(self, settings: dict[str, Any]) -> None:
        super().__init__(settings)
        self.mean, self.spread, self.label = float(settings["mean"]), float(settings["spread"]), settings["label"]
        self.lowest, self.highest = map(float, settings["range"])

    @classmethod
    def untrained(cls, ratings: Ratings, dim: int | None, label: str | None = None) -> Self:
        values = ratings.values
        return cls(
            {
                "model": "mf",
                "dim": dim or DEFAULT_DIMS["mf"],
                "label": label,
                "mean": values.mean(),
                "spread": values.std() or 1.0,
                "range": [values.min(), values.max()],
                "users": ratings.users.words,
                "items": ratings.items.words,
            }
        )

    def fit(self, ratings: Ratings, epochs: int | None, seed: int) -> None:
        targets = ((ratings.values - self.mean) / self.spread).astype(np.float32)
        recipe = RATINGS._replace(error=lambda truth, score: self.spread * rmse(truth, score))
        self.network = fit(self.build, Examples(self._inputs(ratings), targets), recipe, epochs, seed)

    def build(self) -> Any:
        return MatrixFactorization(len(self.settings["users"]), len(self.settings["items"]), self.settings["dim"])

    def read(self, path: str, labelled: bool) -> Ratings:
        return read_ratings(path, labelled, self.label)

    def predict(self, rows: Ratings) -> np.ndarray:
        inputs = self._inputs(rows)
        users, items = (int((known == 0).sum()) for known in inputs[2:])
        if users or items:
            log.warning(
                f"Of {counted(len(inputs[0]), 'row')}, {users:,} have a user and {items:,} an item that training never"
                " saw. Those get the mean rating, plus the bias of the side that is known."
            )
        ratings = self.mean + self.spread * scores(self.network, inputs).astype(np.float64)
        return np.clip(ratings, self.lowest, self.highest)

    def evaluate(self, rows: Ratings) -> str:
        baseline = rmse(rows.values, self.mean)
        return f"RMSE {rmse(rows.values, self.predict(rows)):.4f} (the mean rating gives {baseline:.4f})"

    def _inputs(self, ratings: Ratings) -> list[np.ndarray]:
        ids = _ids(ratings.users, self.settings["users"]), _ids(ratings.items, self.settings["items"])
        return [*(np.maximum(values, 0) for values in ids), *((values >= 0).astype(np.float32) for values in ids)]


class ClickModel(Model):
    """A classifier with one row of weights for each of its ascending `keys`. Values are divided by `scales`."""

    def __init__(self, settings: dict[str, Any], keys: np.ndarray, scales: np.ndarray) -> None:
        super().__init__(settings)
        self.keys, self.scales = keys, scales
        self.schema = Schema.from_json(settings["table"]) if settings["table"] else None

    @classmethod
    def untrained(cls, kind: str, clicks: Clicks, schema: Schema | None, dim: int | None) -> Self:
        keys, columns = np.unique(clicks.keys, return_inverse=True)
        scales = np.zeros(len(keys), np.float32)
        np.maximum.at(scales, columns, np.abs(clicks.values))
        settings = {
            "model": kind,
            "dim": dim or DEFAULT_DIMS.get(kind),
            "mean": float(clicks.labels.mean(dtype=np.float64)),
            "table": dataclasses.asdict(schema) if schema else None,
        }
        return cls(settings, keys, np.where(scales > 0, scales, 1))

    def fit(self, clicks: Clicks, epochs: int | None, seed: int) -> None:
        examples = Examples([self._matrix(clicks)], clicks.labels)
        self.network = fit(self.build, examples, RECIPES[self.settings["model"]], epochs, seed)

    def build(self) -> Any:
        if self.settings["model"] == "linear":
            return Linear(len(self.keys), self._mean_logit())
        return FactorizationMachine(len(self.keys), self._mean_logit(), self.settings["dim"])

    def read(self, path: str, labelled: bool) -> Clicks:
        return read_clicks(path, self.schema, labelled)

    def predict(self, rows: Clicks) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -self._logits(rows)))

    def evaluate(self, rows: Clicks) -> str:
        logits, baseline = self._logits(rows), log_loss(rows.labels, self._mean_logit())
        loss = log_loss(rows.labels, logits)
        return f"AUC {auc(rows.labels, logits):.4f}, log loss {loss:.4f} (the mean label gives {baseline:.4f})"

    def tables(self) -> dict[str, np.ndarray]:
        return {"keys": self.keys, "scales": self.scales}

    def _mean_logit(self) -> float:
        return float(np.log(self.settings["mean"] / (1 - self.settings["mean"])))

    def _logits(self, clicks: Clicks) -> np.ndarray:
        return scores(self.network, [self._matrix(clicks)]).astype(np.float64)

    def _matrix(self, clicks: Clicks) -> Any:
        from scipy.sparse import csr_array

        columns = np.minimum(np.searchsorted(self.keys, clicks.keys), len(self.keys) - 1)
        known = self.keys[columns] == clicks.keys
        if not known.all():
            share = f"{(~known).sum():,} of {counted(len(known), 'feature')}"
            log.warning(f"Training never saw {share} in these rows. They add nothing to a prediction.")
        columns, indptr = columns[known], np.concatenate([[0], known.cumsum()])[clicks.indptr]
        values = clicks.values[known] / self.scales[columns]
        matrix = csr_array((values, columns, indptr), shape=(len(indptr) - 1, len(self.keys)))
        matrix.sum_duplicates()
        return matrix


def load_model(folder: Path) -> Model:
    manifest, arrays = _folder.load(folder)
    model: Model
    try:
        settings = manifest["settings"]
        if settings["model"] == "mf":
            model = RatingModel(settings)
        elif settings["model"] in RECIPES:
            model = ClickModel(settings, arrays["keys"].asnumpy(), arrays["scales"].asnumpy())
        else:
            raise InputError(f"{folder} holds a {settings['model']!r} model, which needs a later mxcy.")
        model.network = model.build()
        for name, weight in model.network.collect_params().items():
            if weight.shape != arrays[name].shape:
                raise InputError(f"{folder} is damaged: {name} does not have the shape {weight.shape}.")
            weight.grad_req = "null"
            weight.initialize(mx.init.Zero())
            weight.set_data(arrays[name])
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{folder} is damaged: {error!r} in its settings.") from None
    model.network.hybridize()
    return model


def _ids(column: Column, known: Sequence[str]) -> np.ndarray:
    """Return each row's position among the known words, or -1."""
    positions = dict(zip(known, itertools.count()))
    return np.array([positions.get(word, -1) for word in column.words], np.int32)[column.codes]
