"""Vectors for words, or for items, from what stands near them."""

import contextlib
import gzip
import os
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple, Unpack

import numpy as np

import mxcy as mx
from mxcy import gluon
from mxcy.gluon.utils import atomic_write
from mxcy.ndarray import NDArray
from mxcy.recommend.data.arrays import PREDICTION_ROWS
from mxcy.recommend.data.contexts import TOKENS_IN_A_PIECE, Tokens, nearness
from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.data.feedback import Polarity
from mxcy.recommend.data.histories import Past
from mxcy.recommend.data.ids import Id, Ids, several
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.sequences import Sequences
from mxcy.recommend.data.state import State
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, counted, log, refuse, shown
from mxcy.recommend.metrics import Metrics, auc, log_loss
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.factorization import Factorization, squared_norms, table
from mxcy.recommend.models.gradient import Batch, GradientModel, Optimizer, Tensor
from mxcy.recommend.models.item_model import History, ItemModel
from mxcy.recommend.models.options import LARGEST_DIM, in_range, option
from mxcy.recommend.models.subwords import MOST_BUCKETS, SubwordTable, bucket_count, ngram_hashes
from mxcy.recommend.readers.features import read_features
from mxcy.recommend.readers.interactions import Columns
from mxcy.recommend.readers.sequences import read_text_or_rows, sequences_of
from mxcy.recommend.serving.onnx import Scoring, scoring_pairs
from mxcy.recommend.serving.rankings import Ranking
from mxcy.recommend.serving.rules import RuleOptions
from mxcy.recommend.storage import StrPath

VALIDATION_SHARE = 0.1
NOISE_POWER = 0.75
NOISE_SLOTS = 16  # For each token of the vocabulary.
# The tokens of a run are scored together, against the same draws of noise: so many for each of the `negatives`.
TOKENS_IN_A_RUN, DRAWS_PER_NEGATIVE = 16, 3
FEWEST_TOKENS_TO_SEARCH = 20 * TOKENS_IN_A_PIECE
MOST_TEST_PAIRS = 1 << 17


class Test(NamedTuple):
    """For each row, the weighted sum of the `inputs` is scored against a target, which is real if its label is 1."""

    inputs: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    labels: np.ndarray


