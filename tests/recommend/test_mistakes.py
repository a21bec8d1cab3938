"""Calls that are easily made, and must not pass for something else."""

import pandas as pd
import pytest

from mxcy import recommend
from mxcy.recommend import Ids, InputError, Interactions

ROWS = Interactions([1, 1, 2, 2], [3, 4, 4, 5], [5, 4, 3, 3])


def test_ids_compare_as_a_list_would():
    assert None not in ROWS.item_ids and "" not in ROWS.item_ids and 3 in ROWS.item_ids
    assert ROWS.item_ids == Ids("345") != Ids("354")


def test_ratings_in_a_series_do_not_pass_for_items():
    model, ratings = recommend.MF(dim=2, epochs=1).fit(ROWS), pd.Series({3: 5.0})
    with pytest.raises(InputError, match="to_dict"):
        model.recommend_for(ratings)
    assert {item for item, _ in model.recommend_for(ratings.to_dict())} == {"4", "5"}


def test_the_rows_of_another_kind_of_model_are_refused():
    with pytest.raises(TypeError, match=r"not from Interactions.*read_clicks"):
        recommend.FM().fit(ROWS)
    with pytest.raises(TypeError, match=r"not from ClickLog.*Interactions"):
        recommend.ALS().fit(recommend.read_clicks(pd.DataFrame({"click": [0, 1], "site": ["a", "b"]})))


def test_text_does_not_pass_for_true():
    with pytest.raises(InputError, match="use_ratings must be True or False"):
        recommend.ALS(use_ratings="no")


def test_side_features_that_are_not_used_are_reported(caplog):
    recommend.Popular().fit(ROWS.with_features(users={1: ["young"]}))
    assert "no use of the side features" in caplog.text
    with caplog.at_level("INFO", "mxcy"):
        recommend.Popular().fit(ROWS.with_features(items={3: ["drama"]}))
    assert "does not learn from them" in caplog.text


def test_times_may_have_a_zone_and_other_values_are_named():
    assert Interactions([1], [2], times=pd.Series(pd.to_datetime(["1970-01-01 02:00+01:00"]))).times == [3600]
    with pytest.raises(InputError, match="The ratings are not numbers"):
        Interactions([1], [2], ["good"])


def test_skipgram_does_not_take_a_table_for_text(tmp_path):
    (tmp_path / "rows.csv").write_text("user, item\nann, a\nann, b\n")
    assert list(recommend.SkipGram(dim=2, epochs=1).fit(tmp_path / "rows.csv").items) == ["a", "b"]


def test_a_later_feature_may_spell_its_column_as_the_table_did():
    features = recommend.read_features({"item": [3, 4, 5], "In_Stock": ["yes", "no", "no"]})
    model = recommend.Popular().fit(ROWS.with_features(items=features)).add_items({5: ["In_Stock=yes"]})
    assert dict(model.recommend(1, where={"In_Stock": "yes"}, keep_seen=True)).keys() == {"3", "5"}
