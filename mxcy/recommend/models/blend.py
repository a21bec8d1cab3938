"""Several recommenders as one: their candidates, reranked by what a validation part has taught."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from mxcy.ndarray import NDArray
from mxcy.recommend import storage
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.state import State
from mxcy.recommend.data.trend import Trend
from mxcy.recommend.messages import InputError
from mxcy.recommend.models.base import class_named
from mxcy.recommend.models.closed_form import ClosedForm
from mxcy.recommend.models.loading import checked_options
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.serving.blend import FEATURES_OF_A_SIGNAL, BlendedScores
from mxcy.recommend.serving.rules import ANY, UNSEEN
from mxcy.recommend.serving.scores import Scores
from mxcy.recommend.threads import derived
from mxcy.recommend.training.reranker import shapes_for
from mxcy.recommend.training.search import Curve

# The item's popularity, its recent popularity, their ratio and its age; the user's items, and how often those recur.
OWN_FEATURES = 6


class Blend(Recommender, ClosedForm):
    """Its `members` share its ids and rows, and its `weights` are those of the reranker. A subclass defines `learn`."""

    sequential, feature_sides = True, ("user", "item")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.members: list[Recommender] = []

    def scores(self, histories: Histories) -> BlendedScores:
        """Return the reranker's scores."""
        signals = [signal for member in self.members for signal in member.signals(histories)]
        seen, usual = histories.seen(), (ANY if self.ranks_repeats else UNSEEN).mask(histories)
        lengths, sums = np.diff(seen.indptr), np.diff(np.append(0, seen.data.cumsum(dtype=float))[seen.indptr])
        about_users = np.log1p([lengths, sums / np.maximum(lengths, 1)]).T
        popular = self.dense(np.broadcast_to(self._recent_shares, (len(lengths), len(self.items))))
        return BlendedScores([*signals, popular], usual, about_users, self._about_items, self._ties, self.weights)

    def likeness(self, codes: np.ndarray) -> Scores:
        """Return that of the member with the best notion of it."""
        return self._most_telling().likeness(codes)

    def item_vectors(self, codes: np.ndarray | None = None) -> NDArray:
        """Return those of a member that has vectors."""
        return self._with_vectors().item_vectors(codes)

    def user_vectors(self, codes: np.ndarray) -> NDArray:
        """Return those of a member that has vectors."""
        return self._with_vectors().user_vectors(codes)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return those of the reranker."""
        return shapes_for(len(self.owners()))

    def owners(self) -> np.ndarray:
        """Return for each feature the position of the member that gives it, or -1."""
        asked = self._past.everyone().take(slice(1))
        counts = [FEATURES_OF_A_SIGNAL * len(member.signals(asked)) for member in self.members]
        return np.repeat([*range(len(counts)), -1], [*counts, FEATURES_OF_A_SIGNAL + OWN_FEATURES])

    def state(self) -> State:
        """Add whether items come again, and what each member has of its own."""
        shared = super().state()

        def described(member: Recommender) -> State:
            own = {name: value for name, value in member.state().items() if name not in shared}
            history = list(map(dataclasses.asdict, member.history))
            return {
                "model": member.name,
                "options": member.options,
                "setting": member.setting,
                "history": history,
                "state": own,
            }

        return shared | {"repeats": self.ranks_repeats, "members": list(map(described, self.members))}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self.ranks_repeats, self.members = state["repeats"] is True, []
        for saved in state["members"]:
            kind = class_named(saved["model"])
            if kind is None or not issubclass(kind, Recommender) or issubclass(kind, Blend):
                raise ValueError(f"it has a member {saved['model']!r}")
            member = kind(**checked_options(kind, saved), ctx=self.ctx)
            member.restore(state | saved["state"])
            member.setting, member.history = saved["setting"], [Curve(**curve) for curve in saved["history"]]
            self.members.append(self._sharing(member))

    def _sharing(self, member: Recommender) -> Recommender:
        """Return a draft of a member that has this model's ids and rows."""
        (draft := member._with_rows_of(self))._is_fitted = True
        return draft

    def _before(self, kept: Feedback) -> Self:
        """Return a draft with no members, that knows only some of the rows."""
        draft = self._draft()
        draft.seen, draft.timeline, draft.members = kept.seen, kept.timeline, []
        draft.trend = self.trend and Trend.of(kept, self.trend.half_life)
        return draft

    def _update(self, examples: Feedback, epochs: int | None) -> None:
        self.members = list(map(self._sharing, self.members))
        for member in self.members:
            member._update(examples, epochs if member.has_epochs else None)

    def _refuse_epochs(self, epochs: int | None) -> None:
        """They are those of the members."""

    def _widen(self) -> None:
        has_new_items = len(self.items) > self.seen.shape[1]
        if has_new_items and not any("item" in member.feature_sides for member in self.members):
            raise InputError(f"No member that {self.name} kept places new items by features. Give them rows.")
        super()._widen()
        self.members = list(map(self._sharing, self.members))
        for member in self.members:
            if has_new_items or "item" in member.feature_sides:
                member._widen()

    def _pad(self) -> None:
        """The reranker has no weights for items."""

    def _learnt(self) -> dict[str, storage.Savable]:
        own = ((at, *pair) for at, member in enumerate(self.members) for pair in member._learnt().items())
        return super()._learnt() | {f"members/{at}/{name}": values for at, name, values in own}

    def _adopt(self, arrays: Mapping[str, np.ndarray]) -> None:
        for at, member in enumerate(self.members):
            member._adopt(storage.within(arrays, f"members/{at}/"))
        super()._adopt(arrays)

    def _with_vectors(self) -> Recommender:
        if (found := next(self._preferred("als", "sasrec", "two-tower"), None)) is None:
            raise InputError(f"No member that {self.name} kept has vectors. Train als for those.")
        return found

    def _most_telling(self) -> Recommender:
        return next(self._preferred("two-tower", "als", "item-knn", "graph-filter", "sasrec", "ease", "transitions"))

    def _preferred(self, *names: str) -> Iterator[Recommender]:
        return (member for name in names for member in self.members if member.name == name)

    @derived
    def _recent_shares(self) -> np.ndarray:
        return (self._recent_counts / max(float(self._recent_counts.mean()), 1e-30) / 100).astype(np.float32)

    @derived
    def _about_items(self) -> np.ndarray:
        overall, recent = self._popularity
        return np.stack([np.log1p(self._counts), recent, recent - overall, np.log(0.05 + self._ages())], axis=1)

    def _ages(self) -> np.ndarray:
        """Return the half-lives of the `trend` since each item's first positive. Without times, all are 0."""
        if not (self.trend and self.timeline):
            return np.zeros(len(self.items))
        firsts = np.full(len(self.items), self.trend.now)
        np.minimum.at(firsts, self.timeline.items, self.timeline.times)
        return (self.trend.now - firsts) / self.trend.half_life