class SkipGram(ItemModel, GradientModel, name="skipgram"):
    """word2vec's skip-gram: tells the tokens within `window` of a token from `negatives` random ones.

    Its data is anything that `read_sequences` reads. Tokens that occur less than `min_count` times are left out, and
    those whose share of the data is above about `subsample` are thinned out; 0 turns that off.

    With `cbow`, the mean of a window tells its centre from random tokens. With `subwords`, a token's vector includes
    those of its n-grams of 3 to 6 letters, so `similar` and `item_embeddings` take tokens that training never saw.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    window: int = option(5, 1, 100, help="how far a context may be")
    negatives: int = option(5, 1, 100, help="how many random items compete with each positive")
    min_count: int = option(1, 1, help="how often a feature or a token must occur")
    subsample: float = option(1e-3, 0.0, 1.0, help="thin out tokens whose share is above this")
    cbow: bool = option(False, help="predict a token from the mean of its window")
    subwords: bool = option(False, help="add vectors for the letter n-grams of tokens")

    metric = "log_loss"
    defaults = {"learning_rate": 0.2, "regularization": 0.0}
    candidates = ({"regularization": 0.0}, {"regularization": 0.02})
    patience, most_epochs = 2, 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self._columns: State = {}
        self._buckets = 0

    def build(self) -> Factorization:
        """Return a `Factorization` whose users are the centres, and whose items are the contexts."""
        centres: gluon.Block = table("centres", len(self.items), self.dim)
        if self.subwords:
            centres = SubwordTable("centres", ngram_hashes(self.items) % self._buckets, self._buckets, self.dim)
        return Factorization(centres, table("contexts", len(self.items), self.dim))

    def batches(self, examples: Tokens, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield runs of tokens: the centres, the runs with their margins, their sequences, noise, and `nearness`.

        A run is scored by two small matrix products, so a token reads three rows of the tables, and not one for each
        pair and each of its negatives.
        """
        size = self.rows_per_batch(len(examples.codes), steps=256, most=2048)
        noise, length = self._noise(), min(max(TOKENS_IN_A_RUN, self.window), size)
        near = nearness(length, self.window)[None]
        for chunk in examples.chunks(self._chances(), rng):
            codes, sequences = chunk.runs(length, self.window)
            order = rng.permutation(len(codes))
            codes, sequences = codes[order], sequences[order].astype(np.float32)
            centres = codes[:, self.window : -self.window].copy()
            others = noise[rng.integers(len(noise), size=(len(codes), self._draws))]
            for start in range(0, len(codes), step := size // length):
                runs = slice(start, start + step)
                yield centres[runs].ravel(), codes[runs], sequences[runs], others[runs], near

    def loss(self, F: ModuleType, *batch: Tensor) -> Tensor:
        """Return the logistic loss of calling the contexts real and the negatives noise, and the input's penalty."""
        centres, runs, sequences, noise, near = batch
        own = F.slice_axis(sequences, 1, self.window, -self.window)
        centres, own = F.reshape_like(centres, own), F.expand_dims(own - (own < 0), 2)
        weights = F.broadcast_mul(F.broadcast_equal(own, F.expand_dims(sequences, 1)), near)
        pairs = F.sum(weights, axis=2)
        if self.cbow:
            shares = F.broadcast_div(weights, F.expand_dims(F.maximum(pairs, 1e-6), 2))
            inputs, pairs = F.batch_dot(shares, self.network.user(runs)), pairs > 0
            real = pairs * F.Activation(-F.sum(inputs * self.network.item(centres), axis=2), "softrelu")
            scores = F.batch_dot(inputs, self.network.item(noise), transpose_b=True)
        else:
            inputs, draws = self.network.user(centres), self._draws
            both = F.batch_dot(inputs, self.network.item(F.concat(noise, runs, dim=1)), transpose_b=True)
            scores, contexts = F.slice_axis(both, 2, 0, draws), F.slice_axis(both, 2, draws, None)
            real = F.sum(weights * F.Activation(-contexts, "softrelu"), axis=2)
        others = self.negatives * F.mean(F.Activation(scores, "softrelu"), axis=2)
        if self.setting["regularization"]:
            others = others + 0.5 * self.setting["regularization"] * squared_norms(F, inputs)
        return real + pairs * others

    def optimizers(self) -> list[Optimizer]:
        """Use AdaGrad, with an epsilon that keeps the steps of rare tokens small."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.1}
        return [(self.network.collect_params(), "adagrad", options)]

    @property
    def _draws(self) -> int:
        return DRAWS_PER_NEGATIVE * self.negatives + 1

    def _chances(self) -> np.ndarray:
        # In a small vocabulary every token has a large share, and only those above the mean are too frequent.
        ratios = max(self.subsample * self.counts.sum(), self.counts.mean()) / self.counts
        return np.minimum(1, np.sqrt(ratios) + ratios) if self.subsample else np.ones(len(ratios))

    def _noise(self) -> np.ndarray:
        """Return codes from which a uniform draw follows the counts to `NOISE_POWER`."""
        weights = self.counts**NOISE_POWER
        slots = np.ceil(weights * (NOISE_SLOTS / weights.mean())).astype(np.int64)
        return np.repeat(np.arange(len(slots), dtype=np.int32), slots)

    # Using it

    def read(self, source: object, labelled: bool = True, **columns: Unpack[Columns]) -> Sequences:
        """Return `read_sequences` of a source. A table has the columns that training named, unless others are.

        Sequences have no labels, so they are the same whether or not they are asked for as `labelled`.
        """
        return _sequences(read_text_or_rows(source, self._columns, columns, None))

    def read_training(self, source: object, like: object = None, **options: Any) -> Sequences | Interactions:
        """See `Model.read_training`. A table stays interactions, which can be split."""
        refuse(self.name, **{name: options.pop(name, None) for name in ("ignore", "user_features")})
        table = options.pop("item_features", None)
        rows = read_text_or_rows(source, {}, Columns(**options), self._team.kvstore)  # type: ignore[typeddict-item]
        if not isinstance(rows, Interactions):
            refuse("text", item_features=table)
        elif table is not None and not like:
            return rows.with_features(items=read_features(table, encoding=options.get("encoding")))
        return rows

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the vectors of the centres."""
        return self._rows_of(self.network.user, codes, len(self.items))

    @on_snapshot
    def item_embeddings(self, items: Iterable[Id] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some tokens, or of all. With `subwords`, any token has one."""
        if items is None or not self.subwords:
            return super().item_embeddings(items)
        codes = self.items.find(tokens := list(several(items)))
        vectors = self.item_vectors(np.maximum(codes, 0)).asnumpy()
        if len(unknown := np.flatnonzero(codes < 0)):
            buckets = ngram_hashes(str(tokens[at]) for at in unknown) % self._buckets
            vectors[unknown] = self.network.user.of_buckets(mx.nd, self.on_ctx(buckets.astype(np.int32))).asnumpy()
        return vectors

    @on_snapshot
    def similar(self, item: Id, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the `k` other tokens that are nearest to one by cosine. With `subwords`, it may be unknown."""
        if not self.subwords or item in self.items:
            return super().similar(item, k, **rules)
        return self._nearest(self.item_embeddings([item]), self._past(np.empty(0, np.int32), None), k, rules)

    @on_snapshot
    def recommend_for(self, history: History, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the `k` other tokens that are nearest to the mean direction of those in `history`."""
        codes, numbers = self._history(history)
        past = self._past(codes, numbers)
        if not (shares := np.sign(past.seen.data) if numbers is None else past.seen.data).any():
            raise InputError("The history has no positive: each of its numbers is 0 or less.")
        return self._nearest(shares[None] @ self._directions(past.seen.indices), past, k, rules)

    def _past(self, codes: np.ndarray, numbers: np.ndarray | None) -> Past:
        weights = np.ones(len(codes), np.float32) if numbers is None else np.maximum(numbers, 0).astype(np.float32)
        timeline = Timeline(np.array([0, len(codes)]), codes, weights, np.empty(0))
        return Past.of_strangers(timeline, Polarity(), len(self.items))

    def _nearest(self, vector: np.ndarray, past: Past, k: int, rules: RuleOptions) -> Ranking:
        direction = vector / max(np.linalg.norm(vector), 1e-30)
        return self._ranking(lambda _: self._cosines(direction), past.everyone(), k, rules)

    @on_snapshot
    def predict(self, data: object) -> np.ndarray:
        """Return for each sequence the mean score of each known token for the next, or NaN if there is no such pair."""
        sequences = self.read(data)
        codes, numbers = self._tokens(sequences)
        left = np.flatnonzero(numbers[:-1] == numbers[1:])
        sums = np.bincount(numbers[left], self._scores(codes[left], codes[left + 1]), len(sequences))
        counts = np.bincount(numbers[left], minlength=len(sequences))
        return np.where(counts, sums / np.maximum(counts, 1), np.nan)

    @on_snapshot
    def evaluate(self, data: object) -> Metrics:
        """Return how well real contexts are told from as many negatives, beside what the contexts' counts achieve."""
        if (test := self._test(self._tokens(self.read(data)), np.random.default_rng(0))) is None:
            raise InputError("No two tokens that training saw stand near each other in this data.")
        real, noise = self.counts * self._chances(), np.bincount(self._noise())
        by_count = np.log(real / real.sum() / (noise / noise.sum()))[test.targets]
        figures = (
            {"auc": auc(test.labels, logits), "log_loss": log_loss(test.labels, logits, from_logits=True)}
            for logits in (self._logits(test), by_count)
        )
        return Metrics(next(figures), next(figures), "frequency")

    @on_snapshot
    def export_word2vec(self, path: StrPath, binary: bool | None = None) -> None:
        """Write the vectors in word2vec's format, the most frequent token first.

        By default it is binary if the name ends in `.bin` or `.bin.gz`. A name that ends in `.gz` is gzipped.
        """
        name = os.fspath(path).lower()
        binary = name.removesuffix(".gz").endswith(".bin") if binary is None else binary
        vectors = self.item_embeddings().astype("<f4", copy=False)
        if spaced := next((token for token in self.items if token.split() != [token]), None):
            raise InputError(f"word2vec's format cannot hold the white space in {shown(spaced)}.")
        with atomic_write(path) as plain, contextlib.ExitStack() as stack:
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, plain, 0)) if name.endswith(".gz") else plain
            file.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
            for code in np.argsort(-self.counts, kind="stable").tolist():
                row = vectors[code].tobytes() if binary else " ".join(map(str, vectors[code])).encode()
                file.write(self.items[code].encode() + b" " + row + b"\n")

    def scoring(self) -> Scoring:
        """Score the pairs of "centres" and "contexts", which are codes of `items`."""
        return scoring_pairs(self.network, ("centres", "contexts"))

    def _scores(self, centres: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        parts = (slice(start, start + PREDICTION_ROWS) for start in range(0, len(centres), PREDICTION_ROWS))
        scores = (self.network(self.on_ctx(centres[rows]), self.on_ctx(contexts[rows])).asnumpy() for rows in parts)
        return np.concatenate([np.empty(0), *scores])

    def _logits(self, test: Test) -> np.ndarray:
        # A score is linear in the inputs.
        rows, places = np.nonzero(test.weights)
        scores = test.weights[rows, places] * self._scores(test.inputs[rows, places], test.targets[rows])
        # Training sets the odds against several negatives, and a test has one.
        return np.bincount(rows, scores) + np.log(self.negatives)

    def _test(self, tokens: Tokens, rng: np.random.Generator) -> Test | None:
        """Return real cases as training weighs them, and for each the same inputs with a negative."""
        near, cases, room = nearness(1, self.window), [], MOST_TEST_PAIRS
        for chunk in tokens.chunks(self._chances(), rng):
            some = rng.permutation(len(chunk.codes))[: room // (2 * self.window if self.cbow else self.window) + 1]
            (codes, sequences), centres = chunk.runs(1, self.window).only(some), chunk.codes[some]
            weights = near * (sequences == chunk.sequences[some, None])
            if self.cbow:
                rows = np.flatnonzero(totals := weights.sum(axis=1))
                cases.append((codes[rows], weights[rows] / totals[rows, None], centres[rows]))
            else:
                rows, places = np.nonzero(rng.random((len(some), 1)) < weights)
                cases.append((centres[rows, None], np.ones((len(rows), 1)), codes[rows, places]))
            if (room := room - cases[-1][0].size) <= 0:
                break
        if room == MOST_TEST_PAIRS:
            return None
        (inputs, weights, real), noise = map(np.concatenate, zip(*cases)), self._noise()
        targets = np.concatenate([real, noise[rng.integers(len(noise), size=len(real))]])
        return Test(np.tile(inputs, (2, 1)), np.tile(weights, (2, 1)), targets, np.repeat([1, 0], len(real)))

    # The vocabulary

    def prepare(self, data: object) -> Tokens:
        """Learn the tokens and their counts from the beginning."""
        rows = self.read_training(data)
        self._columns, self.item_features = rows.columns, FeatureMatrix.empty()
        tokens = self._absorb(rows, Ids(), np.empty(0, np.int64))
        self._buckets = bucket_count(ngram_hashes(self.items)) if self.subwords else 0
        return tokens

    def extend(self, data: object) -> Tokens:
        """Add the new tokens after the known ones."""
        return self._absorb(read_text_or_rows(data, self._columns, {}, self._team.kvstore), self.items, self.counts)

    def _absorb(self, rows: Sequences | Interactions, known: Ids, known_counts: np.ndarray) -> Tokens:
        sequences = _sequences(rows)
        counts = np.bincount(sequences.codes, minlength=len(sequences.ids))
        items = known.extended(sequences.ids.take(np.flatnonzero(counts >= self.min_count)))
        codes, tokens = items.find(sequences.ids), _encoded(sequences, items)
        if not (tokens.sequences[:-1] == tokens.sequences[1:]).any():
            raise InputError(f"No sequence has two tokens that occur at least {counted(self.min_count, 'time')}.")
        if (codes < 0).any():
            log.info(f"{(codes < 0).sum():,} of {counted(len(codes), 'distinct token')} are too rare, and left out.")
        self.items, self.counts = items, np.pad(known_counts, (0, len(items) - len(known)))
        self.counts[codes[codes >= 0]] += counts[codes >= 0]
        if (given := getattr(rows, "item_features", {})) or self.item_features.names:
            self.item_features = self.item_features.updated(items, given)
        return tokens

    def _tokens(self, sequences: Sequences) -> Tokens:
        self.require_fitted()
        tokens, total = _encoded(sequences, self.items), len(sequences.codes)
        if len(tokens.codes) < total:
            log.warning(f"Training never saw {total - len(tokens.codes):,} of {counted(total, 'token')}.")
        return tokens

    def hold_out(self, examples: Tokens, rng: np.random.Generator) -> tuple[Tokens, Test] | None:
        """Hold out random pieces of the sequences."""
        if len(examples.codes) < FEWEST_TOKENS_TO_SEARCH:
            return None
        pieces = -(-len(examples.codes) // TOKENS_IN_A_PIECE)
        held_pieces = rng.permutation(pieces) < VALIDATION_SHARE * pieces
        held = np.repeat(held_pieces, TOKENS_IN_A_PIECE)[: len(examples.codes)]
        test = self._test(examples.cut(np.flatnonzero(held)), rng)
        return None if test is None else (examples.cut(np.flatnonzero(~held)), test)

    def validate(self, held_out: Test) -> float:
        """Return the log loss on the pairs that are held out, and their negatives."""
        return log_loss(held_out.labels, self._logits(held_out), from_logits=True)

    def fingerprint(self, examples: Tokens) -> Iterator[object]:
        """Yield the tokens."""
        yield from examples

    def state(self) -> State:
        """Return the tokens and their counts, and the columns that were named for a table."""
        state = {"items": self.items.stored(), "counts": self.counts, "columns": self._columns}
        return state | {"buckets": self._buckets} | self.item_features.state("item_features")

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        self.items, self.counts = Ids.checked(state["items"]), state["counts"]
        self._columns = {k: v for k, v in state.get("columns", {}).items() if k in Columns.__annotations__}
        self.item_features = FeatureMatrix.stored(state, "item_features", len(self.items))
        if self.counts.shape != (len(self.items),) or self.counts.dtype != np.int64 or self.counts.min() < 1:
            raise ValueError("its counts are not those of its tokens")
        self._buckets = in_range("buckets", state["buckets"], 1, MOST_BUCKETS) if self.subwords else 0


def _sequences(rows: Sequences | Interactions) -> Sequences:
    return sequences_of(rows) if isinstance(rows, Interactions) else rows


def _encoded(sequences: Sequences, items: Ids) -> Tokens:
    codes = items.find(sequences.ids)[sequences.codes]
    return Tokens(codes, np.repeat(np.arange(len(sequences), dtype=np.int32), sequences.lengths)).only(codes >= 0)
