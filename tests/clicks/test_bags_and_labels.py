import logging

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mxcy import recommend


def histories(rng, count, first=0, name="i{}".format):
    """A click is on an item of a kind that the past has. Most past items are of no kind, and say nothing."""
    items, liked = rng.integers(40, size=(2, count))
    past = np.c_[first + liked, rng.integers(first + 40, first + 60, size=(count, 3))]
    return {
        "label": (items % 2 == liked % 2).astype(int),
        "item": [name(first + item) for item in items],
        "past": ["|".join(map(name, [*rng.permutation(row)[: 4 - at % 2], row[0]])) for at, row in enumerate(past)],
        "place": rng.choice(["top", "side"], count),
    }


def test_din_finds_the_candidate_and_attends_to_the_past(rng, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "mxcy"):
        model = recommend.DIN(epochs=6, batch_size=128, learning_rate=0.4).fit(histories(rng, 1500))
    assert "column 'past' are weighed against column 'item'" in caplog.text
    test = histories(rng, 300)
    assert model.evaluate(test)["auc"] > 0.97
    one = {name: cells[1:2] for name, cells in test.items()}
    assert model.predict(one) == pytest.approx(model.predict(test)[1], rel=1e-4)
    model.save(tmp_path / "model")
    loaded = recommend.load(tmp_path / "model").partial_fit(histories(rng, 1500, first=100))
    assert loaded.evaluate(histories(rng, 300, first=100))["auc"] > 0.9


@pytest.mark.parametrize("name", ["i{}".format, str])
def test_din_knows_that_the_candidate_is_in_the_bag(rng, name):
    def rows(count):
        past, labels = rng.integers(300, size=(count, 3)), rng.integers(2, size=count)
        items = np.where(labels, past[:, 0], rng.integers(300, size=count))
        return {"label": labels, "item": list(map(name, items)), "past": ["|".join(map(name, row)) for row in past]}

    assert recommend.DIN(epochs=3, batch_size=32, candidate="Item").fit(rows(1000)).evaluate(rows(300))["auc"] > 0.9


def test_din_says_when_it_has_no_bag_or_no_such_candidate(rng, caplog):
    rows = histories(rng, 40)
    with pytest.raises(recommend.InputError, match="candidate 'ad' is no column of ids"):
        recommend.DIN(candidate="ad").fit(rows)
    del rows["past"]
    np.testing.assert_array_equal(
        *(kind(epochs=1).fit(rows).predict(rows) for kind in (recommend.DIN, recommend.WideDeep))
    )
    assert "no column of bags" in caplog.text


def outcomes(rng, count):
    users, ads = rng.integers(6, size=(2, count))
    labels = {"click": users % 2, "Did_Buy": ads < 2, "shared": np.where(users > 3, "yes", "no")}
    return labels | {"user": [f"u{each}" for each in users], "ad": [f"a{each}" for each in ads]}


def test_several_labels_are_learnt_and_are_no_features(rng, tmp_path):
    train, test = recommend.read_clicks(outcomes(rng, 300), "click"), outcomes(rng, 100)
    recommend.MMoE(other_labels=["Did_Buy", "shared"], epochs=3).fit(train).save(tmp_path / "model")
    model = recommend.load(tmp_path / "model").partial_fit(outcomes(rng, 50), 1)
    found = model.predict_labels({name: test[name] for name in ("user", "ad")})
    np.testing.assert_allclose(found["click"], model.predict(test), rtol=1e-6)
    truth = {"click": test["click"], "Did_Buy": test["Did_Buy"], "shared": test["shared"] == "yes"}
    assert [roc_auc_score(truth[name], found[name]) for name in model.labels] == [1, 1, 1]
    figures = model.evaluate(test | {"Did_Buy": ~test["Did_Buy"]})
    assert (figures["auc"], figures["auc@Did_Buy"], figures["auc@shared"]) == (1, 0, 1)


@pytest.mark.parametrize(("name", "message"), [("user", "column 'user' must be 0 or 1"), ("x", "has no column 'x'")])
def test_another_label_must_be_a_column_of_labels(rng, name, message):
    with pytest.raises(recommend.InputError, match=message):
        recommend.MMoE(other_labels=[name]).fit(recommend.read_clicks(outcomes(rng, 30), "click"))
