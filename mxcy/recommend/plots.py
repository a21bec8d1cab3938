"""Pictures of learning curves and of comparisons."""

from pathlib import Path
from typing import Any

import numpy as np

from mxcy.base import import_extra
from mxcy.gluon.utils import atomic_write
from mxcy.recommend.messages import InputError
from mxcy.recommend.metrics import title
from mxcy.recommend.models.base import Model
from mxcy.recommend.storage import StrPath
from mxcy.recommend.training.search import spelled


class Plot:
    """Checks all that it can when it is made, so that a mistake does not cost a training run."""

    def __init__(self, path: StrPath) -> None:
        self.path, self.format = Path(path), Path(path).suffix.lower().removeprefix(".")
        if self.format not in ("png", "svg", "pdf"):
            raise InputError(f"The name {path} must end in .png, .svg or .pdf.")
        try:
            figures = import_extra("matplotlib.figure", "plot")
        except ImportError as error:
            raise InputError(str(error)) from None
        self.figure = figures.Figure(figsize=(11, 4.5), layout="constrained")

    def curves(self, model: Model) -> None:
        """Save the training loss of every trial and of the final run, and beside it the trials' validation."""
        if not model.has_epochs:
            self._trials(model)
            return
        validated = any(curve.validation for curve in model.history)
        panels: Any = self.figure.subplots(1, 1 + validated, squeeze=False)[0]
        for curve in model.history:
            label = spelled(curve.setting)
            style = {"label": label} if curve.validation else {"label": f"all data: {label}", "color": "black"}
            for panel, figures in zip(panels, (curve.loss, curve.validation)):
                panel.plot(range(1, len(figures) + 1), figures, marker=".", **style)
        for panel, name in zip(panels, ("training loss", f"validation {title(model.metric)}")):
            panel.set(xlabel="epoch", ylabel=name)
            panel.locator_params(axis="x", integer=True)
        self.figure.suptitle(model.name)
        self.figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=2, fontsize="small")
        self._save()

    def _trials(self, model: Model) -> None:
        """A model without epochs has one figure for each trial."""
        trials, panel = [curve for curve in model.history if curve.validation], self.figure.subplots()
        colors = ["tab:blue" if curve.setting == model.setting else "tab:gray" for curve in trials]
        bars = panel.barh(
            [spelled(each.setting) for each in trials], [each.validation[0] for each in trials], color=colors
        )
        panel.bar_label(bars, fmt="%.4f", padding=3)
        panel.set(xlabel=f"validation {title(model.metric)}", title=model.name + ", with no search" * (not trials))
        panel.margins(x=0.15)
        panel.invert_yaxis()
        self._save()

    def comparison(self, rows: list[dict[str, Any]]) -> None:
        """Save the first metric of each of `Comparison.rows`, and the time of its fit."""
        metric, names = list(rows[0])[1], [row["model"] for row in rows]
        quality, cost = self.figure.subplots(1, 2, sharey=True)
        colors = ["tab:gray" if name.startswith("(") else "tab:blue" for name in names]
        errors = np.nan_to_num([row["error"] for row in rows])
        quality.bar_label(
            quality.barh(names, [row[metric] for row in rows], xerr=errors, color=colors), fmt="%.4f", padding=3
        )
        times = cost.barh(names, [row["seconds"] for row in rows], color=colors)
        cost.bar_label(times, [f"{row['seconds']:.2f}" if row["seconds"] else "" for row in rows], padding=3)
        for panel, label in (quality, title(metric)), (cost, "seconds to fit"):
            panel.set_xlabel(label)
            panel.margins(x=0.15)
        quality.invert_yaxis()
        self._save()

    def _save(self) -> None:
        with atomic_write(self.path) as file:
            self.figure.savefig(file, format=self.format)
