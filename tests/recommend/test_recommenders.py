import functools

import numpy as np
import pytest
from sklearn.metrics import ndcg_score
from sklearn.metrics.pairwise import cosine_similarity

import mxcy as mx
from mxcy import gluon, recommend
from mxcy.recommend import Interactions
from tests.recommend.toy import weights_of

KINDS = 4
PERSONAL = ["mf", "bpr", "als", "two-tower"]


def tastes(users=range(80), items=range(60), rated=False, seed=0):
    """Each user likes the items that have the same remainder."""
    users, items = (each.ravel() for each in np.meshgrid(users, items))
    liked = users % KINDS == items % KINDS
    kept = np.random.default_rng(seed).random(len(users)) < (0.6 if rated else 0.6 * liked)
    return Interactions(users[kept], items[kept], 1 + 4 * liked[kept])


def make(name, **options):
    if name not in ("als", "popular"):
        options = {"learning_rate": 0.3 if name == "mf" else 0.15, "batch_size": 256 if name == "mf" else 96, **options}
    return recommend.models()[name](**{} if name == "popular" else {"dim": 8, "epochs": 6, **options})


@functools.cache
def trained(name):
    train, test = tastes(rated=name == "mf").split()
    return make(name).fit(train), train, test


def kinds(ranking):
    return {int(item) % KINDS for item, _ in ranking}


def all_scores(model):
    users, items = np.repeat(model.users, len(model.items)), np.tile(model.items, len(model.users))
    return model.predict(Interactions(users, items)).reshape(len(model.users), -1)


@pytest.mark.parametrize("name", PERSONAL)
def test_tastes_are_learnt(name):
    model, _, test = trained(name)
    figures = model.evaluate(test)
    if name == "mf":
        assert figures["rmse"] < 0.4 * figures.baseline["rmse"]
    else:
        assert figures["ndcg@10"] > max(0.4, 3 * figures.baseline["ndcg@10"])
    assert model.recommend(5, 3) == model.recommend("5", 3) and kinds(model.recommend(5, 3)) == {1}
    assert kinds(model.similar(2, 5)) == {2}
    ranking = model.recommend_for([3, "7", 11, 15], 5)
    assert kinds(ranking) == {3} and not {"3", "7", "11", "15"} & dict(ranking).keys()


@pytest.mark.parametrize("name", ["als", "bpr"])
def test_without_epochs_a_model_is_chosen_by_validation(name, monkeypatch):
    monkeypatch.setattr(recommend.models()[name], "most_epochs", 3)
    train, test = tastes().split()
    model = make(name, epochs=None).fit(train)
    *trials, final = model.history
    best = max(trials, key=lambda curve: max(curve.validation))
    assert len(trials) > 2 and final.setting == {**best.setting, "epochs": len(final.loss)}
    assert model.evaluate(test)["ndcg@10"] > 0.4


@pytest.mark.parametrize("name", ["bpr", "als", "two-tower", "popular"])
@pytest.mark.parametrize("k", [7, 1000])
def test_rankings_are_the_best_unseen_scores_whatever_the_tiles(name, k, monkeypatch):
    monkeypatch.setattr("mxcy.recommend.serving.scores.ITEMS_IN_A_TILE", 25)
    monkeypatch.setattr("mxcy.recommend.serving.scores.SCORES_IN_A_BATCH", 1000)
    model, train, _ = trained(name)
    scores, seen = all_scores(model), train.to_matrix().toarray() > 0
    rankings = list(model.recommend_many(k=k))
    assert [user for user, _ in rankings] == list(train.user_ids)
    for (_, ranking), row, hidden in zip(rankings, scores, seen):
        codes = model.items.codes(dict(ranking))
        assert not hidden[codes].any()
        np.testing.assert_allclose([score for _, score in ranking], -np.sort(-row[~hidden])[:k], atol=1e-5)
        np.testing.assert_allclose([score for _, score in ranking], row[codes], atol=1e-5)
    assert len(model.recommend(0, 1000, keep_seen=True)) == 60


