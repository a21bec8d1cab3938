import copy

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from mxcy import recommend
from mxcy.recommend import InputError, Rules
from tests.serving.brute_force import CASES, all_scores, check
from tests.serving.shop import FEATURES, ITEMS, RECOMMENDERS, history_of, rows, trained, untrained

USERS = [3, 0, 17, 3, 39]


def check_users(model):
    scores = all_scores(model, USERS)
    for case, (rules, _) in CASES.items():
        for k in 9, 1000:
            many = list(model.recommend_many(USERS, k, **rules))
            assert [user for user, _ in many] == list(map(str, USERS))
            for user, own, (_, ranking) in zip(USERS, scores, many if k < ITEMS else many[:1]):
                check(ranking, own, history_of(user), case, k)
        check(model.recommend(17, 9, rules=Rules(**rules)), scores[2], history_of(17), case, 9)


def check_neighbours(model):
    cosines = cosine_similarity(model.item_embeddings([5]), model.item_embeddings())[0]
    scores = dict(zip(model.items.numbers.tolist(), cosines.tolist()))
    for case, (rules, _) in CASES.items():
        check(model.similar(5, 9, **rules), scores, [5], case, 9)
        check(dict(model.similar_many([8, 5], 9, **rules))["5"], scores, [5], case, 9)


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_a_user_gets_the_best_items_that_the_rules_allow(name):
    check_users(trained(name))


@pytest.mark.parametrize("name", [*RECOMMENDERS, "skipgram"])
def test_a_stranger_gets_the_best_items_that_the_rules_allow(name):
    model, history = trained(name), [5, 10, "new", 15, 10, 6]
    scores = {int(item): score for item, score in model.recommend_for(history, 1000, keep_seen=True)}
    for case, (rules, _) in CASES.items():
        check(model.recommend_for(history, 9, **rules), scores, history, case, 9)


@pytest.mark.parametrize("name", ["als", "mf", "two-tower", "skipgram"])
def test_neighbours_are_the_highest_cosines_that_the_rules_allow(name):
    check_neighbours(trained(name))


@pytest.mark.parametrize("name", sorted({*RECOMMENDERS} - {"popular", "als", "mf", "two-tower"}))
def test_the_neighbours_of_any_model_follow_the_rules(name):
    try:
        scores = {int(item): score for item, score in trained(name).similar(5, 1000, keep_seen=True)}
    except InputError as error:
        assert name in str(error)
        return
    for case, (rules, _) in CASES.items():
        check(trained(name).similar(5, 9, **rules), scores, [5], case, 9)


@pytest.mark.parametrize(("name", "bits"), [("als", 8), ("bpr", 4), ("mf", 8), ("two-tower", 8)])
def test_quantized_tables_are_ranked_in_tiles_to_the_same_rules(name, bits, monkeypatch):
    monkeypatch.setattr("mxcy.recommend.serving.scores.ITEMS_IN_A_TILE", 64)
    model = copy.copy(trained(name)).quantize(bits)
    check_users(model)
    check_neighbours(model)
    exact = dict(trained(name).recommend_for([5, 10, 15], 20))
    assert len(exact.keys() & dict(model.recommend_for([5, 10, 15], 20))) >= 14


def test_prepared_rules_combine_with_a_calls_own_and_follow_an_update():
    model, wanted = copy.copy(trained("als")), {"brand": iter(["b1"])}
    rules = Rules(where=wanted, cap={"tag": 5}, exclude=(item for item in [8]))
    wanted.clear()
    both = model.recommend(0, 50, rules=rules, items=range(60), cap={"tag": 2})
    assert both == model.recommend(0, 50, items=[1, 15, 22, 29, 36, 43, 50, 57], cap={"tag": 2})
    model.partial_fit(recommend.Interactions([1], ["fresh"]).with_features(items={"fresh": ["brand=b1"]}))
    found = dict(model.recommend(0, 50, rules=rules))
    assert "fresh" in found and "8" not in found and all(int(item) % 7 == 1 for item in found.keys() - {"fresh"})


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ({"where": {"colour": "red"}}, InputError, "column 'colour'"),
        ({"cap": {"colour": 1}}, InputError, "column 'colour'"),
        ({"cap": {"brand": -1}}, InputError, "whole number"),
        ({"cap": True}, InputError, "whole number"),
        ({"items": "12"}, TypeError, "list of ids"),
        ({"item": [1]}, TypeError, "no rule 'item'"),
        ({"rules": {"items": [1]}}, TypeError, "Rules"),
        ({"k": 0}, InputError, "at least 1"),
    ],
)
def test_a_wrong_rule_is_refused_before_the_first_result(rules, error, message):
    for call, asked in (trained("als").recommend, 0), (trained("als").recommend_many, [0]):
        with pytest.raises(error, match=message):
            call(asked, **rules)


