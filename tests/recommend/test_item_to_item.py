"""item-knn and ease, against scikit-learn and NumPy on dense matrices."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

from mxcy import recommend
from mxcy.recommend import Interactions
from mxcy.recommend.models import ease

USERS, ITEMS = 50, 20


@pytest.fixture
def matrix(rng):
    matrix = rng.random((USERS, ITEMS)) < np.linspace(0.15, 0.6, ITEMS)
    matrix[:, -1] |= ~matrix.any(axis=1)
    return matrix.astype(float)


def scores_of(model, matrix, weights=None):
    model.fit(Interactions(*matrix.nonzero(), weights=weights))
    return model.predict(Interactions(*np.indices(matrix.shape).reshape(2, -1))).reshape(matrix.shape)


def strongest(weights, count):
    """Keep the entries of the largest magnitude in each row, off the diagonal."""
    weights = weights * (1 - np.eye(len(weights)))
    return np.where(np.abs(weights) >= np.sort(np.abs(weights))[:, -count, None], weights, 0)


def cosine(matrix, shrink):
    norms = np.linalg.norm(matrix, axis=0)
    return cosine_similarity(matrix.T) / (1 + shrink / np.outer(norms, norms))


def bm25(matrix, shrink):
    documents, lengths = np.count_nonzero(matrix, axis=1)[:, None], matrix.sum(axis=0)
    rarity = np.log(1 + (ITEMS - documents + 0.5) / (documents + 0.5))
    weights = rarity * matrix * 2.2 / (matrix + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
    return cosine(weights / weights[matrix > 0].mean(), shrink)


def rp3beta(matrix, shrink):
    counts = matrix.sum(axis=0)
    walks = (matrix / counts).T @ (matrix / matrix.sum(axis=1, keepdims=True)) / counts**0.3
    return walks / (1 + shrink / np.outer(counts, counts**0.3))


@pytest.mark.parametrize("similarity", [cosine, bm25, rp3beta])
@pytest.mark.parametrize(("neighbors", "shrink"), [(ITEMS, 0), (4, 7)])
def test_item_knn_sums_the_strongest_similarities(matrix, rng, similarity, neighbors, shrink):
    # Weights leave no ties at the cut.
    weights = rng.uniform(0.5, 3, np.count_nonzero(matrix))
    confidence = csr_array((np.log2(1 + weights), matrix.nonzero())).toarray()
    model = recommend.ItemKNN(weighting=similarity.__name__, neighbors=neighbors, shrink=shrink)
    expected = strongest(similarity(confidence, shrink), neighbors)
    np.testing.assert_allclose(scores_of(model, matrix, weights), confidence @ expected, rtol=1e-4, atol=1e-6)
    assert [int(item) for item, _ in model.similar(3, 3)] == np.argsort(-expected[3])[:3].tolist()


def regressions(matrix, penalty):
    weights = np.zeros((matrix.shape[1],) * 2)
    for item in range(len(weights)):
        others = np.arange(len(weights)) != item
        weights[others, item] = Ridge(penalty, fit_intercept=False).fit(matrix[:, others], matrix[:, item]).coef_
    return weights


@pytest.mark.parametrize("neighbors", [ITEMS, 5])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(matrix, neighbors, monkeypatch):
    monkeypatch.setattr(ease, "ROWS_AT_ONCE", 8)
    model, expected = (
        recommend.EASE(regularization=3, neighbors=neighbors),
        strongest(regressions(matrix, 3), neighbors),
    )
    np.testing.assert_allclose(scores_of(model, matrix), matrix @ expected, atol=1e-5)
    assert dict(model.recommend_for([2, 5], ITEMS))["7"] == pytest.approx(expected[[2, 5], 7].sum(), abs=1e-5)


def test_ease_solves_for_the_most_popular_items(matrix):
    counts = matrix.sum(axis=0)
    popular, expected = counts > np.median(counts), np.zeros_like(matrix)
    expected[:, popular] = matrix[:, popular] @ regressions(matrix[:, popular], 3)
    model = recommend.EASE(regularization=3, max_items=popular.sum())
    np.testing.assert_allclose(scores_of(model, matrix), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [recommend.ItemKNN, recommend.EASE])
def test_an_update_gives_the_model_of_all_rows(matrix, kind):
    rows = Interactions(*matrix.nonzero())
    updated, whole = kind(epochs=1).fit(rows[:150]).partial_fit(rows[150:]), kind(epochs=1).fit(rows)
    np.testing.assert_allclose(updated.predict(rows), whole.predict(rows), atol=1e-6)


def test_the_search_chooses_the_options_that_are_left_open(matrix):
    model = recommend.ItemKNN(shrink=1).fit(Interactions(*matrix.nonzero()))
    *trials, final = model.history
    assert len(trials) > 2 and {curve.setting["shrink"] for curve in trials} == {1}
    assert {curve.setting["weighting"] for curve in trials} == {"cosine", "bm25", "rp3beta"}
    assert max(curve.validation for curve in trials) == next(c for c in trials if c.setting == final.setting).validation
    assert recommend.ItemKNN(**model.setting).fit(Interactions(*matrix.nonzero())).recommend(0) == model.recommend(0)
