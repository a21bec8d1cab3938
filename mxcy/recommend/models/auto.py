"""The default model: it fits those that suit the data, and learns to blend them."""

import contextlib
import dataclasses
import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from mxcy.recommend.data.clicks import ClickLog
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.histories import Histories
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.matrices import matrix_of
from mxcy.recommend.data.state import State
from mxcy.recommend.messages import InputError, counted, listed, log, refuse
from mxcy.recommend.metrics import standard_error
from mxcy.recommend.models.blend import Blend
from mxcy.recommend.models.click_blend import ClickBlend
from mxcy.recommend.models.closed_form import Weights
from mxcy.recommend.models.members import Member, members_for
from mxcy.recommend.models.options import option
from mxcy.recommend.models.recommender import VALIDATION_K, Recommender
from mxcy.recommend.models.sasrec import REPEATS
from mxcy.recommend.readers.kinds import holds_clicks
from mxcy.recommend.readers.sources import Dialect, Source
from mxcy.recommend.serving.blend import CANDIDATES, FEATURES_OF_A_SIGNAL
from mxcy.recommend.serving.evaluation import Truth, by_counts
from mxcy.recommend.serving.rules import ANY, UNSEEN
from mxcy.recommend.serving.scores import batch_rows
from mxcy.recommend.storage import Savable
from mxcy.recommend.training import validation
from mxcy.recommend.training.reranker import Lists, corrected, judged, learn_reranker, linear_reranker
from mxcy.recommend.training.reranker import Weights as RerankerWeights

# The shares of the rows that are held out, by time and otherwise.
LATEST_SHARE, RANDOM_SHARE = 0.1, 0.2
# The reranker learns from this many users for each step of effort. With few, small data is split several times.
LISTS, FEWEST_LISTS, SMALL_ROWS = 8000, 60, 300_000
# An update corrects it with up to this many.
UPDATE_LISTS = 2000
# A deferred member is tried if that many users validate, and if order alone beats popularity and does this share as
# well as the best rule. Where popularity wins, what it learns of order is mostly the trend of the day.
FEWEST_FOR_DEFERRED, ORDER_SHARE = 2000, 0.7
Fold = tuple[Feedback, Truth]