def test_a_number_is_refused_where_only_its_decile_was_kept():
    features = recommend.read_features({"item": range(ITEMS), "year": range(1900, 1900 + ITEMS)})
    model = recommend.Popular().fit(rows().with_features(items=features))
    with pytest.raises(InputError, match="decile"):
        model.recommend(0, where={"year": 1995})
    assert len(model.recommend(0, 100, where={"year": "decile 1"}, keep_seen=True)) == ITEMS // 10


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_unknown_users_get_marked_popular_items_within_the_rules(name):
    model, rules = trained(name), {"where": {"brand": "b5"}}
    found = model.recommend_many([3, "nobody", "3", 999], 4, fallback=True, **rules)
    popular, own = model.recommend_popular(4, **rules), dict(model.recommend_many([3], 4, **rules))["3"]
    assert found.fallbacks.tolist() == [False, True, False, True]
    users, rankings = zip(*found)
    assert users == ("3", "nobody", "3", "999") and rankings[1] == rankings[3] == popular
    assert dict(rankings[0]) == pytest.approx(dict(own), abs=1e-5)
    assert len(popular) == 4 and all(int(item) % 7 == 5 for item, _ in popular)
    assert list(model.recommend_many([], fallback=True)) == list(model.recommend_many([])) == []


def test_the_fallback_counts_users():
    model = recommend.ALS(epochs=1, dim=2).fit(recommend.Interactions([1, 2, 3, 1, 1], list("bbbaa")))
    assert model.recommend_popular() == [("b", 3), ("a", 1)]


@pytest.mark.parametrize("name", ["als", "item-knn", "ease", "skipgram"])
def test_a_heavier_item_of_a_history_counts_for_more(name):
    model = trained(name)
    first, second = (dict(model.recommend_for([item], ITEMS, keep_seen=True)) for item in (5, 6))
    mixed = dict(model.recommend_for({5: 20, 6: 0.2, "new": 3}, ITEMS, keep_seen=True))
    likeness = np.corrcoef([[each[item] for item in mixed] for each in (mixed, first, second)])[0]
    assert likeness[1] > max(0.8, likeness[2])


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_explain_gives_what_the_score_loses_without_each_item(name):
    data = rows()
    firsts = np.unique(data.user_codes.astype(int) * ITEMS + data.item_codes, return_index=True)[1]
    kept = data[np.sort(firsts)]
    # Without ratings to weigh them by, a history is just its items.
    kept.ratings = np.full(len(kept), 4.0)
    model, history = untrained(name).fit(kept), list(dict.fromkeys(history_of(3)))
    item = model.recommend(3, 1)[0][0]

    def score(items):
        return model.recommend_for(items, items=[item], keep_seen=True)[0][1]

    losses = {str(each): score(history) - score([other for other in history if other != each]) for each in history}
    found = model.explain(3, item, 4)
    tolerance = 1e-4 * max(1, abs(score(history)))
    assert [gain for _, gain in found] == pytest.approx(sorted(losses.values())[:-5:-1], abs=tolerance)
    assert dict(found) == pytest.approx({each: losses[each] for each, _ in found}, abs=tolerance)
    model.partial_fit(recommend.Interactions(["one"], [5], [4], [1e7]))
    assert [each for each, _ in model.explain("one", 10)] == ["5"]


@pytest.mark.parametrize("name", RECOMMENDERS)
def test_items_are_added_from_features_or_refused_without_a_trace(name, tmp_path):
    model, before = copy.copy(trained(name)), trained(name).recommend(3)
    try:
        model.add_items({"twin": FEATURES[5], "other": ["brand=new"]})
    except InputError as error:
        assert name not in ("two-tower", "sasrec", "auto") and "new items" in str(error)
        assert model.recommend(3) == before and len(model.items) == ITEMS
    else:
        model.save(tmp_path)
        for each in model, recommend.load(tmp_path):
            assert dict(each.recommend(3, where={"brand": "new"})).keys() == {"other"}
            assert dict(each.recommend(3, exclude=["twin", "other"])).keys() == dict(before).keys()
    model.add_items({5: ["brand=renamed"]})
    assert dict(model.recommend(3, keep_seen=True, where={"brand": "renamed"})).keys() == {"5"}
    assert trained(name).recommend(3) == before