def test_evaluation_agrees_with_scikit_learn():
    model, train, test = trained("bpr")
    scores = np.where(train.to_matrix().toarray() > 0, -1e9, all_scores(model))
    # An unknown user is left out, and an unknown item is relevant but never recommended.
    users, items = np.array(test.user_ids)[test.user_codes], np.array(test.item_ids)[test.item_codes]
    relevant = np.zeros((len(scores), 61))
    relevant[model.users.codes(users), model.items.codes(items)] = relevant[model.users.index(0), 60] = 1
    tested = relevant.any(axis=1)
    expected = ndcg_score(relevant[tested], np.c_[scores, np.full(len(scores), -1e9)][tested], k=5)
    test = Interactions([*users, users[0], "stranger", 0], [*items, items[0], 1, "new"])
    assert model.evaluate(test, k=5)["ndcg@5"] == pytest.approx(expected)
    popular = trained("popular")[0].evaluate(test, k=5)
    assert model.evaluate(test, k=5).baseline == popular == popular.baseline
    few, many = (model.evaluate(test, k=k) for k in (100, 10**9))
    assert few["ndcg@100"] == many["ndcg@1000000000"]
    assert few["precision@100"] == pytest.approx(many["precision@1000000000"] * 1e7)


def test_embeddings_give_the_scores_and_the_similar_items():
    model = trained("als")[0]
    users, items = model.user_embeddings(), model.item_embeddings()
    np.testing.assert_allclose(users @ items.T, all_scores(model), atol=1e-5)
    np.testing.assert_array_equal(model.item_embeddings([7, "3"]), items[model.items.codes(["7", "3"])])
    cosines = np.sort(cosine_similarity(items)[model.items.index(7)])[::-1]
    np.testing.assert_allclose([score for _, score in model.similar(7, 20)], cosines[1:21], atol=1e-5)


def test_popular_counts_users():
    model = recommend.Popular().fit(Interactions([1, 1, 1, 2, 3, 4], ["a", "a", "a", "b", "b", "c"]))
    assert model.recommend(4) == [("b", 2), ("a", 1)]
    assert model.partial_fit(Interactions([5, 6], ["a", "a"])).recommend_for(["c"]) == [("a", 3), ("b", 2)]


@pytest.mark.parametrize("name", PERSONAL)
def test_an_unknown_id_gets_nobody_elses_result(name, caplog):
    model = trained(name)[0]
    for call in (model.recommend, model.similar, lambda id: model.recommend_many([1, id])):
        with pytest.raises(recommend.UnknownIdError, match=r"never saw the (user|item) '05'"):
            call("05")
    with pytest.raises(TypeError, match="list of ids"):
        model.recommend_for("12")
    with pytest.raises(recommend.InputError, match="no item that training saw"):
        model.recommend_for(["x"])
    assert model.recommend_for([1, "x"]) == model.recommend_for([1]) and "1 of the history's 2 items" in caplog.text
    np.testing.assert_equal(model.predict(Interactions(["x"], ["y"])), model.mean if name == "mf" else np.nan)
    assert "1 have a user and 1 an item that training never saw" in caplog.text


@pytest.mark.parametrize("name", PERSONAL)
def test_partial_fit_takes_new_users_and_items_after_loading(name, tmp_path):
    rated = name == "mf"
    model = make(name).fit(tastes(rated=rated), checkpoint=tmp_path)
    loaded, before = recommend.load(tmp_path, mmap=True), model.user_embeddings([5])
    assert loaded.recommend(5) == model.recommend(5)
    more = tastes(range(60, 120), range(40, 80), rated, seed=1)
    assert weights_of(loaded.partial_fit(more)) == weights_of(model.partial_fit(more))
    assert kinds(model.recommend(117, 3)) == {1} and kinds(model.similar(78, 3)) == {2}
    # Models that sample negatives replay some earlier pairs. The others leave a user without new rows alone.
    assert kinds(model.recommend(5, 3)) == {1}
    assert np.array_equal(model.user_embeddings([5]), before) == (name in ("mf", "als"))
    met = {more.item_ids[code] for code in more.item_codes[more.user_codes == more.user_ids.index(61)]}
    assert met.isdisjoint(dict(model.recommend(61, 100)))


@pytest.mark.parametrize("name", [*PERSONAL, "popular"])
def test_the_smallest_data_trains(name):
    model = recommend.models()[name]().fit(Interactions(["u"], ["i"], [3]))
    assert model.recommend("u") == [] and [item for item, _ in model.recommend("u", keep_seen=True)] == ["i"]
    with pytest.raises(recommend.InputError, match="no rows"):
        model.fit(Interactions([], [], []))
    assert list(model.users) == ["u"]


