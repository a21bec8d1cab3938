"""Trying click models within a budget of work, which is counted and not timed, so that a seed gives one result."""

import math
from typing import NamedTuple

import numpy as np

from mxcy.recommend.data.arrays import PREDICTION_ROWS
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.messages import counted, log
from mxcy.recommend.models.click_factors import FactorModel
from mxcy.recommend.models.click_model import FEATURE_BYTES, ClickModel
from mxcy.recommend.training.run import progress
from mxcy.recommend.training.search import Curve, Setting, spelled

# The work of a value in a row's embeddings, of a weight of an MLP for each row, and of a step of any size.
VALUE_WORK, WEIGHT_WORK, STEP_WORK = 5, 1 / 16, 200_000
MOST_ROW_WORK = 1_000_000
# A model is left out unless its budget gives each setting so many epochs, and this many budgets one on all the rows.
FEWEST_EPOCHS, BUDGETS_FOR_ALL_ROWS = 2, 4


class Result(NamedTuple):
    """A model's best `setting` and `epochs`, and its `logits` for the held-out rows."""

    setting: Setting
    epochs: int
    logits: np.ndarray


class Audition:
    """Gives each model the same `work`. The final training will have `all_rows`, and `epochs` if that is given."""

    def __init__(self, train: ClickLog, held: ClickLog, work: float, all_rows: int, epochs: int | None) -> None:
        self.work, self.all_rows, self.epochs = work, all_rows, epochs
        self.labels = held.labels()
        weights = (np.ones(len(rows.labels)) if rows.weights is None else rows.weights for rows in held.blocks())
        self.row_weights = np.concatenate(list(weights))
        self._block = next(train.blocks())

    def of(self, name: str, model: ClickModel, train: ClickLog, held: ClickLog) -> Result | None:
        """Return a model's best trial, or None if it costs too much or diverges. The trials are in its `history`."""
        has_factors = isinstance(model, FactorModel)
        # The first setting of a model with factors is its linear part alone, which has a trial of its own.
        settings = map(model._completed, [{}] if self.epochs else model.candidates[has_factors:])
        curves = [Curve(dict(each)) for each in dict.fromkeys(tuple(setting.items()) for setting in settings)]
        epoch_work = self._epoch_work(model, len(train)) if has_factors else 1.0
        most_epochs = int(self.work / len(curves) / epoch_work)
        if most_epochs < FEWEST_EPOCHS or epoch_work * self.all_rows / len(train) > BUDGETS_FOR_ALL_ROWS * self.work:
            log.info(f"{name} is left out: on these rows it takes more work or memory than the effort allows.")
            return None
        stopping, logits = model._stopping(held), []
        stopping = stopping._replace(most_epochs=min(stopping.most_epochs, most_epochs))
        for curve in curves:
            model.setting, scores = dict(curve.setting), list[np.ndarray]()
            model._start()
            with progress(self.epochs) as bar:
                while len(scores) < self.epochs if self.epochs else not stopping.has_stalled(curve):
                    curve.loss += model._epoch(train, len(scores))
                    scores.append(np.concatenate([model._logits(rows) for rows in held.blocks()]))
                    curve.validation.append(self._loss(scores[-1]))
                    bar.update()
            logits.append(scores[(self.epochs or stopping.best(curve)[1]) - 1])
        model.history, best = curves, stopping.winner(curves)
        result = Result(best.setting, self.epochs or stopping.best(best)[1], logits[curves.index(best)])
        loss = best.validation[result.epochs - 1]
        length = counted(result.epochs, "epoch")
        log.info(f"{name}: validation log loss {loss:.4f} after {length} with {spelled(best.setting)}.")
        return result if math.isfinite(loss) else None

    def _loss(self, logits: np.ndarray) -> float:
        return float(np.average(np.logaddexp(0, logits) - self.labels * logits, weights=self.row_weights))

    def _epoch_work(self, model: ClickModel, rows: int) -> float:
        # A weight and its optimizer's state take 8 bytes.
        values = model.values_per_row(1)
        if 8 * model.features * values / model.fields > FEATURE_BYTES or VALUE_WORK * values > MOST_ROW_WORK:
            return math.inf
        shapes = [ids.shape for _, (ids, _) in model._pieces(self._block, PREDICTION_ROWS)]
        width = sum(count * places for count, _, places in shapes) / len(self._block.labels)
        weights = sum(math.prod(each.shape) for each in model.build().collect_params(".*deep_").values())
        row_work = VALUE_WORK * model.values_per_row(math.ceil(width)) + WEIGHT_WORK * weights
        return rows * (row_work + STEP_WORK / model.rows_per_batch(rows))
