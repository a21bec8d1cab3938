"""Several models on the same folds of the same rows."""

import dataclasses
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.messages import InputError, listed, log
from mxcy.recommend.metrics import Metrics, standard_error, title
from mxcy.recommend.models.auto import Auto
from mxcy.recommend.models.base import Model
from mxcy.recommend.models.base import models as known_models
from mxcy.recommend.models.click_model import ClickModel
from mxcy.recommend.models.options import in_range
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.plots import Plot
from mxcy.recommend.storage import StrPath

# Folds by time test one slice each of this latest share of the rows, and train on all before it.
TESTED_SHARE = 0.3
Rows = Interactions | ClickLog


@dataclasses.dataclass
class Comparison:
    """For each model, its `metrics` and the `seconds` of its fit on each fold. It prints as a table."""

    metrics: dict[str, list[Metrics]]
    seconds: dict[str, list[float]]

    def rows(self) -> list[dict[str, Any]]:
        """Return a record for each model and baseline, with the means over the folds.

        A record's first metric is one that all models have, and `error` is the standard error of that.
        """
        leading = _shared_metrics([folds[0] for folds in self.metrics.values()])[0]
        found: dict[str, Sequence[Mapping[str, float]]] = {**self.metrics}
        for folds in self.metrics.values():
            for name, figures in folds[0].baselines.items():
                if leading in figures and all(name in each.baselines for each in folds):
                    found.setdefault(f"({name})", [each.baselines[name] for each in folds])
        return [self._row(model, folds, leading) for model, folds in found.items()]

    def _row(self, model: str, folds: Sequence[Mapping[str, float]], leading: str) -> dict[str, Any]:
        means = {name: float(np.mean([each[name] for each in folds])) for name in (leading, *folds[0])}
        error = standard_error(np.array([each[leading] for each in folds]))
        if model in self.metrics:
            # A few folds may agree by chance, more closely than their users or rows allow.
            within = np.linalg.norm([each.errors.get(leading, math.nan) for each in self.metrics[model]]) / len(folds)
            error = float(np.fmax(error, within))
        return {"model": model, **means, "error": error, "seconds": float(np.mean(self.seconds.get(model, 0)))}

    def __repr__(self) -> str:
        rows = self.rows()
        names = [name for name in dict.fromkeys(name for row in rows for name in row) if name not in _OTHERS]
        lines = [["model", title(names[0]), "±", *map(title, names[1:]), "fit (s)"]]
        for row in rows:
            figures = [_figure(row.get(name, math.nan)) for name in (names[0], "error", *names[1:])]
            lines.append([row["model"], *figures, f"{row['seconds']:.2f}" if row["model"] in self.seconds else ""])
        widths = [max(map(len, column)) for column in zip(*lines)]
        return "\n".join(
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
        )

    def plot(self, path: StrPath) -> None:
        """Draw the first metric and the time of each fit, as `.png`, `.svg` or `.pdf`."""
        Plot(path).comparison(self.rows())


_OTHERS = "model", "error", "seconds"


def _figure(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4f}"


def _shared_metrics(results: Sequence[Metrics]) -> list[str]:
    return [name for name in results[0] if all(name in each for each in results)]


def compare(
    data: object,
    models: Iterable[str | Model],
    *,
    folds: int = 3,
    by: Literal["time", "random"] | None = None,
    seed: int = 0,
    **evaluation: Any,
) -> Comparison:
    """Train and test each model on the same folds: by time if the rows have times, and otherwise at random.

    A model is a name, or an instance whose options are used. The other arguments, such as `k`, go to `evaluate`.
    """
    kinds = _named(models, seed)
    first = next(iter(kinds.values()))
    rows = data if isinstance(data, Interactions | ClickLog) else first.read_training(data)
    if not isinstance(rows, Interactions | ClickLog):
        raise InputError("Models are compared on interactions or on a click log, and not on text.")
    for model in kinds.values():
        if isinstance(model, ClickModel) != isinstance(rows, ClickLog) and not isinstance(model, Auto):
            kind = "a click log" if isinstance(rows, ClickLog) else "interactions"
            raise InputError(f"These rows were read as {kind}, which {model.name} does not learn from.")
    # Beside a model that ranks, one that predicts ratings is tested on its rankings too.
    if len({model.metric for model in kinds.values()}) > 1 and all(isinstance(m, Recommender) for m in kinds.values()):
        evaluation.setdefault("k", 10)
    result = Comparison({name: [] for name in kinds}, {name: [] for name in kinds})
    for fold, (train, test) in enumerate(_folds(rows, in_range("folds", folds, 1, 100), by, seed), 1):
        for name, model in kinds.items():
            log.info(f"Fold {fold} of {folds}: {name}.")
            start = time.perf_counter()
            trained = dataclasses.replace(model).fit(train)
            result.seconds[name].append(time.perf_counter() - start)
            result.metrics[name].append(trained.evaluate(test, **evaluation))
            if not _shared_metrics([each[0] for each in result.metrics.values() if each]):
                raise InputError(f"{name} has no metric in common with {first.name}, so they cannot be compared.")
    return result


def _named(models: Iterable[str | Model], seed: int) -> dict[str, Model]:
    named: dict[str, Model] = {}
    for each in [models] if isinstance(models, str) else models:
        if isinstance(each, str) and each not in known_models():
            raise InputError(f"There is no model {each!r}. There are {listed(sorted(known_models()))}.")
        model = known_models()[each](seed=seed) if isinstance(each, str) else each
        named[model.name if model.name not in named else f"{model.name} {len(named) + 1}"] = model
    if not named:
        raise InputError("There are no models to compare.")
    return named


def _folds(rows: Rows, folds: int, by: str | None, seed: int) -> Iterator[tuple[Rows, Rows]]:
    has_times = rows.fault_in_times or (rows.has_times if isinstance(rows, ClickLog) else rows.times is not None)
    if (by := by or ("time" if has_times else "random")) == "random":
        yield from rows.random_folds(folds, seed) if folds > 1 else [rows.split(seed=seed)]
    elif by != "time":
        raise InputError(f"Folds are by 'time' or 'random', not {by!r}.")
    else:
        step = TESTED_SHARE / folds
        for later in range(folds - 1, -1, -1):
            known = rows.split(later * step, "time")[0] if later else rows
            yield known.split(step / (1 - later * step), "time")
