import numpy as np
import pytest
from scipy.sparse import csr_array

from mxcy.recommend.data._products import SparseRows
from mxcy.recommend.serving import catalogue
from mxcy.recommend.serving._ranking import narrowed, select
from mxcy.recommend.serving.rules import Mask


def vectors_of(kind, rng, count, dim):
    vectors = rng.normal(size=(count, dim))
    if kind == "long tail":
        vectors *= rng.lognormal(0, 2, (count, 1))
    elif kind == "alike":
        # The differences are far below what a byte can tell, and the products of bytes are as large as they get.
        vectors = 1 + 1e-3 * vectors
    elif kind == "ties":
        vectors = np.rint(vectors / 2)
    elif kind == "one large value":
        vectors[:, 0] *= 1000
    return vectors.astype(np.float32)


@pytest.mark.parametrize("instructions", range(catalogue.INSTRUCTIONS + 1))
@pytest.mark.parametrize("kind", ["normal", "long tail", "alike", "ties", "one large value"])
def test_the_scan_gives_the_best_scores(kind, instructions, rng, monkeypatch):
    monkeypatch.setattr(catalogue, "INSTRUCTIONS", instructions)
    for count, dim, form in (1, 3, ""), (64, 1, "biases"), (1500, 7, "cosine"), (3000, 70, "biases"), (999, 32, ""):
        items, queries = vectors_of(kind, rng, count, dim), vectors_of(kind, rng, 11, dim)
        biases = rng.normal(size=count).astype(np.float32) if form == "biases" else None
        seen, allowed = rng.random((11, count)) < 0.1, rng.random(count) < 0.7
        mask = Mask(np.arange(11, dtype=np.int32), SparseRows(csr_array(seen)), allowed)
        own = catalogue.Catalogue(items, biases, form == "cosine")
        codes, scores = own.best(queries, 20, mask)

        every = own.scores_at(queries, *np.indices(seen.shape).reshape(2, -1)).reshape(seen.shape)
        lengths = np.maximum(np.linalg.norm(items, axis=1), 1e-30) if form == "cosine" else 1
        expected = queries.astype(float) @ items.T / lengths + (0 if biases is None else biases)
        np.testing.assert_allclose(every, expected, atol=1e-5 * np.abs(expected).max())
        every[seen | ~allowed] = -np.inf
        best = np.argsort(-every, kind="stable")[:, :20]
        np.testing.assert_array_equal(scores, np.take_along_axis(every, best, 1))
        np.testing.assert_array_equal(codes, np.where(scores > -np.inf, best, -1))


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("filled", [0, 0.01, 1])
def test_dense_scores_that_mostly_tie_are_selected_and_narrowed_like_a_sort(rng, filled, has_ties):
    values = (np.rint(3 * rng.normal(size=(5, 1000))) * (rng.random((5, 1000)) < filled)).astype(np.float32)
    ties, seen = rng.permutation(1000).astype(np.int32) if has_ties else None, rng.random(values.shape) < 0.2
    order = np.lexsort((np.broadcast_to(ties if has_ties else np.arange(1000), values.shape), -values))
    everything = Mask(np.arange(5, dtype=np.int32))
    unseen = everything._replace(seen=SparseRows(csr_array(seen)))
    longer = select(values, 90, everything, ties)
    np.testing.assert_array_equal(longer[0], order[:, :90])
    for codes, scores in select(values, 40, unseen, ties), narrowed(*longer, 40, unseen, 1000):
        np.testing.assert_array_equal(codes, [row[~own[row]][:40] for row, own in zip(order, seen)])
        np.testing.assert_array_equal(scores, np.take_along_axis(values, codes, 1))
    assert (narrowed(*longer, 90, unseen, 1000)[0][:, -1] == -1).all()
