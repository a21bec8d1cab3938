"""How a recommender takes in interactions: their ids, their features, and which of them are positives."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, Unpack, cast

import numpy as np
from scipy.sparse import csr_array

from mxcy.recommend.data.features import FeatureMatrix, Features, described_ids
from mxcy.recommend.data.feedback import Feedback, Polarity
from mxcy.recommend.data.ids import Ids
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.matrices import matrix_state, stored_matrix
from mxcy.recommend.data.state import State
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.data.trend import Trend
from mxcy.recommend.messages import InputError, log, refuse
from mxcy.recommend.models.item_model import ItemModel
from mxcy.recommend.models.options import option
from mxcy.recommend.readers.features import read_features
from mxcy.recommend.readers.interactions import Columns, read_like_training

# The attributes that come from the rows alone, which the members of a blend share with it.
SHARED = "users", "items", "seen", "polarity", "timeline", "trend", "user_features", "item_features", "_columns"


class InteractionModel(ItemModel):
    """A model of `users` and `items`. `seen` has each pair so far, with the summed weights of its positive rows.

    Wherever it takes data, that is `Interactions` or anything that `read_interactions` reads.
    """

    min_rating: float | None = option(None, -1e15, 1e15, help="the lowest rating of a positive (default: any above 0)")
    use_ratings: bool | None = option(None, help="weigh rows by their ratings (default: if that column was named)")

    # Whether it keeps the order of each user's rows, and the sides whose features it learns from.
    sequential: ClassVar[bool] = False
    feature_sides: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.users, self.user_features = Ids(), FeatureMatrix.empty()
        self.seen, self.polarity = csr_array((0, 0), dtype=np.float32), Polarity()
        self.timeline: Timeline | None = None
        self.trend: Trend | None = None
        self._columns: State = {}

    def read(self, source: object, labelled: bool = True, **columns: Unpack[Columns]) -> Interactions:
        """Return `read_interactions` of a source, with the options that training had unless others are given.

        Rows that are not `labelled` are for `predict`: they need no rating, and none is left out.
        """
        remembered = self._columns if labelled else {k: v for k, v in self._columns.items() if k not in _VALUES}
        unread = Columns() if labelled else Columns(rating=False, time=False)
        return read_like_training(source, remembered, unread | _given(columns), keeps_all=not labelled)

    def read_training(self, source: object, like: object = None, **options: Any) -> Interactions:
        """See `Model.read_training`. `user_features` and `item_features` are tables for `read_features`."""
        refuse(f"{self.name}, which reads only the columns that it needs", ignore=options.pop("ignore", None))
        tables = [options.pop(f"{side}_features", None) for side in ("user", "item")]
        refuse(self.name, user_features=None if "user" in self.feature_sides else tables[0])
        rows = read_like_training(source, {}, self._needed_columns() | _given(options), self._team.kvstore)
        encoding = options.get("encoding")
        users, items = (None if each is None or like else read_features(each, encoding=encoding) for each in tables)
        return rows.with_features(users, items)

    def prepare(self, data: object) -> Feedback:
        """Learn the ids and the polarity from the beginning."""
        rows = data if isinstance(data, Interactions) else self.read_training(data)
        self.users, self.items, self.timeline = Ids(), Ids(), None
        self.user_features = self.item_features = FeatureMatrix.empty()
        self.polarity, self._columns = self._polarity_of(rows), rows.columns
        feedback = self._absorb(rows, None)
        if not feedback.strengths.any():
            raise InputError("No row is a positive: all have the weight 0, or a rating below min_rating.")
        self.trend = Trend.of(feedback)
        return feedback

    def extend(self, data: object) -> Feedback:
        """Add the new ids after the known ones."""
        if not isinstance(data, Interactions):
            data = read_like_training(data, self._columns, self._needed_columns(), self._team.kvstore)
        feedback = self._absorb(data, self.seen)
        self.trend = self.trend and self.trend.updated(feedback)
        return feedback

    def fingerprint(self, examples: Feedback) -> Iterator[object]:
        """Yield the rows."""
        yield from (examples.users, examples.items, examples.strengths, examples.ratings, examples.times)
        yield examples.split_by

    def state(self) -> State:
        """Return the ids, the pairs, the features, and how the file was read."""
        state = {"users": self.users.stored(), "items": self.items.stored(), "columns": self._columns}
        state |= {"polarity": self.polarity._asdict(), **matrix_state("seen", self.seen)}
        state |= self.user_features.state("user_features") | self.item_features.state("item_features")
        return (
            state | (self.timeline.state() if self.timeline else {}) | (self.trend.state("trend") if self.trend else {})
        )

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        self.users, self.items, self._columns = (
            Ids.checked(state["users"]),
            Ids.checked(state["items"]),
            state["columns"],
        )
        shape = len(self.users), len(self.items)
        if not self._columns.keys() <= Columns.__annotations__.keys() or not min(shape):
            raise ValueError("it has no ids, or names columns that do not exist")
        self.seen, self.polarity = stored_matrix(state, "seen", shape), Polarity(**state["polarity"])
        if not self.seen.has_canonical_format:
            raise ValueError("its pairs are out of order")
        self.user_features = FeatureMatrix.stored(state, "user_features", shape[0])
        self.item_features = FeatureMatrix.stored(state, "item_features", shape[1])
        self.timeline = Timeline.stored(state, shape) if self.sequential else None
        self.trend = Trend.stored(state, "trend", shape[1])

    def _with_rows_of(self, other: "InteractionModel") -> Self:
        """Return a draft that has another model's ids and rows."""
        draft = self._draft()
        draft.__dict__.update({name: getattr(other, name) for name in SHARED})
        return draft

    def _needed_columns(self) -> Columns:
        return Columns(rating=True) if self.use_ratings or self.min_rating is not None else Columns()

    def _polarity_of(self, rows: Interactions) -> Polarity:
        polarity = Polarity.of(rows.ratings, rows.min_rating if self.min_rating is None else self.min_rating)
        if self.use_ratings and rows.ratings is None:
            raise InputError("With use_ratings, each row needs a rating.")
        is_named = "rating" in rows.columns and rows.ratings is not None
        by_ratings = is_named if self.use_ratings is None else self.use_ratings
        return polarity._replace(by_ratings=by_ratings, weighted=by_ratings or rows.weights is not None)

    def _strengths(self, rows: Interactions) -> np.ndarray:
        """Return the weight of each positive of some rows, and 0 for each other."""
        polarity = self.polarity if rows.min_rating is None else self.polarity._replace(min_rating=rows.min_rating)
        return (polarity if self.min_rating is None else self.polarity).strengths(rows.ratings, rows.weights, len(rows))

    def _encoded(self, rows: Interactions) -> tuple[np.ndarray, np.ndarray]:
        sides = (self.users, rows.user_ids, rows.user_codes), (self.items, rows.item_ids, rows.item_codes)
        users, items = (codes if known is ids else known.find(ids)[codes] for known, ids, codes in sides)
        return users, items

    def _absorb(self, rows: Interactions, earlier: csr_array | None) -> Feedback:
        if not len(rows):
            raise InputError("There are no rows to train on.")
        if rows.weights is not None and not self.polarity.weighted:
            raise InputError("The model was trained without weights, so partial_fit cannot add rows that have them.")
        self._describe("user", rows.user_ids, rows.user_features)
        self._describe("item", rows.item_ids, rows.item_features)
        times, shape = rows.checked_times() if self.sequential else rows.times, (len(self.users), len(self.items))
        users, items = self._encoded(rows)
        columns = rows.ratings, rows.weights, times, rows.split_by, earlier, self.timeline
        feedback = Feedback(users, items, self._strengths(rows), shape, self.polarity, *columns)
        self.seen, self.timeline = feedback.seen, feedback.timeline if self.sequential else None
        return feedback

    def _describe(self, side: str, met: Ids, given: Features) -> None:
        """Add the ids of one side, and their features."""
        known, old, described = getattr(self, f"{side}s"), getattr(self, f"{side}_features"), described_ids(given, side)
        if given and not len(known) and (described.find(met) < 0).all():
            log.warning(f"No {side} of the interactions has features. Their ids may be spelled differently.")
        if side in self.feature_sides:
            if given and len(known) and not len(old.names):
                raise InputError(f"The model was trained without {side} features, so partial_fit cannot add any.")
            met = met.extended(described)
        elif given and side == "user":
            log.warning(f"{self.name} makes no use of the side features of users. two-tower does.")
            given = {}
        elif given:
            log.info(f"{self.name} keeps the side features of items for rules, and does not learn from them.")
        ids = known.extended(met)
        setattr(self, f"{side}s", ids)
        setattr(self, f"{side}_features", old.updated(ids, given) if given or len(old.names) else old.empty(len(ids)))


_VALUES = "rating", "time", "weight", "event", "event_weights"


def _given(options: Mapping[str, Any]) -> Columns:
    return cast(Columns, {name: value for name, value in options.items() if value is not None})
