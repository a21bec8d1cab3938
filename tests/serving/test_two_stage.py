import csv
import functools

import numpy as np
import pytest

from mxcy import recommend
from mxcy.cli import main
from mxcy.recommend import InputError
from mxcy.recommend.models import two_stage
from mxcy.recommend.serving.http.endpoints import ENDPOINTS, Policy
from tests.serving.shop import rows, trained, untrained

USERS = {user: [f"region=r{user % 2}"] for user in range(400)}
ITEMS = {item: [f"region=r{item % 2}", f"size=s{item // 2 % 2}"] for item in range(60)}


def log():
    """Users take the items of their region, and on a phone the small ones. Counts show neither."""
    rng = np.random.default_rng(0)
    users, desk = rng.integers(400, size=3000), rng.integers(2, size=3000)
    items = 4 * rng.integers(15, size=3000) + 2 * desk + users % 2
    return {"user": users, "item": items, "time": np.arange(3000), "Device": np.array(["phone", "desk"])[desk]}


def new():
    ranker = recommend.FM(epochs=8, learning_rate=0.4, regularization=0.01)
    return recommend.TwoStage(retriever="popular", ranker=ranker, shortlist=60, context_columns=["Device"])


@functools.cache
def fitted():
    return new().fit(new().read_training(log()).with_features(USERS, ITEMS))


def test_the_ranker_learns_from_user_item_and_context_features(tmp_path):
    fitted().save(tmp_path)
    for model in fitted(), recommend.load(tmp_path):
        for size, device in enumerate(["phone", "desk"]):
            table = model.in_context({"Device": device}).recommend_many(k=3).to_pandas()
            assert (table.item % 4 == 2 * size + table.user % 2).mean() > 0.9
    assert model.recommend(7) == fitted().recommend(7) and model.options == fitted().options
    endpoint = ENDPOINTS["/recommend"]
    answer = endpoint.answer(model, endpoint.checked({"user": 7, "context": {"Device": "desk"}}), Policy())
    assert [tuple(each.values()) for each in answer["items"]] == model.in_context({"Device": "desk"}).recommend(7)


def test_a_ranking_has_only_the_shortlist_but_is_as_long_as_asked():
    model = untrained("two-stage", shortlist=10).fit(rows())
    for k in 4, 30:
        found = dict(model.recommend(3, k, exclude=[5]))
        assert len(found) == k and found.keys() <= dict(trained("als").recommend(3, max(k, 10), exclude=[5])).keys()


def test_nothing_after_the_cut_describes_a_candidate(monkeypatch):
    tables = []
    monkeypatch.setattr(two_stage, "read_clicks", lambda table, *_, **__: tables.append(table) or 1 / 0)
    past = log()
    # In one future, strangers make a hit of an item. It has as many rows as the other, so the cut stays.
    for item in 0, 1:
        added = {"user": np.arange(1000, 1300), "item": [item] * 300, "time": [5000] * 300, "Device": ["desk"] * 300}
        with pytest.raises(ZeroDivisionError):
            new().fit({name: np.r_[column, added[name]] for name, column in past.items()})
    assert tables[0]["label"].sum() > 200
    np.testing.assert_equal(*tables)


def test_an_update_reaches_the_retriever_and_leaves_the_old_model_whole():
    model, before = fitted().in_context({}), fitted().recommend(7)
    model.partial_fit(recommend.Interactions(["new"], [1]).with_features(users={"new": ["region=r1"]}))
    assert {int(item) % 2 for item, _ in model.recommend("new", 5)} == {1} and "1" not in dict(
        model.recommend("new", 99)
    )
    assert fitted().recommend(7) == before and "new" not in fitted().stages[0].users


def test_the_command_trains_both_stages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("log.csv", "w", newline="") as file:
        csv.writer(file).writerows([list(log()), *list(zip(*log().values()))[-1000:]])
    flags = "--model two-stage --retriever popular --ranker linear --shortlist 20 --context-columns Device"
    assert main(f"train log.csv {flags} --out model --split time".split()) == 0
    model = recommend.load("model")
    assert [each.name for each in model.stages] == ["popular", "linear"] and model.context_columns == ("Device",)


def test_mistakes_are_named():
    for stages in {"retriever": "fm"}, {"ranker": "als"}, {"retriever": "two-stage"}, {"ranker": "nothing"}:
        with pytest.raises(InputError, match="can be a stage"):
            recommend.TwoStage(**stages)
    with pytest.raises(InputError, match="no context 'Device'"):
        new().fit(rows())
    with pytest.raises(InputError, match="no context column 'hour'"):
        fitted().in_context({"hour": 3})
    with pytest.raises(InputError, match="users with rows in both"):
        recommend.TwoStage(retriever="popular").fit(recommend.Interactions(range(50), range(50), times=range(50)))
