"""A small shop, and a model of each kind that was trained on it."""

import functools

import numpy as np

from mxcy import recommend

USERS, ITEMS = 40, 150
BRANDS = {item: f"b{item % 7}" for item in range(ITEMS)}
TAGS = {item: {f"t{tag}" for tag in range(4) if item >> tag & 1} for item in range(ITEMS)}
FEATURES = {
    item: [f"brand={BRANDS[item]}", f"instock={str(item % 3 > 0).lower()}", *(f"tag={tag}" for tag in TAGS[item])]
    for item in range(ITEMS)
}
OWN = {name: kind for name, kind in recommend.models().items() if kind.__module__.startswith("mxcy.")}
RECOMMENDERS = [name for name, kind in OWN.items() if issubclass(kind, recommend.Recommender)]


@functools.cache
def rows(seed=0):
    """Users mostly take items of their own remainder, and each item has a row."""
    rng = np.random.default_rng(seed)
    users = rng.integers(USERS, size=900)
    items = (rng.zipf(1.3, 900) * 5 + np.where(rng.random(900) < 0.8, users, rng.integers(5, size=900)) % 5) % ITEMS
    items[:ITEMS] = rng.permutation(ITEMS)
    order = rng.permutation(900)
    found = recommend.Interactions(users[order], items[order], rng.integers(1, 6, 900), np.arange(900) * 3600.0)
    return found.with_features(items=FEATURES)


def untrained(name, **options):
    kind = OWN[name]
    if name == "two-stage":
        options = {
            "retriever": untrained("als"),
            "ranker": untrained("fm"),
            "shortlist": ITEMS,
            "epochs": None,
        } | options
    quick = {"dim": 32, "epochs": None if name == "auto" else 2 if kind.has_epochs else 1, "effort": 1}
    return kind(**{each.name: quick[each.name] for each in kind.declared() if each.name in quick} | options)


@functools.cache
def trained(name):
    return untrained(name).fit(rows())


def history_of(user):
    data = rows()
    return data.item_ids.numbers[data.item_codes[data.user_codes == data.user_ids.index(user)]].tolist()
