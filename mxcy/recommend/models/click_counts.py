"""An MLP on the counts of feature crosses. It remembers single combinations, which factors can only approximate."""

from collections.abc import Iterator
from types import ModuleType

import numpy as np

from mxcy import gluon, init
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.crosses import STATISTICS, CrossCounts
from mxcy.recommend.data.rows import Entries, Rows
from mxcy.recommend.models.click_model import ClickModel, Piece
from mxcy.recommend.models.click_networks import mlp
from mxcy.recommend.models.gradient import Optimizer, Tensor

HIDDEN = 64, 32


class CountNetwork(gluon.HybridBlock):
    """Its input has the `CrossCounts.statistics` of each row."""

    def __init__(self, inputs: int, prior: float) -> None:
        super().__init__(prefix="")
        self.prior, self.deep = prior, mlp(inputs, (*HIDDEN, 1), "deep_", init.Zero())

    def hybrid_forward(self, F: ModuleType, statistics: Tensor) -> Tensor:
        logits = F.reshape(self.deep(statistics), (-1,)) + self.prior
        return logits, F.zeros_like(logits)


class Crosses(ClickModel, name="_crosses"):
    """A member of a blend, which gives it its `counts`, and then rows that are `described` by them."""

    defaults = {"learning_rate": 0.03, "regularization": 0.0}
    most_epochs = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self.counts = CrossCounts(np.empty((0, 2), np.int64))

    @property
    def width(self) -> int:
        """How many statistics a row has."""
        return STATISTICS * len(self.counts.pairs)

    def build(self) -> CountNetwork:
        """Return an MLP."""
        return CountNetwork(self.width, self.prior)

    def optimizers(self) -> list[Optimizer]:
        """Return AdaGrad, whose steps shrink as the fit settles."""
        return [(self.network.collect_params(), "adagrad", {"learning_rate": self.setting["learning_rate"]})]

    def statistics(self, rows: Rows, counted: bool = False) -> np.ndarray:
        """Return the network's input for coded rows."""
        return self.counts.statistics(rows, self.fields, self._mean, counted)

    def described(self, clicks: ClickLog, counted: bool) -> ClickLog:
        """Return rows whose cells are the network's input."""

        def describe(rows: Rows) -> Rows:
            cells = self.statistics(rows, counted).astype(np.float16)
            return Rows(rows.labels, cells, Entries.none(len(cells)), weights=rows.weights)

        return clicks.rewritten(describe)

    def _pieces(self, rows: Rows, most: int, in_order: bool = False) -> Iterator[Piece]:
        for start in range(0, len(rows.labels), most):
            yield slice(start, start + most), (rows.cells[start : start + most].astype(np.float32),)
