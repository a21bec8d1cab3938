"""What the click models share: their features, their stream of batches, and their metrics."""

import math
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._arrays import PREDICTION_ROWS, to_ndarray
from mxcy.recommend._clicks.encoder import Encoder, EntryEncoder
from mxcy.recommend._clicks.features import Scale, TableEncoder
from mxcy.recommend._clicks.format_1 import Format1Encoder
from mxcy.recommend._clicks.layout import TABLE, Layout
from mxcy.recommend._clicks.log import ClickLog
from mxcy.recommend._clicks.reading import is_matrix, read_clicks
from mxcy.recommend._clicks.scores import Scores
from mxcy.recommend._clicks.vocabulary import Vocabulary
from mxcy.recommend._gradient import GradientModel
from mxcy.recommend._model import option
from mxcy.recommend._onnx import Scoring
from mxcy.recommend._source import Source
from mxcy.recommend._team import ALONE, Team
from mxcy.recommend._text import InputError, counted, log
from mxcy.recommend.metrics import Metrics

FEWEST_ROWS_TO_SEARCH = 100
MOST_VALIDATION_ROWS = 200_000
# A later setting must beat an earlier one by this share of the log loss, over the root of the held-out rows.
LUCK = 0.1
# With this many rows held out, one epoch has about as many steps as three of a short log, and its figure little noise.
STEADY_ROWS = 160_000
# Of each log that is being trained on and that every rank has whole: this rank's rows, in a file of their own.
_PARTS: weakref.WeakKeyDictionary[ClickLog, ClickLog] = weakref.WeakKeyDictionary()