@pytest.mark.parametrize("name", PERSONAL)
def test_the_network_exports(name, tmp_path):
    model, _, test = trained(name)
    codes = model.users.codes(test.user_ids)[test.user_codes], model.items.codes(test.item_ids)[test.item_codes]
    expected = model.network(*model.inputs(*codes)).asnumpy()
    model.network.export(tmp_path / "net")
    names = [f"data{at}" for at in range(len(model.inputs(*codes)))]
    block = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", names, tmp_path / "net-0000.params")
    np.testing.assert_allclose(block(*model.inputs(*codes)).asnumpy(), expected, atol=1e-6)


def test_mf_recommends_by_rating_and_heeds_a_low_one():
    model = trained("mf")[0]
    item, score = model.recommend(5, 1000)[-1]
    assert model.predict(Interactions([5], [item]))[0] == pytest.approx(max(score, 1), abs=1e-5)
    assert kinds(model.recommend_for({0: 1, 4: 1, 1: 1, 5: 1, 2: 1, 6: 1}, 5)) == {3}
    with pytest.raises(recommend.InputError, match="needs ratings"):
        recommend.MF().fit(Interactions([1], [1]))


def test_als_weighs_by_ratings_when_told_to():
    rows = Interactions([1, 1, 2, 3], ["a", "b", "a", "b"], [100, 0.1, 1, 1])
    plain, weighted = (
        recommend.ALS(dim=2, regularization=1, use_ratings=use).fit(rows).predict(rows) for use in (False, True)
    )
    assert plain[0] == pytest.approx(plain[1], abs=0.02) and weighted[0] > weighted[1] + 0.1


def test_features_place_ids_that_have_no_interactions(tmp_path):
    features = {id: [f"kind {id % KINDS}"] for id in range(84)}
    model = make("two-tower", hidden=8).fit(tastes().with_features(features, features), checkpoint=tmp_path)
    assert kinds(model.recommend(82, 5)) == {2} and kinds(model.similar(81, 5)) == {1}
    assert np.argmax(model.predict(Interactions([3] * 4, range(80, 84)))) == 3
    more = tastes(range(8)).with_features(items={"novel": {"kind 2": 1.0, "fresh": 0.1}})
    assert kinds(recommend.load(tmp_path).partial_fit(more, 1).similar("novel", 3)) == {2}
    with pytest.raises(recommend.InputError, match="without item features"):
        trained("two-tower")[0].partial_fit(more)


class Pairs(gluon.HybridBlock):
    def __init__(self, users, items):
        super().__init__()
        self.user, self.item = (gluon.nn.Embedding(rows, 8, sparse_grad=True) for rows in (users, items))
        self.out = gluon.nn.Dense(1, weight_initializer=mx.init.One())

    def hybrid_forward(self, F, users, items):
        return self.out(self.user(users) * self.item(items)).reshape((-1,))


class OwnBlock(recommend.MF):
    def build(self):
        return Pairs(len(self.users), len(self.items))

    def loss(self, F, users, items, ratings):
        return F.square(self.network(users, items) - ratings)


def test_any_block_that_scores_pairs_gets_the_whole_interface(tmp_path):
    OwnBlock(epochs=4, learning_rate=0.2, batch_size=256).fit(tastes(rated=True), checkpoint=tmp_path)
    model = recommend.load(tmp_path).partial_fit(tastes(range(80, 90), rated=True))
    assert type(model) is OwnBlock and kinds(model.recommend(5, 3)) == kinds(model.recommend(85, 3)) == {1}
    with pytest.raises(recommend.InputError, match="has no vectors"):
        model.similar(1)


def test_a_model_reads_files_as_it_read_the_training_file(tmp_path):
    (path := tmp_path / "plays.txt").write_text("what#who#n\nx#a#1\ny#a#5\ny#b#4\n")
    rows = recommend.read_interactions(path, user="who", item="what", rating="n", sep="#")
    make("mf").fit(rows).save(tmp_path / "model")
    model = recommend.load(tmp_path / "model")
    assert model.evaluate(path) == model.evaluate(rows) and (model.predict(path) == model.predict(rows)).all()


def test_an_item_that_has_only_features_reaches_the_lists_of_its_kind():
    features = {id: [f"kind {id % KINDS}"] for id in range(61)}
    model = make("two-tower").fit(tastes().with_features(items=features)).add_items({"late": ["kind 1"]})
    lists = {int(user): dict(ranking) for user, ranking in model.recommend_many()}
    for kind, item in enumerate(["60", "late"]):
        assert np.mean([item in ranking for user, ranking in lists.items() if user % KINDS == kind]) > 0.8
