"""Which rows are positives, and how much each counts."""

import uuid

import numpy as np
import pytest

from mxcy import recommend
from mxcy.recommend import InputError, Interactions
from tests.recommend.every_model import KINDS, RECOMMENDERS, answers, columns, rows_for, small

# mf fits the ratings themselves, and repeat scores only a user's own items.
IMPLICIT = [name for name in RECOMMENDERS if name not in ("mf", "repeat")]


def contested(loud, quiet, **numbers):
    """All users have the item "both", and as many have `loud` as `quiet`, which differ by their `numbers`."""
    rows = [(user, item) for user in range(60) for item in ("both", (loud, quiet)[user % 2], f"own {user}")]
    rows.append(("asker", "both"))
    values = {key: [low if item == quiet else high for _, item in rows] for key, (high, low) in numbers.items()}
    return Interactions(*zip(*rows), **values)


def lead(model, first, second):
    return np.subtract(*model.predict(Interactions(["asker"] * 2, [first, second])))


@pytest.mark.parametrize("name", KINDS)
def test_every_model_uses_weights_or_refuses_them(name):
    weights = np.random.default_rng(0).choice([0.1, 10], 240)
    try:
        weighted = small(name).fit(rows_for(name, weight=weights))
    except InputError as error:
        assert "weight" in str(error)
    else:
        assert answers(weighted) != answers(small(name).fit(rows_for(name, weight=weights[::-1])))


@pytest.mark.parametrize("name", IMPLICIT)
@pytest.mark.parametrize(
    ("numbers", "options"),
    [({"weights": (20, 0.05)}, {}), ({"ratings": (1, -1)}, {}), ({"ratings": (4, 3)}, {"min_rating": 4})],
)
def test_a_light_row_or_a_dislike_ranks_below_a_heavy_one_or_a_like(name, numbers, options):
    for loud, quiet in "ab", "ba":
        assert lead(small(name, epochs=6, **options).fit(contested(loud, quiet, **numbers)), loud, quiet) > 0


def test_mf_fits_the_weighted_mean_and_is_tested_by_the_weighted_error():
    ratings, weights = np.tile([1, 5], 50), np.tile([3, 1], 50)
    rows = Interactions(["u"] * 100, ["i"] * 100, ratings, weights=weights)
    model = recommend.MF(dim=2, epochs=5, batch_size=100).fit(rows)
    assert model.predict(rows)[0] == pytest.approx(2, abs=0.02)
    figures = model.evaluate(rows)
    assert figures["rmse"] == pytest.approx(np.sqrt(np.average((model.predict(rows) - ratings) ** 2, weights=weights)))
    assert figures.baseline["rmse"] == pytest.approx(np.sqrt(3))


def test_a_dislike_is_seen_but_counts_neither_in_a_history_nor_in_a_test():
    train = Interactions([1, 1, 2, 2, 3, 3, 4, 4], list("abababcd"), [1, 1, 1, 1, 1, 0, 1, 1])
    model = recommend.ItemKNN(epochs=1).fit(train)
    assert "b" not in dict(model.recommend(3))
    assert dict(model.recommend_for({"a": 1, "c": -1})) == {"b": dict(model.recommend_for(["a"]))["b"], "d": 0}
    liked = Interactions([3], ["c"], [1])
    assert model.evaluate(Interactions([3, 3, 1], list("cdd"), [1, 0, -2]), k=1) == model.evaluate(liked, k=1)
    with pytest.raises(InputError, match="None of these rows is a positive"):
        model.evaluate(Interactions([3], ["c"], [0]))


def test_ratings_of_which_none_is_above_zero_carry_no_sign():
    model = recommend.Popular().fit(Interactions([1, 2, 3], list("aab"), [0, -1, 0]))
    assert model.recommend(3, keep_seen=True) == [("a", 2), ("b", 1)]


def test_min_rating_lasts_through_saving_and_updates_wherever_it_was_given(tmp_path):
    table = columns()
    expected = np.bincount(np.unique(np.c_[table["user"], table["item"]][table["rating"] == 5], axis=0)[:, 1])
    by_reader = recommend.Popular().fit(recommend.read_interactions(table, min_rating=4))
    for model in by_reader, recommend.Popular(min_rating=4).fit(table):
        model.save(tmp_path)
        updated = recommend.load(tmp_path).partial_fit(Interactions(["x", "y"], [0, 0], [3, 4]))
        assert dict(updated.recommend(0, 99, keep_seen=True)) == {
            str(item): count + (item == 0) for item, count in enumerate(expected)
        }
    with pytest.raises(InputError, match="No row is a positive"):
        recommend.Popular(min_rating=6).fit(table)


def test_weights_cannot_begin_in_an_update():
    with pytest.raises(InputError, match="without weights"):
        small("als").fit(rows_for("als")).partial_fit(Interactions([1], [2], weights=[3]))


def test_ids_may_be_uuids_in_every_call():
    a, b, x, y = (uuid.UUID(int=number) for number in range(4))
    model = recommend.ALS(dim=2, epochs=1).fit(Interactions([a, a, b], [x, y, x]))
    rankings = model.recommend(b), model.similar(x), model.recommend_for([x]), dict(model.recommend_many([b]))[str(b)]
    assert [[item for item, _ in each] for each in rankings] == [[str(y)]] * 4
    assert model.user_embeddings([a]).shape == model.item_embeddings([x]).shape == (1, 2)
