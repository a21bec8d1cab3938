import copy
import logging

import numpy as np
import pytest

from mxcy import recommend
from mxcy.cli import main
from mxcy.recommend import Interactions
from mxcy.recommend.models import auto
from tests.recommend.test_recommenders import KINDS, kinds, tastes


@pytest.fixture(scope="module")
def shop():
    train, test = recommend.datasets.shop_events().split(by="time")
    return recommend.Auto(effort=1).fit(train), train, test


def test_it_beats_the_baselines_and_knows_what_each_member_adds(shop):
    model, _, test = shop
    figures = model.evaluate(test, keep_seen=True)
    assert figures["ndcg@10"] > 1.05 * figures.baseline["ndcg@10"]
    assert list(model.gains) == [member.name for member in model.members] and len(model.members) > 1


def test_a_score_does_not_depend_on_the_request(shop):
    model = shop[0]
    best = model.recommend("c1", 20, keep_seen=True)
    items = [item for item, _ in best]
    assert dict(model.recommend("c1", 20, items=items[5:], keep_seen=True)) == pytest.approx(dict(best[5:]), abs=1e-4)
    np.testing.assert_allclose(model.predict(Interactions(["c1"] * 20, items)), [score for _, score in best], atol=1e-4)
    assert dict(dict(model.recommend_many(k=20, keep_seen=True))["c1"]) == pytest.approx(dict(best), abs=1e-4)
    assert len(model.recommend("c1", 1000, keep_seen=True)) == len(model.items)


def test_it_is_saved_and_updated(shop, tmp_path):
    model, _, test = shop
    model.save(tmp_path)
    loaded = recommend.load(tmp_path, mmap=True)
    assert (loaded.recommend("c1"), loaded.gains) == (model.recommend("c1"), model.gains)
    loaded.partial_fit(test).partial_fit(Interactions(["new"], ["p7"]))
    assert "p7" in dict(loaded.recommend("new", 20, keep_seen=True)) and "new" not in model.users


def test_it_holds_up_on_50_rows(caplog):
    caplog.set_level(logging.INFO, "mxcy")
    rows = tastes(range(16), range(20))[:50]
    model = recommend.Auto().fit(rows)
    assert kinds(model.recommend(rows.user_ids[0], 1)) == {int(rows.user_ids[0]) % 4} and "too few rows" in caplog.text


@pytest.mark.parametrize(
    ("text", "is_clicks"),
    [
        ("user,item,rating\n" + "".join(f"{n % 5},{n % 7},{1 + n % 5}\n" for n in range(30)), False),
        ("user,item,label\n" + "".join(f"{n % 5},{n % 7},{n % 2}\n" for n in range(30)), False),
        ("".join(f"{n // 20},{n % 7},{1 + n % 5}\n" for n in range(30)), False),
        ("user,item,hour,clicked\n" + "".join(f"{n % 5},{n % 7},{n % 3},{n % 2}\n" for n in range(30)), True),
        ("".join(f"{n % 2},a{n % 7},b{n % 5}\n" for n in range(30)), True),
        ("1 1:1\n0 2:1\n" * 9, True),
    ],
)
def test_the_command_takes_it_by_default_and_it_tells_clicks_from_interactions(tmp_path, text, is_clicks):
    (path := tmp_path / "rows").write_text(text)
    assert main(["train", str(path), "--out", str(tmp_path / "model")]) == 0
    model = recommend.load(tmp_path / "model")
    assert (model.name, isinstance(model, recommend.ClickModel)) == ("auto", is_clicks)
    np.testing.assert_allclose(recommend.Auto().fit(path).predict(path), model.predict(path))


def test_it_learns_repeats_from_rows_that_have_no_times(rng):
    favourites = rng.integers(200, size=(150, 2))
    users = np.repeat(np.arange(150), 10)
    model = recommend.Auto(effort=1).fit(Interactions(users, favourites[users, rng.integers(2, size=1500)]))
    assert all(int(ranking[0][0]) in favourites[int(user)] for user, ranking in model.recommend_many(keep_seen=True))


def test_an_item_that_has_only_features_is_placed_with_its_kind(tmp_path):
    features = {id: [f"kind {id % KINDS}"] for id in range(60)}
    model = recommend.Auto(effort=1).fit(tastes().with_features(items=features))
    model.add_items({f"late {kind}": [f"kind {kind}"] for kind in range(KINDS)}).save(tmp_path)
    late = [f"late {kind}" for kind in range(KINDS)]
    for each in model, recommend.load(tmp_path):
        assert {int(item) % KINDS for item, _ in each.similar("late 1", 5)} == {1}
        hits = [best == late[int(user) % KINDS] for user, [(best, _)] in each.recommend_many(k=1, items=late)]
        assert np.mean(hits) > 0.9
    model.partial_fit(Interactions([0, 3], ["late 0", "late 0"]))
    assert "late 0" in dict(model.recommend(0, keep_seen=True, only_seen=True, k=100))


def test_an_update_teaches_the_reranker_what_has_changed_and_earlier_rows_do_not():
    """Users go from items of their own kind to the popular ones."""
    rng, users = np.random.default_rng(0), np.arange(900)

    def rows(who, items, day):
        return recommend.read_interactions({"user": who, "item": items, "time": 86400 * (day + rng.random(len(who)))})

    def popular(who):
        return who, (200 * rng.random(len(who)) ** 4).astype(int)

    who = users.repeat(8)
    model = recommend.Auto(effort=1).fit(rows(who, who % 10 + 10 * (20 * rng.random(len(who)) ** 3).astype(int), 0))
    later, test = popular(users[:700].repeat(2)), rows(*popular(users[700:]), 3)
    taught, untaught = (copy.copy(model).partial_fit(rows(*later, day)) for day in (2, -2))
    assert all((untaught.weights[name] == values).all() for name, values in model.weights.items())
    assert taught.evaluate(test)["ndcg@10"] > 1.3 * untaught.evaluate(test)["ndcg@10"]


def test_it_learns_that_users_take_items_of_some_age(rng):
    """An item has a first row when it comes out, and most others 30 to 34 days later."""
    items = np.arange(100)
    days = np.r_[items, items.repeat(40) + rng.uniform(30, 34, 4000)]
    columns = {"user": rng.integers(800, size=4100), "item": np.r_[items, items.repeat(40)], "time": 86400 * days}
    rows = recommend.read_interactions(columns)[days < 100]
    train, test = rows.split(0.1, "time")
    assert recommend.Auto(effort=1).fit(train).evaluate(test, k=15)["recall@15"] > 0.8


@pytest.mark.parametrize("follows", [True, False])
def test_attention_is_tried_only_where_order_says_more_than_popularity(rng, caplog, monkeypatch, follows):
    monkeypatch.setattr(auto, "FEWEST_FOR_DEFERRED", 100)
    caplog.set_level(logging.INFO, "mxcy")
    users, steps = np.divmod(np.arange(2400), 6)
    items = (users + steps) % 150 if follows else (150 * rng.random(2400) ** 3).astype(int)
    recommend.Auto(effort=1).fit(recommend.read_interactions({"user": users, "item": items, "time": 1e9 + steps}))
    assert ("sasrec alone" in caplog.text) == follows
