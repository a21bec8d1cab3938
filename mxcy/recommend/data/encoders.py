"""Coding the rows of a click log by a vocabulary of features."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from mxcy.recommend.data._keys import mixed, text_tokens
from mxcy.recommend.data._tokens import Feature, Synonyms, feature_keys, ranks
from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.layout import (
    BAGS,
    CATEGORIES,
    DATES,
    INDEX_BITS,
    LIBFFM,
    MOST_FIELDS,
    NUMBERS,
    TABLE,
    Layout,
)
from mxcy.recommend.data.missing import MISSING_WORDS, TRUTHS
from mxcy.recommend.data.rows import Entries, Rows
from mxcy.recommend.data.scales import Scale
from mxcy.recommend.data.state import State
from mxcy.recommend.data.vocabulary import Occurrences, Vocabulary
from mxcy.recommend.messages import InputError, log, shown
from mxcy.recommend.threads import ordered_map

SAMPLED_ROWS, SAMPLED_CELLS = 1 << 16, 1 << 21
# In an update, a value this many times the largest of training would freeze its weight or ruin it.
LARGEST_EXCESS = 1e6
FIELD_SHIFT = np.uint64(32)


@dataclasses.dataclass
class Coverage:
    """How many features some rows had, and how many of those have no weights."""

    seen: int = 0
    unknown: int = 0


class Encoder(ABC):
    """A row has `fields`: first `numbers` continuous ones, then those with one id, then those with any number.

    The network's tables have one row for each field, which serves the features that have none of their own, and then
    one for each key of the `vocabulary`. An encoder never changes.
    """

    fields, numbers = 1, 0

    def __init__(self, layout: Layout) -> None:
        self.layout, self.vocabulary = layout, Vocabulary()

    def __len__(self) -> int:
        return self.fields + len(self.vocabulary)

    @staticmethod
    def fitted(clicks: ClickLog) -> "Encoder":
        """Return the encoder for a log's columns, with no features yet."""
        layout = clicks.layout
        if layout.format == TABLE:
            count = min(SAMPLED_ROWS, SAMPLED_CELLS // len(layout.fields))
            numeric = [at for at, field in enumerate(layout.fields) if field.kind == NUMBERS]
            if not numeric:
                return TableEncoder(layout, [], truths=True)
            *columns, labels = clicks.sample(lambda _, rows: np.c_[rows.cells[:, numeric], rows.labels], count).T
            names = (layout.fields[at].name for at in numeric)
            spreads = [Scale.fitted(name, cells, labels) for name, cells in zip(names, columns)]
            return TableEncoder(layout, spreads, truths=True)
        own = max((int(rows.entries.keys.max()) for rows in clicks.blocks() if len(rows.entries.keys)), default=-1)
        if (largest := max(clicks.team.gather(own))) < 0:
            raise InputError(f"{clicks.name}: no row has a feature.")
        fields = 1 + (largest >> INDEX_BITS) if layout.format == LIBFFM else len(layout.namespaces) or 1
        return EntryEncoder(layout, fields)

    @staticmethod
    def stored(state: State) -> "Encoder":
        """Return what `state` gave to a file, or raise ValueError."""
        encoder: Encoder
        if (layout := Layout.stored(state["layout"])).format == TABLE:
            encoder = TableEncoder(layout, [Scale(**each) for each in state["spreads"]], **state["missing"])
        else:
            encoder = EntryEncoder(layout, state["fields"])
        encoder.vocabulary = Vocabulary(state["keys"], state["scales"])
        return encoder

    def state(self) -> State:
        """Return what is learnt, as arrays and values for JSON."""
        layout = dataclasses.asdict(self.layout)
        return {"layout": layout, "keys": self.vocabulary.keys, "scales": self.vocabulary.scales}

    def aligned(self, clicks: ClickLog) -> ClickLog:
        """Return a log in the form that `encode` takes, or raise an error if it is unlike the training rows."""
        if (found := clicks.layout.format) != self.layout.format:
            raise InputError(f"{clicks.name} is {found}, and the model was trained on {self.layout.format}.")
        return clicks

    def extended(self, clicks: ClickLog, min_count: int, most: int) -> Self:
        """Return an encoder that also has the log's features."""
        grown, occurrences = copy.copy(self), ordered_map(self.occurrences, clicks.blocks())
        grown.vocabulary, overflowed = self.vocabulary.extended(occurrences, min_count, most, clicks.team)
        if overflowed:
            cause = f"{clicks.name} has more than {most:,} features, so the rarest get no weights"
            log.warning(f"{cause}. Raise max_features.")
        return grown

    @abstractmethod
    def occurrences(self, rows: Rows) -> Occurrences:
        """Return the keys of the rows' features, and their values."""

    @abstractmethod
    def encode(self, rows: Rows, coverage: Coverage | None = None) -> Rows:
        """Return the rows with their features looked up."""

    def _find(self, keys: np.ndarray, coverage: Coverage | None) -> np.ndarray:
        positions = self.vocabulary.find(keys)
        if coverage is not None:
            coverage.seen += positions.size
            coverage.unknown += int(np.count_nonzero(positions < 0))
        return positions


class EntryEncoder(Encoder):
    """For rows of keys and values, which are divided by their largest magnitude in training. Unknown keys add nothing.

    The keys of libffm and of Vowpal Wabbit have a field, and all others are in one.
    """

    def __init__(self, layout: Layout, fields: int = 1) -> None:
        super().__init__(layout)
        if type(fields) is not int or not 1 <= fields <= MOST_FIELDS:
            raise ValueError(f"it has {fields} fields")
        self.fields = fields

    def state(self) -> State:
        return super().state() | {"fields": self.fields}

    def aligned(self, clicks: ClickLog) -> ClickLog:
        if super().aligned(clicks).layout.namespaces != self.layout.namespaces:
            raise InputError(f"{clicks.name} has other namespaces than training had. Read it with the model's `read`.")
        return clicks

    def occurrences(self, rows: Rows) -> Occurrences:
        _, keys, values = rows.entries
        if len(self.vocabulary):
            positions = self.vocabulary.find(keys)
            if (huge := (positions >= 0) & (np.abs(values) / LARGEST_EXCESS > self.vocabulary.scales[positions])).any():
                value, scale = values[huge.argmax()], self.vocabulary.scales[positions[huge.argmax()]]
                raise InputError(f"A feature has the value {value:g}, and its largest in training was {scale:g}.")
        return keys, values

    def encode(self, rows: Rows, coverage: Coverage | None = None) -> Rows:
        positions = self._find(rows.entries.keys, coverage)
        (indptr, keys, values), positions = rows.entries.where(positions >= 0), positions[positions >= 0]
        # A field that first appears in `partial_fit` joins the last.
        fields = np.minimum(keys >> np.uint64(INDEX_BITS), self.fields - 1)
        keys = fields << FIELD_SHIFT | (positions + self.fields).astype(np.uint64)
        entries = Entries(indptr, keys, values / self.vocabulary.scales[positions])
        return rows._replace(cells=np.empty((len(rows.labels), 0), np.int32), entries=entries)


class TableEncoder(Encoder):
    """Each column of numbers has a continuous field for its rank. Then each column has one field for each token.

    The words `in_numbers` and `in_categories` stand for an empty cell in columns of those kinds. With `truths`, all
    spellings of true are one feature, as are those of false.
    """

    def __init__(
        self,
        layout: Layout,
        spreads: list[Scale],
        in_numbers: Sequence[str] = MISSING_WORDS,
        in_categories: Sequence[str] = MISSING_WORDS,
        truths: bool = False,
    ) -> None:
        super().__init__(layout)
        numeric = [at for at, field in enumerate(layout.fields) if field.kind == NUMBERS]
        if len(spreads) != len(numeric):
            raise ValueError("its columns of numbers do not match their percentiles")
        self.spreads, self.numbers = dict(zip(numeric, spreads)), len(numeric)
        self._missing = {"in_numbers": list(in_numbers), "in_categories": list(in_categories), "truths": truths}
        self._in_numbers, self._in_categories = (
            _synonyms(in_numbers, {}),
            _synonyms(in_categories, TRUTHS if truths else {}),
        )
        self._bags = np.flatnonzero([field.kind == BAGS for field in layout.fields])
        self._numeric = np.array(numeric, np.int64)
        self._percentiles = np.array([each.percentiles for each in spreads], np.float64).reshape(-1, 99)
        places = {column: at for at, column in enumerate(numeric)}
        plan = [(at, each, places.get(at, 0)) for at in range(len(layout.fields)) for each in self._features_of(at)]
        self._plan, self._singles = np.array(plan, np.int64).reshape(-1, 3), len(plan)
        self.fields = self.numbers + self._singles + len(self._bags)
        self._salts = mixed(np.arange(1, self._singles + len(self._bags) + 1))

    def state(self) -> State:
        spreads = list(map(dataclasses.asdict, self.spreads.values()))
        return super().state() | {"spreads": spreads, "missing": self._missing}

    def aligned(self, clicks: ClickLog) -> ClickLog:
        places = {name: at for at, name in enumerate(super().aligned(clicks).columns)}
        advice, order = "Read it with the model's `read`", []
        for field in self.layout.fields:
            if field.name not in places:
                cause = f"{clicks.name} lacks the training file's column {shown(field.name)}, or it is empty"
                raise InputError(f"{cause}. {advice}.")
            order.append(places[field.name])
            if (kind := clicks.layout.fields[order[-1]].kind) != field.kind:
                problem = f"{clicks.name} has {kind} in column {shown(field.name)}, where training had {field.kind}"
                if DATES in (kind, field.kind):
                    raise InputError(f"{problem}. {advice}.")
                if field.kind == NUMBERS:
                    log.warning(f"{problem}.")
        return clicks if order == list(range(len(places))) else clicks.view(lambda rows: rows.with_columns(order))

    def occurrences(self, rows: Rows) -> Occurrences:
        keys = self._single_keys(rows).ravel()
        return np.concatenate([keys, self._bag_keys(rows)[2]]) if len(self._bags) else keys, None

    def encode(self, rows: Rows, coverage: Coverage | None = None) -> Rows:
        ids = self._find(self._single_keys(rows), coverage)
        # An unknown feature's -1 becomes its field, without the branch that np.where would mispredict.
        ids += ids >> 31 & np.arange(self.numbers, self.numbers + self._singles, dtype=np.int32) + (1 - self.fields)
        ids += self.fields
        places = ranks(np.ascontiguousarray(rows.cells), self._numeric, self._percentiles)
        return rows._replace(cells=ids, ranks=places, entries=self._encoded_bags(rows, coverage))

    def named_fields(self, bags: bool) -> dict[int, str]:
        """Return the column of each field that holds a bag, or else of each that holds a cell's very value."""
        if bags:
            return {
                at: self.layout.fields[each].name for at, each in enumerate(self._bags, self.fields - len(self._bags))
            }
        plan, whole = enumerate(self._plan.tolist(), self.numbers), (Feature.CATEGORY, Feature.EXACT)
        return {at: self.layout.fields[column].name for at, (column, feature, _) in plan if feature in whole}

    def twins(self, ids: np.ndarray, field: int, other: int) -> np.ndarray:
        """Return for ids of one of the `named_fields` those of the same values in another, and otherwise -1."""
        salt = self._salts[field - self.numbers] ^ self._salts[other - self.numbers]
        found = self.vocabulary.find(self.vocabulary.keys[np.maximum(ids - self.fields, 0)] ^ salt)
        return np.where((found >= 0) & (ids >= self.fields), found + self.fields, -1)

    def _encoded_bags(self, rows: Rows, coverage: Coverage | None) -> Entries:
        if not len(self._bags):
            return Entries.none(len(rows.labels))
        numbers, bags, keys = self._bag_keys(rows)
        positions, fields = self._find(keys, coverage), self.numbers + self._singles + bags
        ids = np.where(positions < 0, fields, positions + self.fields)
        places = numbers * len(self._bags) + bags
        # So that a bag has the norm of a single category.
        values = np.bincount(places)[places].astype(np.float32) ** -0.5
        order = np.argsort(bags, kind="stable")
        return Entries.of(numbers[order], (fields << 32 | ids)[order], values[order], len(rows.labels))

    def _bag_keys(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return for each part of a bag its row, its bag and its key. A cell that has no parts is a bag of one."""
        parts = rows.entries.where(np.isin(rows.entries.keys, self._bags.astype(np.uint64)))
        numbers, bags = parts.rows, self._bags.searchsorted(parts.keys.astype(np.int64))
        whole = np.ones((len(rows.labels), len(self._bags)), bool)
        whole[numbers, bags] = False
        tokens = np.r_[parts.values.view(np.uint64), rows.cells.view(np.uint64)[:, self._bags][whole]]
        numbers, bags = map(np.concatenate, zip((numbers, bags), np.nonzero(whole)))
        return numbers, bags, self._in_categories.replaced(tokens) ^ self._salts[self._singles + bags]

    def _single_keys(self, rows: Rows) -> np.ndarray:
        cells = np.ascontiguousarray(rows.cells)
        return feature_keys(cells, self._plan, self._percentiles, self._salts, self._in_categories, self._in_numbers)

    def _features_of(self, column: int) -> list[Feature]:
        if (kind := self.layout.fields[column].kind) == NUMBERS:
            return self.spreads[column].features
        return {CATEGORIES: [Feature.CATEGORY], DATES: [Feature.DAY, Feature.WEEKDAY, Feature.HOUR], BAGS: []}[kind]


def _synonyms(missing: Sequence[str], others: dict[str, str]) -> Synonyms:
    pairs = dict.fromkeys(missing, "") | others
    return Synonyms(text_tokens(pairs), text_tokens(pairs.values()))
