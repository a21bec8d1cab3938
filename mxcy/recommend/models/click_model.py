"""What the click models share: their features, their stream of batches, and their metrics."""

import contextlib
import math
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend.data.arrays import PREDICTION_ROWS, to_ndarray
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.encoders import Coverage, Encoder
from mxcy.recommend.data.layout import Layout
from mxcy.recommend.data.padding import Padding
from mxcy.recommend.data.rows import Rows
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted, log, refuse
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.gradient import Batch, GradientModel, Tensor, weighted
from mxcy.recommend.models.options import option
from mxcy.recommend.ranks import ALONE, Team
from mxcy.recommend.readers.clicks import read_clicks, read_like
from mxcy.recommend.readers.sources import Dialect, Source
from mxcy.recommend.serving.click_metrics import ClickMetrics
from mxcy.recommend.serving.onnx import Scoring
from mxcy.recommend.training.search import Stopping

# By default the features' weights, their optimizer's state and their keys may take this many bytes.
FEATURE_BYTES = 1 << 30
# The network's arrays for a piece of rows have about this many values.
VALUES_IN_A_PIECE = 1 << 23
VALIDATION_SHARE = 0.2
FEWEST_ROWS_TO_SEARCH = 100
MOST_VALIDATION_ROWS = 200_000
# A later setting must beat an earlier one by this share of the log loss, over the root of the held-out rows.
LUCK = 0.1
# With this many rows held out, one epoch has about as many steps as three of a short log, and its figure little noise.
STEADY_ROWS = 160_000
# With fewer than this, an epoch is short and its figure noisy, so a trial is smoothed and given more time.
NOISY_ROWS, NOISY_PATIENCE = 20_000, 8
# Of each log that is being trained on and that every rank has whole: this rank's rows, in a file of their own.
_PARTS: weakref.WeakKeyDictionary[ClickLog, ClickLog] = weakref.WeakKeyDictionary()
# Some of a block's rows, and the network's inputs for them.
Piece = tuple[np.ndarray | slice, tuple[np.ndarray, ...]]


