"""Splits, validation, `evaluate` and `compare`."""

import numpy as np
import pytest
from scipy.stats import sem
from sklearn.metrics import label_ranking_average_precision_score, top_k_accuracy_score

from mxcy import recommend
from mxcy.recommend import InputError, Interactions, metrics
from tests.recommend.every_model import columns, rows_for, small


def pairs_of(rows):
    return list(zip(np.array(rows.user_ids)[rows.user_codes], np.array(rows.item_ids)[rows.item_codes]))


@pytest.fixture
def rows(rng):
    """Distinct pairs, in no order of time."""
    users, items = np.divmod(rng.choice(60 * 40, 900, replace=False), 40)
    return Interactions(users, items, rng.integers(1, 6, 900), rng.permutation(900))


@pytest.mark.parametrize("by", ["random", "user", "time", "last"])
def test_copies_of_a_row_stay_on_one_side(rows, by):
    train, test = rows[np.tile(np.arange(len(rows)), 3)].split(by=by)
    assert len(test) and set(pairs_of(train)).isdisjoint(pairs_of(test))


@pytest.mark.parametrize("name", ["item-knn", "mf"])
@pytest.mark.parametrize(
    ("by", "expected"), [(None, "latest"), ("time", "latest"), ("last", "last of each"), ("random", "any")]
)
def test_the_search_validates_as_the_user_split_or_else_on_the_latest(rows, name, by, expected):
    model, rows = small(name), rows.split(by=by)[0] if by else rows
    kept, _ = model.hold_out(examples := model.prepare(rows), np.random.default_rng(0))
    held = ~np.isin(examples.times, kept.times)
    lasts = {examples.times[examples.users == user].max() for user in examples.users}
    found = "last of each" if set(examples.times[held]) == lasts else "any"
    assert ("latest" if examples.times[held].min() > kept.times.max() else found) == expected


def test_hit_rate_and_mrr_agree_with_scikit_learn(rng):
    scores, wanted = rng.random((40, 12)), rng.integers(12, size=40)
    hits, ones = np.argsort(-scores) == wanted[:, None], np.ones(40)
    assert metrics.hit_rate(hits[:, :3], ones) == top_k_accuracy_score(wanted, scores, k=3, labels=range(12))
    expected = label_ranking_average_precision_score(np.eye(12)[wanted], scores)
    assert metrics.mean_reciprocal_rank(hits, ones) == pytest.approx(expected)


@pytest.mark.parametrize("keep_seen", [False, True])
def test_evaluate_gives_at_each_k_what_the_rankings_do(rows, keep_seen):
    train, test = rows.split()
    model, relevant = small("als").fit(train), {}
    for user, item in pairs_of(test):
        relevant.setdefault(user, set()).add(item)
    audiences = dict(zip(train.item_ids, np.bincount(train.item_codes) / len(train.user_ids)))
    found = model.evaluate(test, k=[3, 8], keep_seen=keep_seen)
    for k in 3, 8:
        lists = {user: list(dict(model.recommend(user, k, keep_seen=keep_seen))) for user in relevant}
        ranks = [[at for at, item in enumerate(lists[user], 1) if item in relevant[user]] for user in lists]
        expected = {
            "hit": [bool(each) for each in ranks],
            "mrr": [1 / min(each, default=np.inf) for each in ranks],
            "recall": [len(each) / len(items) for each, items in zip(ranks, relevant.values())],
            "novelty": [np.mean([-np.log2(audiences[item]) for item in each]) for each in lists.values()],
        }
        for name, values in expected.items():
            assert (found[f"{name}@{k}"], found.errors[f"{name}@{k}"]) == pytest.approx((np.mean(values), sem(values)))
        assert found[f"coverage@{k}"] == len({item for each in lists.values() for item in each}) / 40


def test_popularity_and_novelty_count_users_whatever_their_weights():
    train, test = Interactions([1, 2, 3, 4], list("abbc"), weights=[900, 1, 1, 1]), Interactions([4], ["b"])
    baseline = recommend.ItemKNN(epochs=1).fit(train).evaluate(test, k=1).baseline
    assert (baseline["hit@1"], baseline["novelty@1"]) == (1, 1)


