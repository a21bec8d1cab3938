import copy
import functools
import sys

import numpy as np
import pytest

from mxcy import recommend
from mxcy.cli import main
from mxcy.recommend.serving.catalogue import Catalogue
from mxcy.recommend.serving.index import Index
from mxcy.recommend.serving.rules import Mask
from tests.serving.shop import trained

ITEMS, GROUPS = 8000, 80


@pytest.fixture(autouse=True)
def small_catalogues_get_an_index(monkeypatch):
    monkeypatch.setattr("mxcy.recommend.serving.index.CALL_ITEMS", 200)


@functools.cache
def models():
    """An exact model and its indexed copy. Each user takes items of one group."""
    rng = np.random.default_rng(0)
    items = np.tile(np.arange(ITEMS), 5)
    rows = recommend.Interactions(items % GROUPS + GROUPS * rng.integers(15, size=len(items)), items)
    features = {item: [f"brand={item % 7}"] for item in range(ITEMS)}
    exact = recommend.ALS(dim=16, epochs=3, regularization=1.0).fit(rows.with_features(items=features))
    return exact, copy.copy(exact).build_index(0.95)


def recall_of(found, truth):
    found, truth = dict(found), dict(truth)
    for key, ranking in truth.items():
        assert len(found[key]) == len(ranking)
    return np.mean([len(set(found[key]) & set(ranking)) / len(ranking) for key, ranking in truth.items()])


@pytest.mark.parametrize(
    ("rules", "allows"),
    [
        ({}, lambda table: True),
        ({"exclude": range(0, ITEMS, 3)}, lambda table: (table.item % 3).all()),
        ({"where": {"brand": [1, 2]}}, lambda table: (table.item % 7).isin([1, 2]).all()),
        ({"items": range(30)}, lambda table: (table.item < 30).all()),
        ({"cap": {"brand": 2}}, lambda table: table.groupby([table.user, table.item % 7]).size().max() == 2),
    ],
)
def test_the_index_finds_the_best_items_within_the_rules(rules, allows):
    exact, indexed = models()
    assert indexed._indexes.keys() == {"recommend", "similar"}
    users = range(0, 1200, 7)
    assert recall_of(indexed.recommend_many(users, **rules), exact.recommend_many(users, **rules)) >= 0.93
    assert recall_of(indexed.similar_many(users, **rules), exact.similar_many(users, **rules)) >= 0.93
    table = indexed.recommend_many(users, **rules).to_pandas()
    assert allows(table) and not exact.seen[exact.users.codes(table.user), exact.items.codes(table.item)].any()


def test_a_list_is_full_where_the_index_has_too_few_candidates():
    exact, indexed = models()
    near = [item for item, _ in exact.recommend(0, 1500)]
    assert indexed.recommend(0, exclude=near) == exact.recommend(0, exclude=near)


def test_biases_count_and_vectors_without_structure_get_no_index(rng):
    mask = Mask(np.arange(50, dtype=np.int32))
    queries = rng.normal(size=(50, 32)).astype(np.float32)
    assert Index.built(Catalogue(rng.normal(size=(3000, 32))), queries, mask, 0.95, 0) is None
    centres = rng.normal(size=(50, 32)).astype(np.float32)
    exact = Catalogue(np.repeat(centres, 100, 0) + 0.05 * rng.normal(size=(5000, 32)), rng.normal(size=5000))
    found = Index.built(exact, centres, mask, 0.95, 0).best(centres, 10, mask)[0]
    assert (found == exact.best(centres, 10, mask)[0]).mean() > 0.8


def test_where_the_scan_stops_early_it_stays(rng):
    vectors = np.repeat(centres := rng.normal(size=(50, 8)).astype(np.float32), 100, 0)
    vectors[::50] *= 100
    assert Index.built(Catalogue(vectors), centres, Mask(np.arange(50, dtype=np.int32)), 0.95, 0) is None


def test_the_index_is_saved_and_follows_an_update(tmp_path, monkeypatch, caplog):
    exact, indexed = models()
    exact.save(tmp_path)
    assert main(["index", str(tmp_path)]) == 0
    loaded = recommend.load(tmp_path, mmap=True)
    assert loaded._indexes and list(loaded.recommend_many(range(200))) == list(indexed.recommend_many(range(200)))
    loaded.partial_fit(recommend.Interactions(range(0, 1200, GROUPS), ["new"] * 15), 1)
    assert len(loaded._indexes["similar"].members) == ITEMS + 1 and not loaded.build_index(1)._indexes
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert recommend.load(tmp_path).recommend(3) == exact.recommend(3) and "[index]" in caplog.text
    assert main(["index", str(tmp_path)]) == 1


@pytest.mark.parametrize("name", ["item-knn", "popular"])
def test_a_model_without_vectors_is_refused(name):
    with pytest.raises(recommend.InputError, match=name):
        trained(name).build_index()
