"""Changes that keep JSON well-formed, which changes of single bytes seldom do."""

import copy
import json
import random
from collections.abc import Iterator
from typing import Any

NUMBERS = [0, 1, -1, 2, 3, 17, 2**31, 2**40, 2**63, -(2**63), 10**30, 0.5, 1e308, float("nan"), float("inf")]
VALUES = [*NUMBERS, None, True, "", "x", "\ud800", "../x", "float16", "bool", "object", [], {}, [[]], [2**40, 2**40]]
# The attributes of operators are text.
TEXTS = [*map(str, NUMBERS), "None", "True", "()", "(0, 0)", "(-1,)", "(1, 2, 3)", "(2147483648, 1)", "[[1]]", "{}"]


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def changed(data: bytes, rng: random.Random) -> bytes | None:
    """Return `data` with one value of the JSON at its start replaced, repeated or removed, or None if it has none."""
    text, zero, body = data.partition(b"\0")
    try:
        found = list(places(document := json.loads(text)))
    except (ValueError, RecursionError):
        return None
    if not found:
        return None
    (parent, key), (other, other_key), choice = rng.choice(found), rng.choice(found), rng.random()
    if choice < 0.1:
        del parent[key]
    elif choice < 0.15 and isinstance(parent, list):
        parent.append(parent[key])
    elif choice < 0.3:
        parent[key] = copy.deepcopy(other[other_key])
    else:
        kin = TEXTS if isinstance(parent[key], str) else NUMBERS
        parent[key] = rng.choice(kin if choice < 0.65 else VALUES)
    return json.dumps(document).encode() + zero + body