def test_the_baseline_is_the_strongest_simple_rule():
    # "old" has the most users, "new" the latest, and each user keeps coming back to an item of their own.
    early = [(user, "old", 0) for user in range(20)] + [(user, f"own {user}", 1) for user in range(30)] * 3
    users, items, times = zip(*early, *((user, "new", 100) for user in range(10)))
    model = recommend.Popular().fit(Interactions(users, items, times=times))
    trend = model.evaluate(Interactions(range(20, 30), ["new"] * 10), k=1)
    assert (trend.baseline_name, trend.baseline["hit@1"], trend["hit@1"]) == ("recent popularity", 1, 0)
    habit = model.evaluate(Interactions(range(30), [f"own {user}" for user in range(30)]), k=1, keep_seen=True)
    assert (habit.baseline_name, habit.baseline["hit@1"]) == ("each user's most frequent items", 1)


@pytest.fixture
def folds(monkeypatch):
    """The training rows and the test rows of each call of `evaluate`."""
    found = []

    def fit(model, rows, original=recommend.Recommender.fit):
        found.append([rows])
        return original(model, rows)

    def evaluate(model, rows, k=10, original=recommend.Recommender.evaluate):
        found[-1].append(rows)
        return original(model, rows, k)

    monkeypatch.setattr(recommend.Recommender, "fit", fit)
    monkeypatch.setattr(recommend.Recommender, "evaluate", evaluate)
    return found


@pytest.mark.parametrize("by", [None, "random"])
def test_compare_gives_all_models_the_same_folds_and_reports_their_means(rows, folds, by):
    result = recommend.compare(rows, ["popular", recommend.EASE(regularization=5)], by=by, k=5)
    assert folds[::2] == folds[1::2] and len(folds) == 6
    folds = folds[::2]
    tested = [pair for _, test in folds for pair in pairs_of(test)]
    assert len(set(tested)) == len(tested) == (900 if by else 270)
    for train, test in folds:
        assert set(pairs_of(train)).isdisjoint(pairs_of(test)) and (by or train.times.max() < test.times.min())
    alone = [recommend.EASE(regularization=5).fit(train).evaluate(test, 5) for train, test in folds]
    expected, row = [each["ndcg@5"] for each in alone], result.rows()[1]
    error = max(sem(expected), np.sqrt(sum(each.errors["ndcg@5"] ** 2 for each in alone)) / 3)
    assert (row["model"], row["ndcg@5"], row["error"]) == pytest.approx(("ease", np.mean(expected), error))
    header, _, line, *baselines = str(result).splitlines()
    assert header.split()[:3] == ["model", "NDCG@5", "±"] and line.split()[:2] == ["ease", f"{row['ndcg@5']:.4f}"]
    assert row["seconds"] > 0 and [each.split(")")[0] for each in baselines] == ["(popularity", "(recent popularity"]


def test_a_model_of_ratings_is_compared_with_others_by_its_rankings(tmp_path):
    result = recommend.compare(columns(), [small("mf"), small("als")], folds=1)
    mf, als, *_ = result.rows()
    assert list(mf)[1] == list(als)[1] == "ndcg@10" and "rmse" in mf
    assert mf["error"] == result.metrics["mf"][0].errors["ndcg@10"]
    result.plot(tmp_path / "plot.svg")
    assert all(words in (tmp_path / "plot.svg").read_text() for words in ("NDCG@10", "seconds to fit", "als"))


def test_click_models_are_compared_beside_the_mean_label():
    rows = recommend.compare(rows_for("fm"), [small("linear"), small("auto")], folds=1).rows()
    assert [row["model"] for row in rows] == ["linear", "auto", "(the mean label)"] and rows[-1]["auc"] == 0.5


@pytest.mark.parametrize(
    ("models", "message"),
    [(["als", "fm"], "which fm does not"), (["popular", "skipgram"], "no metric in common"), (["x"], "no model 'x'")],
)
def test_models_that_cannot_be_compared_are_refused(models, message):
    with pytest.raises(InputError, match=message):
        recommend.compare(columns(count=60), models)
