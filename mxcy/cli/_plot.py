"""A picture of a model's learning curves."""

from pathlib import Path
from typing import Any

from mxcy._files import atomic_write
from mxcy.base import import_extra
from mxcy.recommend import InputError, Model
from mxcy.recommend.metrics import title


class Plot:
    """Checks all that it can when it is made, so that a mistake does not cost a training run."""

    def __init__(self, path: Path) -> None:
        self.path, self.format = path, path.suffix.lower().removeprefix(".")
        if self.format not in ("png", "svg", "pdf"):
            raise InputError(f"The name {path} must end in .png, .svg or .pdf.")
        try:
            figures = import_extra("matplotlib.figure", "plot")
        except ImportError as error:
            raise InputError(f"--plot: {error}") from None
        self.figure = figures.Figure(figsize=(11, 4.5), layout="constrained")

    def draw(self, model: Model) -> None:
        """Save the training loss of every trial and of the final run, and beside it the trials' validation."""
        validated = any(curve.validation for curve in model.history)
        panels: Any = self.figure.subplots(1, 1 + validated, squeeze=False)[0]
        for curve in model.history:
            label = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in curve.setting.items())
            style = {"label": label} if curve.validation else {"label": f"all data: {label}", "color": "black"}
            for panel, figures in zip(panels, (curve.loss, curve.validation)):
                panel.plot(range(1, len(figures) + 1), figures, marker=".", **style)
        for panel, name in zip(panels, ("training loss", f"validation {title(model.metric)}")):
            panel.set(xlabel="epoch", ylabel=name)
            panel.locator_params(axis="x", integer=True)
        self.figure.suptitle(model.name)
        self.figure.legend(handles=panels[0].lines, loc="outside lower center", ncols=2, fontsize="small")
        with atomic_write(self.path) as file:
            self.figure.savefig(file, format=self.format)
