"""Which models `auto` tries on some rows, and with what options. Work is estimated from counts, never from a clock."""

from typing import NamedTuple

import numpy as np

from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.models.als import ALS
from mxcy.recommend.models.ease import EASE
from mxcy.recommend.models.graph_filter import GraphFilter
from mxcy.recommend.models.item_knn import ItemKNN
from mxcy.recommend.models.recommender import Recommender
from mxcy.recommend.models.repeat import Repeat
from mxcy.recommend.models.sasrec import REPEATS, SASRec
from mxcy.recommend.models.transitions import Transitions
from mxcy.recommend.models.two_tower import TwoTower
from mxcy.recommend.training.search import Setting

# At the effort 2, a member gets about this much. Each step of effort is a factor of `EFFORT_STEP`.
EFFORT_STEP = 4
GRAPH_PAIRS, NEIGHBOUR_PRODUCTS, FACTOR_PRODUCTS = 2e6, 2e10, 8e8
TRANSITION_ROWS, ATTENTION_ROWS, TOWER_ROWS, INVERTED_ITEMS = 5e6, 12e6, 3e7, 6000


class Member(NamedTuple):
    """A kind of model with its options. It is `deferred` until the cheap ones have shown that order matters."""

    kind: type[Recommender]
    options: Setting
    deferred: bool = False


def members_for(feedback: Feedback, effort: int, has_features: bool) -> list[Member]:
    """Return the members that suit some rows, the cheapest first."""
    work, positives = float(EFFORT_STEP) ** (effort - 2), feedback.positives
    pairs, rows, shortest = positives.nnz, len(feedback), min(feedback.shape)
    # After a random split, the rows to predict lie anywhere in a history.
    is_ordered = feedback.times is not None and feedback.split_by not in ("random", "user")
    members = [Member(Repeat, {"memory": 0.33})] if feedback.repeats > REPEATS else []
    if is_ordered and rows <= TRANSITION_ROWS * work:
        members.append(Member(Transitions, {"decay": 0.7, "backward": 0.3, "damping": 0.1}))
    if np.square(np.diff(positives.indptr), dtype=float).sum() <= NEIGHBOUR_PRODUCTS * work:
        members.append(Member(ItemKNN, {"weighting": "rp3beta", "neighbors": 250, "shrink": 0.0}))
    if pairs <= GRAPH_PAIRS * work:
        dim = int(np.clip(shortest // 8, 4, 448 if effort > 1 else 128))
        members.append(Member(GraphFilter, {"dim": dim, "low_pass": 0.3, "sharpening": 0.0}))
    inverted = int(INVERTED_ITEMS * work ** (1 / 3))
    # It is worth its cost where the items that it can take have most of the rows.
    if (
        np.sort(feedback.popularity)[-inverted:].sum() > 0.75 * feedback.popularity.sum()
        and pairs <= 10 * GRAPH_PAIRS * work
    ):
        members.append(Member(EASE, {"max_items": inverted, "neighbors": 300, "regularization": _ridge(feedback)}))
    dim = next((each for each in (256, 128, 64) if pairs * each <= FACTOR_PRODUCTS * work and 2 * each <= shortest), 32)
    members.append(Member(ALS, {"dim": dim}))
    if has_features and (epochs := int(min(10, TOWER_ROWS * work // pairs))) >= 2:
        members.append(Member(TwoTower, {"epochs": epochs}))
    # The rows of one moment, as in a basket, have no order to learn.
    if is_ordered and (epochs := int(min(20 * effort, ATTENTION_ROWS * work // rows))) >= 4:
        times = (
            feedback.timeline.times[feedback.timeline.recency > 0],
            feedback.timeline.times[1:][feedback.timeline.recency[:-1] > 0],
        )
        if len(times[0]) and (times[0] < times[1]).mean() > 0.5:
            members.append(Member(SASRec, {"epochs": epochs}, deferred=True))
    return members


def _ridge(feedback: Feedback) -> float:
    """It grows with the root of the count of a typical row's item, as the noise in the Gram matrix does."""
    counts = feedback.popularity.astype(np.float64)
    return float(f"{35 * np.sqrt(np.square(counts).sum() / counts.sum()):.2g}")