class Auto(Blend, name="auto"):
    """Fits the models that suit the data, and learns on a validation part to rerank their candidates.

    Validation follows the way that the rows were split, or else, given times, is on the latest. Where pairs come again
    it learns that too, for `keep_seen=True`. `members` are the models that it kept, and `gains` what each adds to the
    validation NDCG. `effort` is counted in work, so a seed gives one model. On a click log, it blends click models.

    An update also corrects the reranker, by how it ranked the rows that are new.

    With `epochs` there is no validation: the members that have epochs train that long, and all count alike.
    """

    effort: int = option(2, 1, 3, help="how much work it may do; each step is about four times as much")
    kvstore: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.gains: dict[str, float] = {}

    def state(self) -> State:
        """Add the `gains`."""
        return super().state() | {"gains": self.gains}

    def restore(self, state: State) -> None:
        """Take over what `state` returned."""
        super().restore(state)
        self.gains = {name: float(gain) for name, gain in state["gains"].items()}

    def read_training(self, source: object, like: object = None, **options: Any) -> Any:
        """Return interactions, or a click log if the source has labels and features."""
        opened = Source.of(source, self.kvstore, **{name: options.get(name) for name in Dialect.__annotations__})
        named = {role: options[role] for role in ("user", "item", "rating") if options.get(role) is not None}
        wants_ranking = self.min_rating is not None or self.use_ratings or options.get("event_weights")
        if like is None and not wants_ranking and (options.get("ignore") or holds_clicks(opened, named)):
            return self._for_clicks().read_training(opened, **options)
        read = self._for_clicks().read_training if isinstance(like, ClickLog) else super().read_training
        return read(opened, like, **options)

    def _fit(self, data: object, folder: Path | None = None, resume: bool = False) -> None:
        rows = data if isinstance(data, Interactions | ClickLog) else self.read_training(data)
        if isinstance(rows, ClickLog):
            (clicks := self._for_clicks())._fit(rows, folder, resume)
            self.__class__, self.__dict__ = type(clicks), clicks.__dict__  # type: ignore[assignment]
        elif self._team.size > 1:
            raise InputError(
                "On interactions, auto runs in one process. On several ranks, use als, two-tower or sasrec."
            )
        else:
            super()._fit(rows, folder, resume)

    def _publish(self, draft: Self) -> Self:
        if type(draft) is type(self):
            return super()._publish(draft)
        # A draft that has become a click model is finished by its own class.
        self.__class__, self.__dict__ = type(draft), draft._publish(draft).__dict__
        return self

    def _for_clicks(self) -> "AutoClicks":
        refuse("a click log", min_rating=self.min_rating, use_ratings=self.use_ratings)
        return AutoClicks(
            effort=self.effort, epochs=self.epochs, seed=self.seed, ctx=self.ctx, kvstore=self.kvstore or "device"
        )

    def learn(self, examples: Feedback) -> Weights:
        """Choose the members and learn the reranker on held-out rows, and then fit those members to all."""
        self.ranks_repeats, self.members, self.gains = examples.repeats > REPEATS, [], {}
        has_features = bool(self.user_features.names or self.item_features.names)
        wanted, parts, trials = members_for(examples, self.effort, has_features), list[Lists](), list[Recommender]()
        for kept, truth in self._folds(examples) if self.epochs is None else ():
            fold = self._before(kept)
            fold.members = [fold._refitted(each, kept) for each in trials] or fold._tried(wanted, kept, truth)
            trials, owners = trials or fold.members, fold.owners()
            parts.append(fold._lists(truth))
        lists = Lists(*map(np.concatenate, zip(*parts))) if len(parts) > 1 else parts[0] if parts else None
        if lists is None or len(lists.gains) < FEWEST_LISTS:
            cause = "Nothing is held out" if self.epochs else "There are too few rows to learn a blend from"
            log.info(f"{cause}, so all members count alike.")
            self.members = [self._fitted(each, examples, None) for each in wanted if not each.deferred]
            return {**linear_reranker(_evenly(self.owners()))}
        chosen, weights = self._select(lists, owners, [each.name for each in trials])
        self.members = [self._refitted(trials[at], examples) for at in chosen]
        return {**weights}

    def _update(self, examples: Feedback, epochs: int | None) -> None:
        """What predicts the next rows drifts. The new ones show how, as long as the members have not seen them."""
        # The members still have the ids and the rows from before the update.
        before = self._with_rows_of(self.members[0])
        if self.gains and len((truth := before._what_followed(examples)).histories.rows) >= FEWEST_LISTS:
            lists = before._lists(truth)
            if len(lists.gains) >= FEWEST_LISTS:
                self.weights = {**corrected(cast(RerankerWeights, self.weights), lists, self.seed)}
        super()._update(examples, epochs)

    def _what_followed(self, rows: Feedback) -> Truth:
        """Return the positives that come after all that it has seen, as far as it knows their users and items."""
        follows = (rows.strengths > 0) & (rows.users < len(self.users)) & (rows.items < len(self.items))
        if self.trend and rows.times is not None:
            follows &= rows.times > self.trend.now
        relevant = matrix_of(rows.users[follows], rows.items[follows], np.ones(follows.sum()), self.seen.shape)
        counts = np.diff(relevant.indptr)
        users = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(counts))[:UPDATE_LISTS])
        asked = Histories(self._past, users.astype(np.int32))
        return Truth(asked, relevant, counts, ANY if self.ranks_repeats else UNSEEN)

    def _folds(self, examples: Feedback) -> Iterator[Fold]:
        """Yield rows to train on and what follows them, until there are enough users to learn from."""
        rng, rows, most = np.random.default_rng(0), examples, LISTS * self.effort
        by = self._in_order(examples).split_by or ("random" if examples.times is None else "time")
        is_timed = by in ("time", "last")
        for _ in range(2 * self.effort if len(examples) <= SMALL_ROWS else 1):
            if len(rows) < validation.FEWEST_ROWS or most < LISTS * self.effort * 3 // 4:
                return
            # A random part is taken from few enough users that the members stay much as they will be.
            held = validation.held_rows(self._in_order(rows), LATEST_SHARE if is_timed else RANDOM_SHARE, rng, most)
            truth = self._validation_truth(kept := rows.only(~held), rows.only(held), self.ranks_repeats)
            if not len(users := np.sort(rng.permutation(truth.histories.rows)[:most])):
                return
            yield kept, truth._replace(histories=Histories(truth.histories.past, users))
            rows, most = kept if is_timed else examples, most - len(users)

    def _in_order(self, rows: Feedback) -> Feedback:
        """A random split keeps a pair's rows together and so shows no repeats. Without times, their order does."""
        if not self.ranks_repeats or rows.times is not None or rows.split_by is not None:
            return rows
        return dataclasses.replace(rows, times=np.arange(len(rows), dtype=np.float64), split_by="last")

    def _tried(self, wanted: list[Member], kept: Feedback, truth: Truth) -> list[Recommender]:
        users = len(truth.histories.rows)
        sample = truth._replace(histories=truth.histories.take(slice(None, None, -(-users // 2048))))
        found, members = {"popular": sample.figures(by_counts(self._recent_counts), [VALIDATION_K])[0][self.metric]}, []
        log.info(f"Validating on {counted(users, 'user')}, where popular items have the NDCG {found['popular']:.4f}.")
        for each in wanted:
            if each.deferred and (users < FEWEST_FOR_DEFERRED or not _order_matters(found)):
                continue
            members.append(member := self._fitted(each, kept, sample))
            found[member.name] = member.validate(sample)
            log.info(f"{member.name} alone has the NDCG {found[member.name]:.4f}.")
        return members

    def _fitted(self, wanted: Member, rows: Feedback, truth: Truth | None) -> Recommender:
        options = {**wanted.options, **({"epochs": self.epochs} if self.epochs and wanted.kind.has_epochs else {})}
        member = self._sharing(wanted.kind(**options, seed=self.seed, ctx=self.ctx))
        with _quietly():
            member.join(rows, truth)
        return member

    def _refitted(self, tried: Recommender, rows: Feedback) -> Recommender:
        member = self._sharing(tried)
        with _quietly():
            member.rejoin(rows)
        return member

    def _lists(self, truth: Truth) -> Lists:
        """Return the candidates of the users for whom those have a hit."""
        parts, discounts = [], 1 / np.log2(np.arange(VALIDATION_K) + 2)
        for start in range(0, len(truth.histories.rows), step := batch_rows(len(self.items))):
            asked = truth.histories.take(some := slice(start, start + step))
            scores = self.scores(asked)
            codes = scores.candidates(CANDIDATES, truth.filter.mask(asked))
            ideal = discounts.cumsum()[np.minimum(truth.counts[asked.rows], VALIDATION_K) - 1, None]
            gains = (truth.hits(some, codes) / ideal).astype(np.float32)
            parts.append(Lists(scores.features_of_lists(codes), codes >= 0, gains, asked.rows).take(gains.any(axis=1)))
        return Lists(*map(np.concatenate, zip(*parts)))

    def _select(self, lists: Lists, owners: np.ndarray, names: list[str]) -> tuple[list[int], Weights]:
        """Return the members that add something, and their reranker. The costliest is the first that may go."""
        is_tested = np.random.default_rng(0).random(len(self.users))[lists.users] < 0.25
        train, test = lists.take(~is_tested), lists.take(is_tested)
        steps = int(np.clip(len(lists.gains) // 4, 100, 1000 * self.effort))

        def trial(members: list[int], is_deep: bool) -> tuple[np.ndarray, np.ndarray]:
            weights = learn_reranker(train, np.isin(owners, [-1, *members]), is_deep, max(steps // 4, 100), self.seed)
            return judged(weights, test, VALIDATION_K)

        chosen, self.gains = list(range(len(names))), {}
        linear, deep = trial(chosen, False), trial(chosen, True)
        # On few users an MLP can win by luck, and it carries over less well to the members that know all rows.
        is_deep = bool((gain := linear[0] - deep[0]).mean() > 3 * standard_error(gain))
        losses, figures = deep if is_deep else linear
        for at in chosen[::-1]:
            others = [each for each in chosen if each != at]
            without = trial(others, is_deep)
            self.gains[names[at]] = float(figures.sum() / max(without[1].sum(), 1e-9) - 1)
            # One that says what is alike stays, and so does one that knows features, which new items depend on.
            is_needed = names[at] == "two-tower" or all(names[each] == "repeat" for each in others)
            if without[0].sum() <= losses.sum() and self.gains[names[at]] <= 0 and not is_needed:
                chosen, (losses, figures) = others, without
        log.info(f"The reranker is {'an MLP' if is_deep else 'linear'}, from {counted(len(lists.gains), 'list')}.")
        kept = listed(f"{names[at]} ({self.gains[names[at]]:+.1%})" for at in chosen)
        dropped = [name for at, name in enumerate(names) if at not in chosen]
        log.info(
            f"Kept {kept}, each with its effect on the NDCG. One that lowers the loss stays too."
            + (f" Dropped {listed(dropped)}." if dropped else "")
        )
        self.gains = {names[at]: self.gains[names[at]] for at in chosen}
        columns = np.isin(owners, [-1, *chosen])
        weights = learn_reranker(lists, columns, is_deep, steps, self.seed)
        return chosen, weights | {name: weights[name][columns] for name in ("first", "direct")}


class AutoClicks(ClickBlend, name="_auto-clicks"):
    """What `Auto` becomes when it is fitted to a click log."""

    def _stored(self) -> tuple[State, dict[str, Savable]]:
        description, arrays = super()._stored()
        return description | {"class": "_auto-clicks"}, arrays


AutoClicks.name = Auto.name


def _order_matters(found: dict[str, float]) -> bool:
    """Judge by the NDCG of each rule so far."""
    best = max(figure for name, figure in found.items() if name != "repeat")
    return found.get("transitions", 1) >= max(found["popular"], ORDER_SHARE * best)


def _evenly(owners: np.ndarray) -> np.ndarray:
    """Return the weights that give each member's relative scores the same say, and popularity a small one."""
    is_relative = np.arange(len(owners)) % FEATURES_OF_A_SIGNAL == 0
    signals = np.bincount(owners + 1)[owners + 1] / FEATURES_OF_A_SIGNAL
    return np.where(owners < 0, 0.1 * (np.arange(len(owners)) == (owners < 0).argmax()), is_relative / signals)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Keep a member's own progress out of this thread's messages."""
    thread = threading.get_ident()

    def is_shown(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO or record.thread != thread

    log.addFilter(is_shown)
    try:
        yield
    finally:
        log.removeFilter(is_shown)
