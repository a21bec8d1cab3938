"""The models of order, of repeats and of the graph, against their formulas and on rules that they have to find."""

import numpy as np
import pytest
import scipy.sparse as sp

from mxcy import recommend
from mxcy.recommend import Interactions
from mxcy.recommend.data.timeline import Timeline
from mxcy.recommend.data.windows import training_windows
from tests.recommend.test_recommenders import kinds, tastes

ITEMS = 40


def walks(rng, count=300, length=6):
    """Each session counts upwards from a random item."""
    items = (rng.integers(ITEMS, size=(count, 1)) + np.arange(length)) % ITEMS
    return Interactions(np.repeat(np.arange(count), length), items.ravel(), times=np.arange(items.size))


def scores_of(model, user):
    ranking = dict(model.recommend(user, 10**6, keep_seen=True))
    return np.array([ranking[item] for item in model.items])


@pytest.mark.parametrize(
    "model",
    [
        recommend.Transitions(),
        recommend.SASRec(epochs=8, dim=16, batch_size=128, dropout=0.1, learning_rate=0.01),
        recommend.SASRec(epochs=8, dim=16, batch_size=16, dropout=0.1, negatives=16, length=3),
        recommend.Auto(effort=1),
    ],
    ids=["transitions", "sasrec", "sampled", "auto"],
)
def test_the_next_item_follows_from_the_order_of_a_history(model, rng):
    model.fit(walks(rng))
    assert [model.recommend_for(history, 1)[0][0] for history in ([3, 4, 5], [20, 21], [38, 39])] == ["6", "22", "0"]
    assert model.recommend_for([5, 30], 1)[0][0] == "31" and model.recommend_for([30, 5], 1)[0][0] == "6"


def test_sasrec_learns_that_items_come_again(rng):
    first, second = rng.integers(500, size=(2, 600, 1))
    items = np.hstack([first, second, first, second, first])
    rows = Interactions(np.repeat(np.arange(600), 5), items.ravel(), times=np.arange(items.size))
    model = recommend.SASRec(epochs=10, dim=16, batch_size=128, learning_rate=0.01, dropout=0.2).fit(rows)
    a, b = model.items[7], model.items[300]
    ranking = model.recommend_for([a, b, a], 10**6, keep_seen=True)
    assert ranking[0][0] == b and np.exp([score for _, score in ranking]).sum() == pytest.approx(1, abs=1e-3)


def test_sasrec_places_an_item_by_its_features(rng):
    features = {item: [f"number {item}"] for item in range(ITEMS)} | {"twin": ["number 6"]}
    model = recommend.SASRec(epochs=8, dim=16, batch_size=128, dropout=0.1, learning_rate=0.01)
    assert "twin" in dict(model.fit(walks(rng).with_features(items=features)).recommend_for([3, 4, 5], 3))


@pytest.mark.parametrize("longest", [1, 3, 50])
def test_an_epoch_has_each_step_of_each_history_once(rng, longest):
    users = np.sort(rng.integers(30, size=200) ** 2 // 30)
    timeline = Timeline.of(users, users, np.ones(200), np.empty(0), 40)
    batches = list(training_windows(timeline, longest, 16, rng))
    steps = np.concatenate([places[is_real] for places, is_real in batches])
    assert sorted(steps) == np.flatnonzero(users[:-1] == users[1:]).tolist()
    assert all(places.shape[1] <= longest and (users[places] == users[places[:, :1]]).all() for places, _ in batches)


def test_transitions_count_by_distance():
    rows = Interactions([1, 1, 1, 2, 2], list("abcac"), times=range(5))
    model = recommend.Transitions(decay=0.5, backward=0, damping=0).fit(rows)
    from_a, from_b = np.array([0, 1, 1.5]) / np.sqrt(2 + 5), np.array([0, 0, 1]) / np.sqrt(1 + 5)
    expected = dict(zip("abc", 0.5 * from_a + from_b))
    assert dict(model.recommend_for(["a", "b"], keep_seen=True)) == pytest.approx(expected)


def test_repeat_ranks_own_items_by_decayed_counts_and_then_popular_ones():
    rows = Interactions([1, 1, 1, 2, 2, 3], list("aabcdd"), times=[0, 10, 20, 0, 20, 5])
    # The histories of the rows span 20, 20, 20, 20, 20 and 0.
    ranking = recommend.Repeat(memory=0.6).fit(rows).recommend(1, keep_seen=True)
    assert ranking == [("b", 1), ("a", pytest.approx(0.25 + 0.5)), ("d", pytest.approx(-1 / 3)), ("c", -0.5)]


def test_popular_with_a_half_life():
    rows = Interactions([1, 2, 3, 4], list("aaab"), times=np.array([0, 0, 0, 4]) * 86400)
    assert recommend.Popular(half_life=2).fit(rows).recommend(4, keep_seen=True) == [("b", 1), ("a", 0.75)]


def test_graph_filter_follows_its_formula(rng):
    rows = recommend.read_interactions(sp.random_array((40, 30), density=0.3, random_state=rng))
    model = recommend.GraphFilter(dim=5, low_pass=0.3, sharpening=0.5).fit(rows)
    seen = (rows.to_matrix().toarray() > 0) * 1.0
    roots = np.sqrt(seen.sum(axis=0))
    graph = seen / np.sqrt(seen.sum(axis=1, keepdims=True)) / roots
    vectors, hop = np.linalg.svd(graph)[2][:5].T, graph.T @ graph
    blurred = seen[3] @ hop + 0.3 * (seen[3] / roots) @ vectors @ vectors.T * roots
    np.testing.assert_allclose(scores_of(model, rows.user_ids[3]), blurred - 0.5 * blurred @ hop, atol=1e-3)


def test_lightgcn_averages_its_hops_and_serves_strangers():
    model = recommend.LightGCN(epochs=4, dim=8).fit(rows := tastes())
    seen = rows.to_matrix().toarray() > 0
    graph = seen / np.sqrt(seen.sum(axis=1, keepdims=True)) / np.sqrt(seen.sum(axis=0))
    users, items = (each.data().asnumpy() for each in (model.network.users, model.network.items))
    expected = items + graph.T @ users + graph.T @ graph @ items
    np.testing.assert_allclose(model.item_embeddings(), expected / np.linalg.norm(expected, axis=1)[:, None], atol=1e-5)
    assert kinds(model.recommend(5, 3)) == {1} and kinds(model.recommend_for([3, 7, 11], 5)) == {3}
