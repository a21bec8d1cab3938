"""Vectors for words, or for items, from what stands near them."""

import contextlib
import gzip
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple, Unpack

import numpy as np

from mxcy.gluon.utils import atomic_write
from mxcy.ndarray import NDArray
from mxcy.recommend.data.arrays import PREDICTION_ROWS
from mxcy.recommend.data.features import FeatureMatrix
from mxcy.recommend.data.feedback import Polarity
from mxcy.recommend.data.histories import Past
from mxcy.recommend.data.ids import Ids
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.sequences import Sequences
from mxcy.recommend.data.state import State
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, counted, log, refuse, shown
from mxcy.recommend.metrics import Metrics, auc, log_loss
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.factorization import Factorization, squared_norms, table
from mxcy.recommend.models.gradient import GradientModel, Optimizer, Tensor
from mxcy.recommend.models.item_model import History, ItemModel
from mxcy.recommend.models.options import LARGEST_DIM, option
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
# Pairs are made for this many tokens at a time, taken in pieces from all over the data.
TOKENS_IN_A_CHUNK, TOKENS_IN_A_PIECE = 1 << 18, 256
FEWEST_TOKENS_TO_SEARCH = 20 * TOKENS_IN_A_PIECE
MOST_TEST_PAIRS = 1 << 17


