"""Several labels at once, by a multi-gate mixture of experts (Ma et al., 2018)."""

import dataclasses
from collections.abc import Iterator, Sequence
from types import ModuleType

import numpy as np
from scipy.special import expit, logit

from mxcy import gluon, init
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.encoders import Coverage, Encoder
from mxcy.recommend.data.features import name_key
from mxcy.recommend.data.layout import Field, Layout
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, shown
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.click_factors import DeepModel
from mxcy.recommend.models.click_model import report_unknown
from mxcy.recommend.models.click_networks import Table, factor_table, mlp, squared_norms
from mxcy.recommend.models.gradient import Tensor
from mxcy.recommend.models.options import MOST_LAYERS, option
from mxcy.recommend.readers.cells import with_truths
from mxcy.recommend.serving.click_metrics import ClickMetrics

# A row's labels travel as the bits of its one label, which is a float32.
MOST_LABELS = 16


class MMoENetwork(gluon.HybridBlock):
    """Each label has a linear part, and reads the `experts` through a gate of its own.

    It returns the first label's logit, the penalty, and the logits of all labels.
    """

    def __init__(
        self, features: int, priors: Sequence[float], fields: int, dim: int, hidden: Sequence[int], experts: int
    ) -> None:
        super().__init__(prefix="")
        self.labels, self.factors = len(priors), factor_table(features, dim)
        self.weights = Table(features, self.labels, init.Zero(), "linear_")
        self.bias = self.params.get("linear_bias", shape=(1, self.labels), init=init.Constant([list(priors)]))
        self.experts = gluon.nn.HybridSequential(prefix="")
        self.experts.add(*(mlp(fields * dim, hidden, f"deep_expert{at}_") for at in range(experts)))
        self.gates = mlp(fields * dim, (self.labels * experts,), "deep_gates_")
        self.tops = self.params.get(
            "deep_tops", shape=(1, self.labels, hidden[-1]), init=init.Normal(hidden[-1] ** -0.5)
        )

    def hybrid_forward(self, F: ModuleType, ids: Tensor, values: Tensor, bias: Tensor, tops: Tensor) -> Tensor:
        vectors = self.factors(ids, values)
        inputs = F.flatten(F.sum(vectors, axis=2))
        gates = F.softmax(F.reshape(self.gates(inputs), (0, self.labels, -1)), axis=-1)
        mixed = F.batch_dot(gates, F.relu(F.stack(*(expert(inputs) for expert in self.experts), axis=1)))
        linear = F.broadcast_add(F.sum(self.weights(ids, values), axis=(1, 2)), bias)
        logits = linear + F.sum(F.broadcast_mul(mixed, tops), axis=2)
        return F.reshape(F.slice_axis(logits, 1, 0, 1), (-1,)), squared_norms(F, vectors), logits


