"""A recommender's candidates, reranked by a click model."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from mxcy.ndarray import NDArray
from mxcy.recommend import storage
from mxcy.recommend.data.features import FeatureMatrix, Features
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted, listed, log, shown
from mxcy.recommend.models.base import Model, class_named, on_snapshot
from mxcy.recommend.models.click_model import ClickModel
from mxcy.recommend.models.closed_form import ClosedForm, Weights
from mxcy.recommend.models.interaction_model import SHARED
from mxcy.recommend.models.loading import checked_options, restored
from mxcy.recommend.models.options import option
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.readers.clicks import read_clicks
from mxcy.recommend.readers.context import read_context
from mxcy.recommend.readers.sources import Dialect
from mxcy.recommend.serving.reranking import Candidates, Columns, RerankedScores, feature_cells, feature_columns
from mxcy.recommend.serving.rules import ANY, UNSEEN
from mxcy.recommend.serving.scores import Scores, batch_rows
from mxcy.recommend.threads import derived

# The ranker learns from this share of the rows, but from no more than so many, each beside some other candidates.
LATER_SHARE, MOST_LATER, NEGATIVES = 0.2, 100_000, 8


class TwoStage(Recommender, ClosedForm, name="two-stage"):
    """The `shortlist` of a recommender, in the order of a click model's logits. Each is a name or a new model.

    The retriever is fitted to the earlier rows, and the ranker learns which of its candidates were taken later. Then
    the retriever is fitted to all rows. The ranker sees the retriever's score, the item, its popularity, the features
    of the user and the item, and the `context_columns`. `stages` has both, trained. An update keeps the ranker.
    """

    retriever: str | Model = option("als", help="the recommender that finds the candidates")
    ranker: str | Model = option("deepfm", help="the click model that reranks them")
    shortlist: int = option(100, 1, 10_000, help="how many candidates are reranked")
    context_columns: Sequence[str] = option((), help="columns of the rows that the ranker sees, such as the device")

    feature_sides = "user", "item"

    def __post_init__(self) -> None:
        super().__post_init__()
        names = self.context_columns
        self.context_columns = (names,) if isinstance(names, str) else tuple(map(str, names))
        self.stages: tuple[Any, Any] = self._new(self.retriever, Recommender), self._new(self.ranker, ClickModel)
        # The columns of the users' and of the items' features that the ranker knows, and the request's context.
        self._sides: list[list[str]] = [[], []]
        self._moment: Mapping[str, object] = {}

    @property
    def options(self) -> State:
        """Each stage is its name and its options."""
        stages = ({"model": each.name, "options": each.options, "setting": {}} for each in self.stages)
        return super().options | dict(zip(("retriever", "ranker"), stages))

    @on_snapshot
    def in_context(self, values: Mapping[str, object]) -> Self:
        """Return the model for requests that have these values in the `context_columns`. Others count as missing."""
        for name in values.keys() - set(self.context_columns):
            known = listed(map(shown, self.context_columns)) if self.context_columns else "none"
            raise InputError(f"There is no context column {shown(str(name))}. The model has {known}.")
        # Made here, these serve all views.
        _ = self._cells, self._past, self._recent_counts
        view = copy.copy(self)
        view._moment = dict(values)
        return view

    def read_training(self, source: object, like: object = None, **options: Any) -> Interactions:
        """Read as the retriever does, and the `context_columns` too."""
        rows = super().read_training(source, like, **options)
        if like or not self.context_columns:
            return rows
        dialect: Any = {name: options.get(name) for name in Dialect.__annotations__}
        return rows.with_context(read_context(source, self.context_columns, **dialect))

    def add_items(self, features: Features) -> Self:
        """Add them to the retriever."""
        return self._publish(self._draft()._take(copy.copy(self.stages[0]).add_items(features)))

    def build_index(self, recall: float = 0.95) -> Self:
        """Give the retriever one."""
        return self._publish(self._draft()._take(copy.copy(self.stages[0]).build_index(recall)))

    # Scoring

    def scores(self, histories: Histories) -> Scores:
        """Return the ranker's logits."""
        retriever, ranker = self.stages
        candidates = self._candidates(retriever, histories)
        users = np.full(len(histories.rows), -1) if histories.users is None else histories.users

        def score(rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
            moment = [[self._moment.get(name)] * len(rows) for name in self.context_columns]
            table = _so_far(retriever, histories, candidates, rows, codes) | self._described(users[rows], codes, moment)
            return np.concatenate(list(map(ranker._logits, ranker._encoded(table, False).blocks())))

        return RerankedScores(candidates, score)

    def likeness(self, codes: np.ndarray) -> Scores:
        """Return the retriever's."""
        return self.stages[0].likeness(codes)

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return the retriever's."""
        return self.stages[0].item_vectors(codes)

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return the retriever's."""
        return self.stages[0].user_vectors(codes)

    def _stranger(self, codes: np.ndarray, numbers: np.ndarray | None) -> Histories:
        return self.stages[0]._stranger(codes, numbers)

    def _candidates(self, retriever: Recommender, histories: Histories) -> Candidates:
        usual = (ANY if retriever.ranks_repeats else UNSEEN).mask(histories)
        return Candidates(retriever.scores(histories), self.shortlist, usual)

    def _described(self, users: np.ndarray, items: np.ndarray, context: Sequence[Any]) -> Columns:
        """Return the ranker's columns that do not change with time."""
        columns = [*(each[users] for each in self._cells[0]), *(each[items] for each in self._cells[1]), *context]
        return {f"feature{at}": column for at, column in enumerate(columns)}

    @derived
    def _cells(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        ids = np.array([f"i{code}" for code in range(len(self.items))], object)
        users, items = map(feature_cells, (self.user_features, self.item_features), self._sides)
        return users, [ids, *items]

    # Training

    def _fit(self, data: object, folder: Path | None = None, resume: bool = False) -> None:
        rows = data if isinstance(data, Interactions) else self.read_training(data)
        for name in set(self.context_columns) - rows.context.keys():
            raise InputError(f"The rows have no context {shown(name)}. Give fit their table, or use with_context.")
        if resume:
            log.info(f"{self.name} keeps no checkpoint, so training starts from the beginning.")
        earlier, later = _in_two(rows, self.stages[0].sequential)
        first, final = (copy.copy(self.stages[0]) for _ in range(2))
        self.user_features = FeatureMatrix.empty()
        self._take(final.fit(_for(final, rows)), rows.user_features)
        self._sides = [feature_columns(self.user_features), feature_columns(self.item_features)]
        parts = list(self._examples(first.fit(_for(first, earlier)), later))
        if not parts:
            cause = "No candidate from the earlier rows was taken in the later ones, so the ranker has nothing to learn"
            raise InputError(f"{cause}. It needs users with rows in both, or a longer shortlist.")
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        log.info(f"The ranker learns from {counted(int(table['label'].sum()), 'later row')}.")
        ranker = copy.copy(self.stages[1]).fit(read_clicks(table, "label", time=False, user=False))
        self.stages, self.history, self._is_fitted = (final, ranker), [*final.history, *ranker.history], True
        if folder:
            self.save(folder)
        self._remove_checkpoint(folder)

    def _examples(self, first: Recommender, later: Interactions) -> Iterator[Columns]:
        """Yield each later positive that was a candidate, and beside it candidates that its user did not take."""
        rng, (users, items) = np.random.default_rng(self.seed), first._encoded(later)
        events = np.flatnonzero((users >= 0) & (items >= 0) & (first._strengths(later) > 0))
        taken = np.unique(users[events].astype(np.int64) * len(first.items) + items[events])
        events = rng.permutation(events)[:MOST_LATER]
        events = events[np.argsort(users[events], kind="stable")]
        own_users, own_items = self.users.find(first.users), self.items.find(first.items)
        for start in range(0, len(events), step := min(batch_rows(len(first.items)), 1024)):
            some = events[start : start + step]
            asked, places = np.unique(users[some], return_inverse=True)
            candidates = self._candidates(first, histories := Histories(first._past, asked))
            lists = candidates.codes[places]
            drawn = np.take_along_axis(lists, np.argsort(rng.random(lists.shape))[:, :NEGATIVES], 1)
            keys = users[some, None].astype(np.int64) * len(first.items) + drawn
            drawn[taken[np.minimum(taken.searchsorted(keys), len(taken) - 1)] == keys] = -1
            codes = np.c_[items[some], drawn]
            event, slot = np.nonzero((codes >= 0) & (lists == items[some, None]).any(axis=1, keepdims=True))
            if len(event):
                rows, codes = places[event], codes[event, slot]
                context = [later.context[name][some[event]] for name in self.context_columns]
                described = self._described(own_users[asked[rows]], own_items[codes], context)
                yield {"label": slot == 0} | _so_far(first, histories, candidates, rows, codes) | described

    def extend(self, data: object) -> Any:
        """Return the rows, which the retriever takes in."""
        return data if isinstance(data, Interactions) else self.read(data)

    def _update(self, examples: Any, epochs: int | None) -> None:
        retriever = copy.copy(self.stages[0])
        self._take(retriever.partial_fit(_for(retriever, examples), epochs), examples.user_features)

    def _take(self, retriever: Recommender, user_features: Features | None = None) -> Self:
        """Make a retriever the first stage, and take over its ids and rows."""
        own = self.user_features.updated(retriever.users, user_features or {})
        self.__dict__.update({name: getattr(retriever, name) for name in (*SHARED, "sequential", "ranks_repeats")})
        self.user_features, self.stages = own, (retriever, self.stages[1])
        return self

    def _new(self, stage: Any, base: type[Model]) -> Any:
        """Return an untrained stage from a model, a name, or what `options` has made of one."""
        if isinstance(stage, Model):
            stage = {"model": stage.name, "options": stage.options, "setting": {}}
        name = stage["model"] if isinstance(stage, Mapping) else stage
        kind = class_named("_click-blend" if name == "auto" and base is ClickModel else name)
        if kind is None or not issubclass(kind, base) or issubclass(kind, TwoStage):
            raise InputError(f"{name!r} is no {base.__name__} that can be a stage.")
        options = checked_options(kind, dict(stage)) if isinstance(stage, Mapping) else {"seed": self.seed}
        if self.epochs is not None:
            options["epochs"] = self.epochs if kind.has_epochs else 1
        if base is Recommender:
            options |= {
                key: value for key in ("min_rating", "use_ratings") if (value := getattr(self, key)) is not None
            }
        return kind(**options, ctx=self.ctx)

    def _refuse_epochs(self, epochs: int | None) -> None:
        """They are those of both stages."""

    def _needed_columns(self) -> Any:
        return self.stages[0]._needed_columns()

    def learn(self, examples: object) -> Weights:
        """Return none: the stages have the weights."""
        return {}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return none."""
        return {}

    # Storing

    def state(self) -> State:
        """Return the stages' descriptions, and the users' features."""
        stages = [each._stored()[0] for each in self.stages]
        return {"stages": stages, "sides": self._sides, **self.user_features.state("user_features")}

    def restore(self, state: State) -> None:
        """Keep the state until the arrays come."""
        self._saved = state

    def _learnt(self) -> dict[str, storage.Savable]:
        stages = (each._stored()[1] for each in self.stages)
        return {f"stages/{at}/{name}": values for at, own in enumerate(stages) for name, values in own.items()}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        state = self.__dict__.pop("_saved")
        for at, stage in enumerate(self.stages):
            restored(stage, state["stages"][at], storage.within(arrays, f"stages/{at}/"))
        self._take(self.stages[0])
        self.user_features = FeatureMatrix.stored(state, "user_features", len(self.users))
        self._sides = [list(map(str, state["sides"][side])) for side in range(2)]


def _in_two(rows: Interactions, is_sequential: bool) -> tuple[Interactions, Interactions]:
    """Cut the log at one moment for all users, so that nothing after it describes a candidate."""
    if (times := rows.checked_times()) is not None and np.ptp(times):
        return rows.split(LATER_SHARE, "time")
    return rows.split(by="last") if is_sequential else rows.split(LATER_SHARE, "user")


def _for(retriever: Recommender, rows: Interactions) -> Interactions:
    return rows if "user" in retriever.feature_sides else rows.with_features(users={})


def _so_far(
    retriever: Recommender, histories: Histories, candidates: Candidates, rows: np.ndarray, codes: np.ndarray
) -> Columns:
    """Return the ranker's columns that come from the log, as far as a retriever has seen it."""
    seen, (overall, recent) = histories.seen(), retriever._popularity
    columns = candidates.standing(rows, codes) | {
        "popularity": overall[codes],
        "trend": recent[codes] - overall[codes],
        "activity": np.log1p(np.diff(seen.indptr)[rows]),
        "repeats": np.log1p(np.maximum(seen[rows, codes], 0), dtype=np.float64),
    }
    # Frequent values are the bounds of the ranker's deciles, so a last bit that varies with the processor would count.
    return {name: values.round(4) for name, values in columns.items()}
