"""What each rule means, said in plain Python."""

import collections

import numpy as np

from tests.serving.shop import BRANDS, FEATURES, ITEMS, TAGS

# Each rule, whether it allows an item that was seen or not, and the caps.
CASES = {
    "none": ({}, lambda item, seen: not seen),
    "few items": ({"items": [3, "5", 8, 8, 149, "unknown"]}, lambda item, seen: item in (3, 5, 8, 149) and not seen),
    "many items": ({"items": np.arange(20, 200)}, lambda item, seen: item >= 20 and not seen),
    "no items": ({"items": []}, lambda item, seen: False),
    "exclude": ({"exclude": range(0, ITEMS, 2)}, lambda item, seen: item % 2 and not seen),
    "keep seen": ({"keep_seen": True, "exclude": [5]}, lambda item, seen: item != 5),
    "only seen": ({"only_seen": True, "exclude": [5]}, lambda item, seen: seen and item != 5),
    "few seen": ({"only_seen": True, "items": range(5, 12)}, lambda item, seen: seen and 5 <= item < 12),
    "where": (
        {"where": {"In Stock": True, "brand": ["b1", "b2"]}},
        lambda item, seen: item % 3 and item % 7 in (1, 2) and not seen,
    ),
    "features": ({"where": ["Tag=t0", "tag=t1"]}, lambda item, seen: {"t0", "t1"} <= TAGS[item] and not seen),
    "cap": ({"cap": {"brand": 1}}, lambda item, seen: not seen),
    "caps": ({"cap": {"brand": 2, "tag": 3}, "exclude": [10]}, lambda item, seen: item != 10 and not seen),
    "cap on all": ({"cap": 4, "keep_seen": True}, lambda item, seen: True),
}


def limits_of(item, cap):
    if isinstance(cap, int):
        return dict.fromkeys(FEATURES[item], cap)
    own = {"brand": [BRANDS[item]], "tag": TAGS[item]}
    return {value: most for column, most in cap.items() for value in own[column]}


def check(ranking, scores, seen, case, k):
    """Each place must hold an item that is as good as any that the rules allow there. `scores` is a dict by item."""
    rules, allows = CASES[case]
    left = {item for item, score in scores.items() if allows(item, item in seen) and score > -np.inf}
    counts, tolerance = collections.Counter(), 2e-5 * max(1, *(abs(scores[item]) for item in left), 1)
    for name, score in ranking:
        item = int(name)
        assert item in left, (case, name)
        assert abs(score - scores[item]) <= tolerance and score >= max(map(scores.get, left)) - tolerance, (case, name)
        left.remove(item)
        if cap := rules.get("cap"):
            counts.update(limits_of(item, cap).keys())
            left = {each for each in left if all(counts[key] < most for key, most in limits_of(each, cap).items())}
    assert len(ranking) == k or (len(ranking) < k and not left), case


def all_scores(model, users):
    """Return each user's dict of scores, from `predict`. `mf` clips those, so its vectors are used."""
    items = model.items.numbers
    if model.name == "mf":
        codes = np.repeat(model.users.codes(users), ITEMS), np.tile(np.arange(ITEMS, dtype=np.int32), len(users))
        scores = model.network(*model.inputs(*codes)).asnumpy() * model.spread + model.mean
    else:
        scores = model.predict({"user": np.repeat(users, ITEMS), "item": np.tile(items, len(users))})
    return [dict(zip(items.tolist(), row)) for row in scores.reshape(len(users), ITEMS).tolist()]