class Tokens(NamedTuple):
    """Known tokens in the model's codes, and the number of the sequence that each is in."""

    codes: np.ndarray
    sequences: np.ndarray

    def only(self, kept: np.ndarray) -> "Tokens":
        return Tokens(self.codes[kept], self.sequences[kept])

    def own_part(self, rank: int, ranks: int) -> "Tokens":
        run = slice(len(self.codes) * rank // ranks, len(self.codes) * (rank + 1) // ranks)
        return Tokens(self.codes[run], self.sequences[run])

    def pairs(self, window: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return centres and contexts. Each centre draws its reach, so that near contexts come more often."""
        reach = rng.integers(1, window + 1, len(self.codes))
        centres: list[np.ndarray] = []
        contexts: list[np.ndarray] = []
        for distance in range(1, window + 1):
            left = np.flatnonzero(self.sequences[:-distance] == self.sequences[distance:])
            forward, backward = left[reach[left] >= distance], left[reach[left + distance] >= distance]
            centres += forward, backward + distance
            contexts += forward + distance, backward
        return self.codes[np.concatenate(centres)], self.codes[np.concatenate(contexts)]


class SkipGram(ItemModel, GradientModel, name="skipgram"):
    """word2vec's skip-gram: tells the tokens within `window` of a token from `negatives` random ones.

    Its data is anything that `read_sequences` reads. Tokens that occur less than `min_count` times are left out, and
    those whose share of the data is above about `subsample` are thinned out; 0 turns that off.
    """

    dim: int = option(64, 1, LARGEST_DIM, help="the length of a vector of factors")
    window: int = option(5, 1, 100, help="how far a context may be")
    negatives: int = option(5, 1, 100, help="how many random items compete with each positive")
    min_count: int = option(1, 1, help="how often a feature or a token must occur")
    subsample: float = option(1e-3, 0.0, 1.0, help="thin out tokens whose share is above this")

    metric = "log_loss"
    defaults = {"learning_rate": 0.2, "regularization": 0.0}
    candidates = ({"regularization": 0.0}, {"regularization": 0.02})
    patience, most_epochs = 2, 20

    def __post_init__(self) -> None:
        super().__post_init__()
        self._columns: State = {}

    def build(self) -> Factorization:
        """Return a `Factorization` whose users are the centres, and whose items are the contexts."""
        return Factorization(*(table(name, len(self.items), self.dim) for name in ("centres", "contexts")))

    def batches(self, examples: Tokens, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield centres, and for each a row of its context and its negatives."""
        noise, size = self._noise(), self.rows_per_batch(len(examples.codes), most=2048)
        for chunk in self._chunks(examples, rng):
            centres, contexts = chunk.pairs(self.window, rng)
            order = rng.permutation(len(centres))
            for start in range(0, len(order), size):
                rows = order[start : start + size]
                others = noise[rng.integers(len(noise), size=(len(rows), 1 + self.negatives))]
                others[:, 0] = contexts[rows]
                yield centres[rows], others

    def loss(self, F: ModuleType, centres: Tensor, others: Tensor) -> Tensor:
        """Return the logistic loss of calling the context real and the negatives noise, and the centre's penalty."""
        centre = self.network.user(centres)
        scores = F.batch_dot(self.network.item(others), centre.expand_dims(2)).reshape((0, 0))
        # softplus(-s) is softplus(s) - s.
        logistic = F.sum(F.Activation(scores, "softrelu"), axis=1) - F.sum(F.slice_axis(scores, 1, 0, 1), axis=1)
        return logistic + 0.5 * self.setting["regularization"] * squared_norms(F, centre)

    def optimizers(self) -> list[Optimizer]:
        """Use AdaGrad, with an epsilon that keeps the steps of rare tokens small."""
        options = {"learning_rate": self.setting["learning_rate"], "eps": 0.1}
        return [(self.network.collect_params(), "adagrad", options)]

    def _chunks(self, tokens: Tokens, rng: np.random.Generator) -> Iterator[Tokens]:
        """Yield the tokens that subsampling keeps. The cuts between pieces move from one epoch to the next."""
        starts = rng.permutation(np.arange(-rng.integers(TOKENS_IN_A_PIECE), len(tokens.codes), TOKENS_IN_A_PIECE))
        chances, step = self._chances(), TOKENS_IN_A_CHUNK // TOKENS_IN_A_PIECE
        for first in range(0, len(starts), step):
            places = (np.sort(starts[first : first + step])[:, None] + np.arange(TOKENS_IN_A_PIECE)).ravel()
            chunk = _cut(tokens, places[(places >= 0) & (places < len(tokens.codes))])
            yield chunk.only(rng.random(len(chunk.codes)) < chances[chunk.codes])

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
    def recommend_for(self, history: History, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the `k` other tokens that are nearest to the mean direction of those in `history`."""
        codes, numbers = self._history(history)
        weights = np.ones(len(codes), np.float32) if numbers is None else np.maximum(numbers, 0).astype(np.float32)
        past = Past.of_strangers(
            Timeline(np.array([0, len(codes)]), codes, weights, np.empty(0)), Polarity(), len(self.items)
        )
        if not (shares := np.sign(past.seen.data) if numbers is None else past.seen.data).any():
            raise InputError("The history has no positive: each of its numbers is 0 or less.")
        total = shares[None] @ self._directions(past.seen.indices)
        return self._ranking(
            lambda _: self._cosines(total / max(np.linalg.norm(total), 1e-30)), past.everyone(), k, rules
        )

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
        centres, contexts, labels = test
        real, noise = self.counts * self._chances(), np.bincount(self._noise())
        by_count = np.log(real / real.sum() / (noise / noise.sum()))[contexts]
        figures = (
            {"auc": auc(labels, logits), "log_loss": log_loss(labels, logits, from_logits=True)}
            for logits in (self._logits(centres, contexts), by_count)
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

    def _logits(self, centres: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        # Training sets the odds against several negatives, and a test has one.
        return self._scores(centres, contexts) + np.log(self.negatives)

    def _test(self, tokens: Tokens, rng: np.random.Generator) -> tuple[np.ndarray, ...] | None:
        """Return centres, contexts and labels: real pairs as training makes them, and a negative for each."""
        centres, contexts = np.hstack([np.empty((2, 0), np.int32), *self._enough_pairs(tokens, rng)])
        rows, noise = rng.permutation(len(centres))[:MOST_TEST_PAIRS], self._noise()
        contexts = np.concatenate([contexts[rows], noise[rng.integers(len(noise), size=len(rows))]])
        return (np.tile(centres[rows], 2), contexts, np.repeat([1, 0], len(rows))) if len(rows) else None

    def _enough_pairs(self, tokens: Tokens, rng: np.random.Generator) -> Iterator[np.ndarray]:
        count = 0
        for chunk in self._chunks(tokens, rng):
            yield (pairs := np.stack(chunk.pairs(self.window, rng)))
            if (count := count + pairs.shape[1]) >= MOST_TEST_PAIRS:
                return

    # The vocabulary

    def prepare(self, data: object) -> Tokens:
        """Learn the tokens and their counts from the beginning."""
        rows = self.read_training(data)
        self._columns, self.item_features = rows.columns, FeatureMatrix.empty()
        return self._absorb(rows, Ids(), np.empty(0, np.int64))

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

    def hold_out(self, examples: Tokens, rng: np.random.Generator) -> tuple[Tokens, tuple[np.ndarray, ...]] | None:
        """Hold out random pieces of the sequences."""
        if len(examples.codes) < FEWEST_TOKENS_TO_SEARCH:
            return None
        pieces = -(-len(examples.codes) // TOKENS_IN_A_PIECE)
        held_pieces = rng.permutation(pieces) < VALIDATION_SHARE * pieces
        held = np.repeat(held_pieces, TOKENS_IN_A_PIECE)[: len(examples.codes)]
        test = self._test(_cut(examples, np.flatnonzero(held)), rng)
        return None if test is None else (_cut(examples, np.flatnonzero(~held)), test)

    def validate(self, held_out: tuple[np.ndarray, ...]) -> float:
        """Return the log loss on the pairs that are held out, and their negatives."""
        centres, contexts, labels = held_out
        return log_loss(labels, self._logits(centres, contexts), from_logits=True)

    def fingerprint(self, examples: Tokens) -> Iterator[object]:
        """Yield the tokens."""
        yield from examples

    def state(self) -> State:
        """Return the tokens and their counts, and the columns that were named for a table."""
        state = {"items": self.items.stored(), "counts": self.counts, "columns": self._columns}
        return state | self.item_features.state("item_features")

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        self.items, self.counts = Ids.checked(state["items"]), state["counts"]
        self._columns = {k: v for k, v in state.get("columns", {}).items() if k in Columns.__annotations__}
        self.item_features = FeatureMatrix.stored(state, "item_features", len(self.items))
        if self.counts.shape != (len(self.items),) or self.counts.dtype != np.int64 or self.counts.min() < 1:
            raise ValueError("its counts are not those of its tokens")


def _sequences(rows: Sequences | Interactions) -> Sequences:
    return sequences_of(rows) if isinstance(rows, Interactions) else rows


def _encoded(sequences: Sequences, items: Ids) -> Tokens:
    codes = items.find(sequences.ids)[sequences.codes]
    return Tokens(codes, np.repeat(np.arange(len(sequences), dtype=np.int32), sequences.lengths)).only(codes >= 0)


def _cut(tokens: Tokens, places: np.ndarray) -> Tokens:
    """Return the tokens at ascending places. A gap between two places ends a sequence."""
    gaps = np.cumsum(np.diff(places, prepend=places[:1]) > 1, dtype=np.int32)
    return Tokens(tokens.codes[places], tokens.sequences[places] + gaps)
