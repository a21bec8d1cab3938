import numpy as np
import pytest
from sklearn import metrics as judge

from mxcy.recommend import metrics


def test_errors_agree_with_scikit_learn(rng):
    labels, logits = rng.integers(2, size=500), rng.normal(size=500).round(1)
    chances = 1 / (1 + np.exp(-logits))
    assert metrics.rmse(labels, logits) == pytest.approx(judge.root_mean_squared_error(labels, logits))
    assert metrics.auc(labels, logits) == pytest.approx(judge.roc_auc_score(labels, logits))
    assert metrics.log_loss(labels, logits, from_logits=True) == pytest.approx(judge.log_loss(labels, chances))
    chances[:20] = chances[:20].round()
    assert metrics.log_loss(labels, chances) == pytest.approx(judge.log_loss(labels, chances))


@pytest.mark.parametrize("k", [1, 4, 20])
def test_ranking_metrics_agree_with_scikit_learn(rng, k):
    relevant, scores = rng.random((30, 20)) < 0.3, rng.random((30, 20))
    relevant[:, 0] = True
    ranked, counts = np.take_along_axis(relevant, np.argsort(-scores), 1), relevant.sum(axis=1)
    hits, chosen = ranked[:, :k], scores >= np.sort(scores)[:, -k, None]
    assert metrics.ndcg(hits, counts) == pytest.approx(judge.ndcg_score(relevant, scores, k=k))
    assert metrics.recall(hits, counts) == pytest.approx(judge.recall_score(relevant, chosen, average="samples"))
    assert metrics.precision(hits, counts) == pytest.approx(judge.precision_score(relevant, chosen, average="samples"))
    # scikit-learn divides by the hits in the list that it is given, which are all relevant items only at k = 20.
    sums = [row.sum() and judge.average_precision_score(row, -np.arange(k)) * row.sum() for row in hits.astype(int)]
    assert metrics.mean_average_precision(hits, counts) == pytest.approx(np.mean(sums / np.minimum(counts, k)))


def test_auc_without_a_pair_or_with_a_missing_score_is_nan():
    assert np.isnan([metrics.auc([1, 1], [0.2, 0.4]), metrics.auc([0, 1], [0.2, np.nan])]).all()


@pytest.mark.parametrize(
    ("metric", "arguments"),
    [
        (metrics.rmse, ([1, 2], [[1], [2]])),
        (metrics.rmse, ([], [])),
        (metrics.auc, ([-1, 1], [0, 1])),
        (metrics.log_loss, ([0, 1], [-2, 2])),
        (metrics.ndcg, ([[1, 1]], [1])),
        (metrics.recall, ([[0, 0]], [0])),
    ],
)
def test_arguments_that_would_mislead_are_refused(metric, arguments):
    with pytest.raises(ValueError):
        metric(*arguments)