class ClickModel(GradientModel):
    """Predicts the probability of the label 1. A subclass defines `build`.

    Its network takes `ids` and `values` of the shape (rows, `fields`, features in a field), with ids below `features`,
    and returns each row's logit and the penalty that `regularization` multiplies. `prior` is the mean label's logit.

    The `max_features` most frequent features that occur `min_count` times get weights, by default as many as fit in
    1 GiB. Rows are mixed in a buffer of `shuffle_buffer`. Data is a `ClickLog`, or what `read_clicks` reads.
    """

    min_count: int = option(1, 1, help="how often a feature or a token must occur")
    max_features: int | None = option(
        None, 1, 2**30, help="the most features with weights (default: what fits in 1 GiB)"
    )
    shuffle_buffer: int = option(2**15, 1, help="how many rows are mixed at a time")

    metric = "log_loss"
    epochs_without_search = 5
    # What the names of the network's parameters begin with, so that those of a blend's members differ.
    _scope = ""

    @property
    def features(self) -> int:
        """How many rows a table of the network needs."""
        return len(self._encoder)

    @property
    def fields(self) -> int:
        """The length of the inputs' second axis."""
        return self._encoder.fields

    @property
    def prior(self) -> float:
        """The logit of the mean label in `fit`."""
        return math.log(self._mean / (1 - self._mean))

    def values_per_row(self, width: int) -> int:
        """Return the size of the network's largest array for one row, whose fields have `width` places."""
        return self.fields * width * getattr(self, "dim", 1)

    @on_snapshot
    def read(self, source: object, labelled: bool = True, sep: str | None = None, **options: Any) -> ClickLog:
        """Read rows whose columns are those of the training rows, with or without their labels.

        The options say how the file is written, as for `read_clicks`.
        """
        dialect = self._dialect(options | {"sep": sep}, "which finds the columns of its training file")
        return read_like(self._layout(labelled), Source.of(source, None, **dialect), labelled)

    def read_training(self, source: object, like: object = None, **options: Any) -> ClickLog:
        """See `Model.read_training`. `rating` is another name for `label`."""
        columns = {name: options.pop(name, None) for name in ("time", "user", "weight")}
        label, ignore = options.pop("rating", None) or options.pop("label", None), options.pop("ignore", None) or ()
        opened = Source.of(source, self._team.kvstore, **self._dialect(options, "for which every column is a feature"))
        if isinstance(like, ClickLog):
            return read_like(like.layout, opened, labelled=True)
        return read_clicks(opened, label, ignore=ignore, **columns)

    def predict(self, data: object) -> np.ndarray:
        """Return each row's probability. The rows need no labels, and may be one dict or a list of them."""
        return np.concatenate([np.empty(0), *self.predict_blocks(data)])

    @on_snapshot
    def predict_blocks(self, data: object) -> Iterator[np.ndarray]:
        """Yield the rows' probabilities a block at a time, in bounded memory."""
        for rows in self._encoded(data, False, coverage := Coverage()).blocks():
            yield np.exp(-np.logaddexp(0, -self._logits(rows), dtype=np.float64))
        report_unknown(coverage)

    @on_snapshot
    def inputs(self, data: object) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the `ids` and `values` that `network` takes for the rows, as for a network that was exported."""
        for rows in self._encoded(data, labelled=False).blocks():
            yield from (inputs for _, inputs in self._pieces(rows, PREDICTION_ROWS, in_order=True))

    def scoring(self) -> Scoring:
        """Give the probability of each row of "ids" and "values", which `inputs` makes."""
        logits = self.network(mx.sym.var("ids"), mx.sym.var("values"))[0]
        shape = (None, self.fields, None)
        return Scoring(logits.sigmoid(), {"ids": (np.int32, shape), "values": (np.float32, shape)})

    @on_snapshot
    def evaluate(self, data: object) -> Metrics:
        """Return the AUC and the log loss, beside those of always predicting the mean label of training."""
        found = self._metrics(encoded := self._encoded(data, True, coverage := Coverage()))
        report_unknown(coverage, encoded.team)
        return found.beside_mean(self._mean)

    # Training

    def prepare(self, data: object) -> ClickLog:
        """Learn the columns and the features, and return the rows encoded."""
        clicks = data if isinstance(data, ClickLog) else self.read_training(data)
        self._mean, self._encoder = clicks.mean_label(), Encoder.fitted(clicks)
        return self._learn(clicks)

    def extend(self, data: object) -> ClickLog:
        """Add the features that are new, and return the rows encoded."""
        return self._learn(
            self._aligned(data if isinstance(data, ClickLog) else Source.of(data, self._team.kvstore), True)
        )

    def hold_out(self, examples: ClickLog, rng: np.random.Generator) -> tuple[ClickLog, ClickLog] | None:
        """Hold out a fifth of the rows, or less of a long log: as the user split them, or the latest, or at random."""
        if len(examples) < FEWEST_ROWS_TO_SEARCH:
            return None
        share, seed = min(VALIDATION_SHARE, MOST_VALIDATION_ROWS / len(examples)), int(rng.integers(2**32))
        for by in dict.fromkeys([examples.split_by or ("time" if examples.has_times else "random"), "random"]):
            # All rows may have one time, or each user one row.
            with contextlib.suppress(InputError):
                return examples.split(None if by == "last" else share, by, seed)
        return None

    def _build(self) -> None:
        with mx.gluon.Block(prefix=self._scope).name_scope():
            super()._build()

    def _stopping(self, held_out: ClickLog) -> Stopping:
        # On few rows a weakly regularised setting can win by luck, and then overfit in the final training.
        stopping = super()._stopping(held_out)._replace(margin=LUCK / math.sqrt(len(held_out)))
        if len(held_out) < NOISY_ROWS:
            return stopping._replace(patience=NOISY_PATIENCE, smoothing=2)
        return stopping._replace(patience=1) if len(held_out) >= STEADY_ROWS else stopping

    def batches(self, examples: ClickLog, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield ids, values and labels, from the shuffle buffer."""
        return self._batches_of(examples, self.rows_per_batch(len(examples)), rng)

    def own_batches(self, examples: ClickLog, rng: np.random.Generator, rank: int, ranks: int) -> Iterator[Batch]:
        """Yield the batches of one rank's part of the rows, which is all that it reads in an epoch."""
        if ranks == 1:
            return self.batches(examples, rng)
        size = self.rows_per_batch(len(examples))
        if examples.team.size > 1:
            # In proportion, so that parts of any length take the same number of steps.
            return self._batches_of(examples, max(1, -(-size * ranks * examples.counts[rank] // len(examples))), rng)
        if (part := _PARTS.get(examples)) is None:
            part = _PARTS[examples] = examples.part(rank, ranks).rewritten(lambda rows: rows)
        return self._batches_of(part, size, rng)

    def _batches_of(self, examples: ClickLog, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        for rows in examples.shuffled(size, self.shuffle_buffer, rng):
            for chosen, inputs in self._pieces(rows, size):
                yield weighted((*inputs, rows.labels[chosen]), None if rows.weights is None else rows.weights[chosen])

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the cross-entropy, with the network's penalty."""
        *inputs, labels = batch
        logits, penalty = self.network(*inputs)
        return F.Activation(logits, "softrelu") - labels * logits + 0.5 * self.setting["regularization"] * penalty

    def validate(self, held_out: ClickLog) -> float:
        """Return the log loss."""
        return self._metrics(held_out).log_loss()

    def _validation(self, held_out: ClickLog) -> float:
        if held_out.team.size > 1:
            return self._team.gather(float(self.validate(held_out)))[0]
        return super()._validation(held_out)

    def fingerprint(self, examples: ClickLog) -> Iterator[object]:
        """Yield the number of rows and their checksum, which are the same on any number of ranks."""
        yield from (len(examples), examples.checksum(), examples.split_by)

    # Saving

    def state(self) -> State:
        """Return the columns, the features and the mean label."""
        return self._encoder.state() | {"mean": self._mean}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        if state.get("format_1") or state.get("migrated"):
            raise InputError(
                "This click model comes from a folder of version 1, which no release wrote. Train it again."
            )
        self._encoder, self._mean = Encoder.stored(state), float(state["mean"])
        if not 0 < self._mean < 1:
            raise ValueError(f"its mean label is {self._mean}")

    def _dialect(self, options: dict[str, Any], reason: str) -> Dialect:
        dialect = {name: options.pop(name, None) for name in Dialect.__annotations__}
        refuse(f"{self.name}, {reason}", **options)
        return Dialect(**dialect)  # type: ignore[typeddict-item]

    def _learn(self, clicks: ClickLog) -> ClickLog:
        if clicks.team.size > self._team.size:
            raise InputError(f"{clicks.name} is divided among the ranks, so the model needs a kvstore too.")
        most = self.max_features or FEATURE_BYTES // (96 + 8 * (1 + self.values_per_row(1) // self.fields))
        self._encoder = self._encoder.extended(clicks, self.min_count, most)
        return clicks.rewritten(self._encoder.encode)

    def _layout(self, labelled: bool) -> Layout:
        return self._encoder.layout

    def _aligned(self, data: object, labelled: bool) -> ClickLog:
        clicks = data if isinstance(data, ClickLog) else read_like(self._layout(labelled), Source.of(data), labelled)
        if labelled:
            clicks.require_labels()
            if not len(clicks):
                raise InputError(f"This part of {clicks.name} has no rows.")
        return self._encoder.aligned(self._labelled(clicks) if labelled else clicks)

    def _labelled(self, clicks: ClickLog) -> ClickLog:
        """Return the rows with the labels that `loss` takes."""
        return clicks

    def _encoded(self, data: object, labelled: bool, coverage: Coverage | None = None) -> ClickLog:
        return self._aligned(data, labelled).view(lambda rows: self._encoder.encode(rows, coverage))

    def _pieces(self, rows: Rows, most: int, in_order: bool = False) -> Iterator[Piece]:
        padding = Padding(rows, self.fields, lambda width: min(most, VALUES_IN_A_PIECE // self.values_per_row(width)))
        return ((chosen, (ids, values)) for chosen, ids, values in padding.pieces(in_order))

    def _logits(self, rows: Rows) -> np.ndarray:
        return self._output(rows, 0)

    def _output(self, rows: Rows, index: int, *shape: int) -> np.ndarray:
        found = np.empty((len(rows.labels), *shape), np.float32)
        for chosen, inputs in self._pieces(rows, PREDICTION_ROWS):
            with mx.autograd.pause():
                found[chosen] = self.network(*(to_ndarray(each, self.context) for each in inputs))[index].asnumpy()
        return found

    def _metrics(self, encoded: ClickLog) -> ClickMetrics:
        found = ClickMetrics()
        for rows in encoded.blocks():
            found.add(rows.labels, self._logits(rows), rows.weights)
        if encoded.team.size > 1:
            found.join(encoded.team)
        return found


def report_unknown(coverage: Coverage, team: Team = ALONE) -> None:
    unknown, seen = map(sum, zip(*team.gather([coverage.unknown, coverage.seen])))
    if unknown:
        share = f"{unknown:,} of {counted(seen, 'feature')}"
        log.warning(f"Training never saw {share} in these rows, or too rarely. They have no weights of their own.")