class ClickModel(GradientModel):
    """Predicts the probability of the label 1. A subclass defines `build`.

    Its network takes `ids` and `values` of the shape (rows, `fields`, features in a field), with ids below `features`,
    and returns each row's logit and the penalty that `regularization` multiplies. `prior` is the mean label's logit.

    The `max_features` most frequent features that occur `min_count` times get weights, which bounds the memory. Rows
    are mixed in a buffer of `shuffle_buffer`. Data is a `ClickLog`, or else a path, a DataFrame or a matrix.
    """

    min_count: int = option(1, 1)
    max_features: int = option(2**18, 1, 2**30)
    shuffle_buffer: int = option(2**15, 1)

    _validation_share = 0.2
    metric = "log_loss"
    epochs_without_search = 5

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

    def read(self, source: Any, labelled: bool = True, sep: str | None = None) -> ClickLog:
        """Read rows whose columns are those of the training rows, with or without their labels."""
        self.require_fitted()
        return self._encoder.read(source, labelled, sep)

    def predict(self, data: Any) -> np.ndarray:
        """Return each row's probability. The rows need no labels."""
        return np.concatenate([np.empty(0), *self.predict_blocks(data)])

    def predict_blocks(self, data: Any) -> Iterator[np.ndarray]:
        """Yield the rows' probabilities a block at a time, in bounded memory."""
        for _, logits in self._logits(self._encoded(data, labelled=False)):
            yield np.exp(-np.logaddexp(0, -logits, dtype=np.float64))
        self._report_unknown()

    def inputs(self, data: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the `ids` and `values` that `network` takes for the rows, as for a network that was exported."""
        for rows in self._encoded(data, labelled=False).blocks():
            yield from ((ids, values) for ids, values, _ in self._encoder.inputs(rows))

    def scoring(self) -> Scoring:
        """Give the probability of each row of "ids" and "values", which `inputs` makes."""
        logits, _ = self.network(mx.sym.var("ids"), mx.sym.var("values"))
        shape = (None, self.fields, None)
        return Scoring(logits.sigmoid(), {"ids": (np.int32, shape), "values": (np.float32, shape)})

    def evaluate(self, data: Any) -> Metrics:
        """Return the AUC and the log loss, beside those of always predicting the mean label of training."""
        scores = self._scores(encoded := self._encoded(data, labelled=True))
        self._report_unknown(encoded._team)
        share = scores.positives / scores.rows
        baseline = {"auc": 0.5, "log_loss": -share * math.log(self._mean) - (1 - share) * math.log1p(-self._mean)}
        return Metrics({"auc": scores.auc(), "log_loss": scores.log_loss()}, baseline, "the mean label")

    # Training

    def prepare(self, data: Any) -> ClickLog:
        """Learn the columns and the features, and return the rows encoded."""
        clicks = data if isinstance(data, ClickLog) else read_clicks(data, kvstore=self._team.kvstore)
        mean = clicks.mean_label()
        self._encoder: Encoder = (TableEncoder if clicks.layout.format == TABLE else EntryEncoder).fitted(clicks)
        self._mean, self._migrated = mean, False
        return self._learn(clicks)

    def extend(self, data: Any) -> ClickLog:
        """Add the features that are new, and return the rows encoded."""
        if not (isinstance(data, ClickLog) or is_matrix(data)):
            data = Source(data, self._team)
        return self._learn(self._aligned(data, labelled=True))

    def hold_out(self, examples: ClickLog, rng: np.random.Generator) -> tuple[ClickLog, ClickLog] | None:
        """Hold out a random fifth of the rows, or a smaller share of a long log."""
        if len(examples) < FEWEST_ROWS_TO_SEARCH:
            return None
        return examples.split(
            min(self._validation_share, MOST_VALIDATION_ROWS / len(examples)), seed=int(rng.integers(2**32))
        )

    def _caution(self, held_out: ClickLog) -> tuple[int, float]:
        # On few rows a bold setting can win by luck, and then overfit in the final training.
        return 1 if len(held_out) >= STEADY_ROWS else self.patience, LUCK / math.sqrt(len(held_out))

    def batches(self, examples: ClickLog, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield ids, values and labels, from the shuffle buffer."""
        return self._batches_of(examples, self.rows_per_batch(len(examples)), rng)

    def own_batches(self, examples: ClickLog, rng: np.random.Generator, rank: int, ranks: int) -> Iterator[Any]:
        """Yield the batches of one rank's part of the rows, which is all that it reads in an epoch."""
        if ranks == 1:
            return self.batches(examples, rng)
        size = self.rows_per_batch(len(examples))
        if counts := examples._counts:
            # In proportion, so that parts of any length take the same number of steps.
            return self._batches_of(examples, max(1, -(-size * ranks * counts[rank] // len(examples))), rng)
        if (part := _PARTS.get(examples)) is None:
            part = _PARTS[examples] = examples.part(rank, ranks).rewritten(lambda rows: rows)
        return self._batches_of(part, size, rng)

    def _batches_of(self, examples: ClickLog, size: int, rng: np.random.Generator) -> Iterator[Any]:
        for rows in examples.shuffled(size, self.shuffle_buffer, rng):
            yield from self._encoder.inputs(rows)

    def loss(self, F: Any, *batch: Any) -> Any:
        """Return the cross-entropy, with the network's penalty."""
        ids, values, labels = batch
        logits, penalty = self.network(ids, values)
        return F.Activation(logits, "softrelu") - labels * logits + 0.5 * self.setting["regularization"] * penalty

    def validate(self, held_out: ClickLog) -> float:
        """Return the log loss."""
        return self._scores(held_out).log_loss()

    def _validation(self, held_out: Any) -> float:
        if isinstance(held_out, ClickLog) and held_out._counts:
            return self._team.gather(float(self.validate(held_out)))[0]
        return super()._validation(held_out)

    def fingerprint(self, examples: Any) -> Iterator[Any]:
        """Yield the number of rows and their checksum, which are the same on any number of ranks."""
        yield from (
            (len(examples), examples._checksum()) if isinstance(examples, ClickLog) else super().fingerprint(examples)
        )

    # Saving

    def state(self) -> dict[str, Any]:
        """Return the columns, the features and the mean label."""
        return self._encoder.state() | {"mean": self._mean, "migrated": self._migrated}

    def restore(self, state: dict[str, Any]) -> None:
        """Take over what `state` returned."""
        layout = Layout.from_json(state["layout"])
        if state.get("format_1"):
            self._encoder = Format1Encoder(state["format_1"])
        elif layout.format == TABLE:
            self._encoder = TableEncoder(layout, [Scale(**each) for each in state["spreads"]])
        else:
            self._encoder = EntryEncoder(layout, state["fields"])
        self._encoder.vocabulary = Vocabulary(state["keys"], state["scales"])
        self._mean, self._migrated = float(state["mean"]), bool(state["migrated"])
        if not 0 < self._mean < 1:
            raise ValueError(f"its mean label is {self._mean}")

    def _learn(self, clicks: ClickLog) -> ClickLog:
        if clicks._team.size > self._team.size:
            raise InputError(f"{clicks.name} is divided among the ranks, so the model needs a kvstore too.")
        self._encoder.learn(clicks, self.min_count, self.max_features)
        return clicks.rewritten(self._encoder.encode)

    def _aligned(self, data: Any, labelled: bool) -> ClickLog:
        self.require_fitted()
        clicks = self._encoder.aligned(data if isinstance(data, ClickLog) else self.read(data, labelled))
        if labelled:
            clicks.require_labels()
            if not len(clicks):
                raise InputError(f"This part of {clicks.name} has no rows.")
        return clicks

    def _encoded(self, data: Any, labelled: bool) -> ClickLog:
        clicks = self._aligned(data, labelled)
        self._encoder.seen = self._encoder.unknown = 0
        return clicks.view(lambda _, rows: self._encoder.encode(rows))

    def _logits(self, encoded: ClickLog) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield labels and logits."""
        for block in encoded.blocks():
            for start in range(0, len(block.labels), PREDICTION_ROWS):
                for *inputs, labels in self._encoder.inputs(block.select(slice(start, start + PREDICTION_ROWS))):
                    with mx.autograd.pause():
                        logits, _ = self.network(*(to_ndarray(each, self.context) for each in inputs))
                    yield labels, logits.asnumpy()

    def _scores(self, encoded: ClickLog) -> Scores:
        scores = Scores()
        for labels, logits in self._logits(encoded):
            scores.add(labels, logits)
        if encoded._counts:
            scores.join(encoded._team)
        return scores

    def _report_unknown(self, team: Team = ALONE) -> None:
        unknown, seen = map(sum, zip(*team.gather([self._encoder.unknown, self._encoder.seen])))
        if unknown:
            share = f"{unknown:,} of {counted(seen, 'feature')}"
            log.warning(f"Training never saw {share} in these rows, or too rarely. They have no weights of their own.")