class MMoE(DeepModel, name="mmoe"):
    """Learns the label and the columns `other_labels` together, so that a rare one gains from the factors of the rest.

    Those columns hold 0 and 1, or true and false, and are no features. The labels share `experts` MLPs with the
    `hidden` layers. `predict` gives the probability of the label, and `predict_labels` those of all.
    """

    other_labels: Sequence[str] = option((), help="more columns of labels, which are learnt with the label")
    experts: int = option(3, 1, MOST_LAYERS, help="how many MLPs the labels share")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.other_labels = (self.other_labels,) if isinstance(self.other_labels, str) else tuple(self.other_labels)
        if not len({name_key(str(name)) for name in self.other_labels}) == len(self.other_labels) < MOST_LABELS:
            raise InputError(f"other_labels must be fewer than {MOST_LABELS} different columns.")

    @property
    def labels(self) -> list[str]:
        """The name of each label, the main one first."""
        label = self._encoder.layout.label
        return [label.name if label else "label", *map(str, self.other_labels)]

    def build(self) -> MMoENetwork:
        """Return factors, experts, and for each label a linear part and a gate."""
        priors = logit(self._means).tolist()
        return MMoENetwork(self.features, priors, self.fields, self.dim, self.hidden, self.experts)

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the sum of the labels' cross-entropies, with the network's penalty."""
        ids, values, bits = batch
        _, penalty, logits = self.network(ids, values)
        labels = F.stack(*(F.floor(bits / 2**at) % 2 for at in range(len(self.labels))), axis=1)
        losses = F.sum(F.Activation(logits, "softrelu") - labels * logits, axis=1)
        return losses + 0.5 * self.setting["regularization"] * penalty

    @on_snapshot
    def predict_labels(self, data: object) -> dict[str, np.ndarray]:
        """Return each row's probability of each of the `labels`."""
        blocks = map(self._all_logits, self._encoded(data, False, coverage := Coverage()).blocks())
        logits = np.concatenate([np.empty((0, len(self.labels))), *blocks])
        report_unknown(coverage)
        return dict(zip(self.labels, expit(logits).T))

    @on_snapshot
    def evaluate(self, data: object) -> Metrics:
        """Return the AUC and the log loss of the label, and after an @ with its name those of each other."""
        suffixes = ["", *(f"@{name}" for name in self.other_labels)]
        encoded = self._encoded(data, True, coverage := Coverage())
        each = list(map(ClickMetrics.beside_mean, self._metrics_of_all(encoded), self._means))
        report_unknown(coverage, encoded.team)

        def joined(parts: Iterator[dict[str, float]]) -> dict[str, float]:
            return {name + suffix: value for suffix, part in zip(suffixes, parts) for name, value in part.items()}

        baseline, errors = joined(one.baseline for one in each), joined(one.errors for one in each)
        return Metrics(joined(iter(each)), baseline, each[0].baseline_name, errors)

    def validate(self, held_out: ClickLog) -> float:
        """Return the mean of the labels' log losses."""
        return float(np.mean([each.log_loss() for each in self._metrics_of_all(held_out)]))

    def prepare(self, data: object) -> ClickLog:
        """Take the other labels out of the features, and learn those."""
        clicks = data if isinstance(data, ClickLog) else self.read_training(data)
        fields, places = clicks.layout.fields, self._places(clicks)
        self._others, labelled = [fields[at] for at in places], self._labelled(clicks)
        self._means = [
            labelled.view(lambda rows, at=at: rows._replace(labels=_bit(rows, at))).mean_label()  # type: ignore[misc]
            for at in range(1 + len(places))
        ]
        if places:
            if not (kept := [at for at in range(len(fields)) if at not in places]):
                raise InputError(f"{clicks.name} has no column of features beside its labels.")
            labelled = labelled.view(lambda rows: rows.with_columns(kept))
            labelled.layout = dataclasses.replace(clicks.layout, fields=[fields[at] for at in kept])
        self._mean, self._encoder = self._means[0], Encoder.fitted(labelled)
        return self._learn(labelled)

    def state(self) -> State:
        """Return the features, the columns of the other labels, and each label's mean."""
        return super().state() | {"others": list(map(dataclasses.asdict, self._others)), "means": self._means}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self._others, self._means = [Field(**each) for each in state["others"]], list(map(float, state["means"]))
        if len(self._means) != len(self.labels) or not all(0 < mean < 1 for mean in self._means):
            raise ValueError("its mean labels make no sense")

    def _layout(self, labelled: bool) -> Layout:
        layout = self._encoder.layout
        return dataclasses.replace(layout, fields=layout.fields + self._others) if labelled else layout

    def _places(self, clicks: ClickLog) -> list[int]:
        for name in self.other_labels:
            if name_key(str(name)) not in clicks.columns:
                raise InputError(f"{clicks.name} has no column {shown(str(name))} beside its label, or that is empty.")
        return [clicks.columns.index(name_key(str(name))) for name in self.other_labels]

    def _labelled(self, clicks: ClickLog) -> ClickLog:
        places = self._places(clicks)

        def packed(rows: Rows) -> Rows:
            cells = with_truths(rows.cells.take(places, axis=1).ravel()).reshape(len(rows.labels), len(places))
            if (wrong := ~np.isin(cells, (-1, 0, 1))).any():
                column = shown(str(self.other_labels[int(wrong.any(axis=0).argmax())]))
                raise InputError(f"{clicks.name}: each label in column {column} must be 0 or 1, or true or false.")
            return rows._replace(labels=rows.labels + (cells == 1) @ np.exp2(np.arange(len(places), dtype="f") + 1))

        return clicks.view(packed)

    def _all_logits(self, rows: Rows) -> np.ndarray:
        return self._output(rows, 2, len(self.labels))

    def _metrics_of_all(self, encoded: ClickLog) -> list[ClickMetrics]:
        found = [ClickMetrics() for _ in self.labels]
        for rows in encoded.blocks():
            for at, logits in enumerate(self._all_logits(rows).T):
                found[at].add(_bit(rows, at), logits, rows.weights)
        for each in found if encoded.team.size > 1 else ():
            each.join(encoded.team)
        return found


def _bit(rows: Rows, at: int) -> np.ndarray:
    return rows.labels // 2**at % 2
