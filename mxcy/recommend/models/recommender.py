"""The base of the models that rank items for users."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self, Unpack

import numpy as np

from mxcy.recommend.data.features import Features
from mxcy.recommend.data.feedback import Feedback, without_zeros
from mxcy.recommend.data.histories import Histories, Past
from mxcy.recommend.data.ids import Id, Ids, encode, several
from mxcy.recommend.data.interactions import Interactions
from mxcy.recommend.data.matrices import matrix_of, merged, with_values
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.messages import InputError, counted, log
from mxcy.recommend.metrics import Metrics
from mxcy.recommend.models.base import on_snapshot
from mxcy.recommend.models.item_model import History
from mxcy.recommend.models.user_model import UserModel
from mxcy.recommend.serving.evaluation import Truth, by_counts, by_own_counts
from mxcy.recommend.serving.rankings import Ranking, Rankings
from mxcy.recommend.serving.rules import ANY, UNSEEN, RuleOptions, checked_k, filter_of
from mxcy.recommend.training import validation
from mxcy.recommend.training.run import Run

VALIDATION_K, VALIDATION_SHARE = 20, 0.15
# Validation ranks all items for as many users as make this many scores, within these limits.
VALIDATION_SCORES, VALIDATION_USERS = 1 << 26, (2048, 8192)
MOST_EXPLAINED = 200


class Recommender(UserModel):
    """Ranks items for the users that training saw, and for strangers by their histories.

    A model without a network defines `scores`. A network that is a `Factorization` ranks by products of vectors and
    has embeddings, and any other is called on every pair of a user's and an item's code.
    """

    metric = f"ndcg@{VALIDATION_K}"
    higher_is_better = True
    # Whether it is validated on items that come again too.
    ranks_repeats = False

    @on_snapshot
    def recommend(self, user: Id, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the user's best `k` items with their scores, by default without those that the user has seen."""
        return self._ranking(
            self.scores, Histories(self._past, np.array([self.users.index(user, "user")], np.int32)), k, rules
        )

    @on_snapshot
    def recommend_many(
        self, users: Iterable[Id] | None = None, k: int = 10, *, fallback: bool = False, **rules: Unpack[RuleOptions]
    ) -> Rankings:
        """Return what `recommend` gives for each of some users, by default all.

        With `fallback`, a user that training never saw gets the popular items, and is marked in the result.
        """
        if users is None or not fallback:
            asked = self._past.everyone() if users is None else Histories(self._past, self.users.codes(users, "user"))
            batches, marks = self._batches(self.scores, asked, k, rules), np.zeros(len(asked.rows), bool)
            return Rankings(("user", "item"), self.users, asked.rows, self.items, batches, marks if fallback else None)
        ids, places = encode(several(users))
        ids = ids.as_integers() if self.users.numbers is not None else Ids(ids)
        codes = self.users.find(ids)[places]
        known = self._batches(self.scores, Histories(self._past, np.maximum(codes, 0)), k, rules)
        (popular,) = self._batches(by_counts(self._recent_counts), self._nobody, k, rules)()

        def filled() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            done = 0
            for best, scores in known():
                unknown, done = codes[done : done + len(best)] < 0, done + len(best)
                best[unknown], scores[unknown] = popular
                yield best, scores

        return Rankings(("user", "item"), ids, places, self.items, filled, codes < 0)

    @on_snapshot
    def recommend_for(self, history: History, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the best `k` items for a user that training never saw, such as a session.

        `history` has the user's items, oldest first, or a dict with the rating or the weight of each. Ids that training
        never saw are left out.
        """
        return self._ranking(self.scores, self._stranger(*self._history(history)), k, rules)

    @on_snapshot
    def recommend_popular(self, k: int = 10, **rules: Unpack[RuleOptions]) -> Ranking:
        """Return the `k` most popular items, of late if the rows had times: the fallback for an unknown user."""
        return self._ranking(by_counts(self._recent_counts), self._nobody, k, rules)

    @on_snapshot
    def explain(self, user: Id, item: Id, k: int = 5) -> Ranking:
        """Return the `k` items of the user's history that add most to the score of `item`, and what each adds.

        That is how far the score that `recommend_for` gives falls without the item. Of a long history, the latest or
        strongest 200 items are tried.
        """
        code, asked = self.items.index(item, "item"), Histories(self._past, np.array([self.users.index(user, "user")]))
        seen = asked.strengths()
        own = asked.timeline() if self.sequential else Timeline(seen.indptr, seen.indices, seen.data, np.empty(0))
        order = np.argsort(-own.weights, kind="stable") if not self.sequential else slice(None, None, -1)
        tried = np.array([-1, *dict.fromkeys(own.items[order].tolist())][: MOST_EXPLAINED + 1])
        copies = own._replace(times=np.empty(0)).take(np.zeros(len(tried), int))
        pasts = Past.of_strangers(copies.where(copies.items != tried[copies.users]), self.polarity, len(self.items))
        rows = np.arange(len(tried), dtype=np.int32)
        scores = self._scores_of(Histories(pasts, rows), np.full(len(tried), code))
        gains = scores[0] - scores[1:]
        best = np.argsort(-gains, kind="stable")[: checked_k(k)]
        return list(zip(self.items.texts(tried[1:][best]), gains[best].tolist()))

    @on_snapshot
    def user_embeddings(self, users: Iterable[Id] | None = None) -> np.ndarray:
        """Return a copy of the vectors of some users, or of all `users` in their order."""
        codes = np.arange(len(self.users), dtype=np.int32) if users is None else self.users.codes(users, "user")
        return self.user_vectors(codes).asnumpy()

    @on_snapshot
    def predict(self, data: object) -> np.ndarray:
        """Return the score of each row's user and item, or NaN if training never saw one of them."""
        return self._pair_scores(*self._known(data, "Their score is NaN."))

    @on_snapshot
    def evaluate(self, data: object, k: int | Sequence[int] = 10, **rules: Unpack[RuleOptions]) -> Metrics:
        """Return NDCG, recall, precision, MAP, hit rate, MRR, novelty and coverage at each `k`, beside the baselines'.

        Each is the mean over the users that training saw too. The items of a user's positive rows are relevant.
        """
        ks = [checked_k(each) for each in (k if isinstance(k, Iterable) else [k])] or [checked_k(0)]
        truth, counts = self._truth(data if isinstance(data, Interactions) else self.read(data), rules), self._counts
        simple = {"popularity": by_counts(counts)}
        if self.trend:
            simple["recent popularity"] = by_counts(self.trend.counts)
        if truth.filter.keep_seen or truth.filter.only_seen:
            simple["each user's most frequent items"] = by_own_counts(self._ties)
        baselines = {name: truth.figures(rule, ks, counts)[0] for name, rule in simple.items()}
        strongest = max(baselines, key=lambda name: baselines[name][f"ndcg@{ks[0]}"])
        figures, errors = truth.figures(self.scores, ks, counts)
        return Metrics(figures, baselines[strongest], strongest, errors, baselines)

    def add_items(self, features: Features) -> Self:
        """Add items that have features and no rows yet, or give known items new features, and return the model."""
        self.require_fitted()
        draft = self._draft()
        draft._describe("item", Ids(), features)
        if unknown := len(features) - int((draft.items.find(list(features)) >= 0).sum()):
            raise InputError(
                f"{self.name} cannot place {counted(unknown, 'new item')} by features. two-tower, sasrec and auto can."
            )
        if len(draft.items) > len(self.items) or "item" in self.feature_sides:
            draft._widen()
        return self._publish(draft)

    # Rows

    def _known(self, data: object, outcome: str) -> tuple[np.ndarray, np.ndarray]:
        users, items = self._encoded(data if isinstance(data, Interactions) else self.read(data, labelled=False))
        if (users < 0).any() or (items < 0).any():
            counts = f"{(users < 0).sum():,} have a user and {(items < 0).sum():,} an item"
            log.warning(f"Of {counted(len(users), 'row')}, {counts} that training never saw. {outcome}")
        return users, items

    def _truth(self, rows: Interactions, rules: RuleOptions) -> Truth:
        if not (positive := self._strengths(rows) > 0).any():
            raise InputError("None of these rows is a positive, so there is nothing to test.")
        rows, chosen = rows if positive.all() else rows[positive], filter_of(rules, self.items, self.item_features)
        (users, items), codes = self._encoded(rows), self.users.find(rows.user_ids)
        counts = np.zeros(len(self.users), np.int64)
        counts[codes[codes >= 0]] = np.diff(rows.to_matrix().indptr)[codes >= 0]
        if not counts.any():
            raise InputError("Training saw none of the users in these rows.")
        if (codes < 0).any():
            log.info(f"Training never saw {(codes < 0).sum():,} of {counted(len(codes), 'user')}. They are left out.")
        known = (users >= 0) & (items >= 0)
        relevant = matrix_of(users[known], items[known], np.ones(known.sum()), self.seen.shape)
        if not (chosen.keep_seen or chosen.only_seen) and (repeated := relevant.multiply(self.seen).nnz):
            advice = "They count as missed, unless seen items are ranked too: keep_seen=True or --keep-seen"
            log.warning(f"Training saw {counted(repeated, 'pair')} of these rows. {advice}.")
        return Truth(Histories(self._past, np.flatnonzero(counts).astype(np.int32)), relevant, counts, chosen)

    # Training

    def hold_out(self, examples: Feedback, rng: np.random.Generator) -> tuple[Feedback, Truth] | None:
        """Hold out rows in the way that the user split them, or else the latest, or else random pairs."""
        if len(examples) < validation.FEWEST_ROWS:
            return None
        most = int(np.clip(VALIDATION_SCORES // len(self.items), *VALIDATION_USERS))
        held = validation.held_rows(examples, VALIDATION_SHARE, rng, most)
        truth = self._validation_truth(kept := examples.only(~held), examples.only(held), self.ranks_repeats)
        users = np.sort(rng.permutation(truth.histories.rows)[:most])
        return (kept, truth._replace(histories=Histories(truth.histories.past, users))) if len(users) else None

    def validate(self, held_out: Truth) -> float:
        """Return the NDCG on the rows that are held out."""
        return held_out.figures(self.scores, [VALIDATION_K])[0][self.metric]

    def join(self, rows: Feedback, truth: Truth | None) -> None:
        """Train as a member of a blend, which has given it the ids. `truth` is there to choose a setting by."""
        Run(self, rows).finish(self._completed({}), self.epochs or self.epochs_without_search)

    def rejoin(self, rows: Feedback) -> None:
        """Train as a member of a blend with the same setting, on more rows or on others."""
        setting, self.history = dict(self.setting), []
        epochs = setting.pop("epochs", None)
        Run(self, rows).finish(setting, epochs)

    def _validation_truth(self, kept: Feedback, held: Feedback, repeats: bool) -> Truth:
        relevant = held.positives
        if not repeats:
            relevant = without_zeros(relevant - relevant.multiply(with_values(kept.seen, np.ones(kept.seen.nnz))))
        counts = np.diff(relevant.indptr)
        users = np.flatnonzero(np.minimum(counts, np.diff(kept.positives.indptr))).astype(np.int32)
        return Truth(Histories(Past.of(kept, self.sequential), users), relevant, counts, ANY if repeats else UNSEEN)

    def _widen(self) -> None:
        """Make room for items and features that have no rows. Their weights are 0, since nothing has trained them."""
        if self._bits:
            raise InputError("A quantized model cannot take items. Add them to the model that it was made from.")
        self.seen = merged(self.seen, type(self.seen)((len(self.users), len(self.items)), dtype=np.float32))
        if self.trend:
            self.trend = self.trend._replace(
                counts=np.pad(self.trend.counts, (0, len(self.items) - len(self.trend.counts)))
            )
        self._pad()
