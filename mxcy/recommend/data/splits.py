"""Which rows are held out. Interactions and click logs are split by these rules alone.

Each row has a key, which is its time or a hash of what it holds. Rows with one key stay on one side, so neither a copy
of a row nor a row of the same moment leaks into the test.
"""

from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from mxcy.recommend.data._keys import mixed
from mxcy.recommend.messages import InputError

Split = Literal["random", "user", "time", "last"]
SPLITS: tuple[Split, ...] = get_args(Split)


def checked_size(test: float | None, by: str) -> float:
    """Return the share of the rows to hold out, or for "last" their count for each user."""
    if by not in SPLITS:
        raise InputError(f"Rows are split by 'random', 'user', 'time' or 'last', not {by!r}.")
    test = test if test is not None else 1 if by == "last" else 0.2
    if not (isinstance(test, Integral) and test > 0 if by == "last" else isinstance(test, Real) and 0 < test < 1):
        raise InputError(f"test must be {'a count' if by == 'last' else 'between 0 and 1'}, not {test!r}.")
    return test


def random_keys(identities: np.ndarray, seed: int) -> np.ndarray:
    """Return a random key for each row, which is the same for rows of the same identity."""
    return mixed(identities.astype(np.uint64) + mixed(np.uint64(seed % 2**64) ^ np.uint64(0x9E3779B97F4A7C15)))


def pair_keys(users: np.ndarray, items: np.ndarray) -> np.ndarray:
    return users.astype(np.uint64) << np.uint64(32) | items.astype(np.uint64)


def threshold(keys: np.ndarray, share: float) -> np.generic:
    """Return the lowest key to hold out, so that the share is as near as ties allow and neither part is empty."""
    wanted = min(max(round(share * len(keys)), 1), len(keys))
    key = np.partition(keys, -wanted)[-wanted]
    later = keys[keys > key]
    with_ties = int(np.count_nonzero(keys >= key))
    is_nearer = with_ties == len(keys) or wanted - len(later) < with_ties - wanted
    return later.min() if len(later) and is_nearer else key


def of_each_user(users: np.ndarray, keys: np.ndarray, wanted: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """Mark the `wanted[user]` rows with the highest keys, and their copies. Each user keeps a row for training."""
    order, counts = np.lexsort((keys, users)), np.bincount(users, minlength=len(wanted))
    held = np.empty(len(users), bool)
    held[order] = np.arange(len(users)) >= np.repeat(counts.cumsum() - np.minimum(wanted, counts - 1), counts)
    held = np.isin(identities, identities[held])
    return held & (np.bincount(users[~held], minlength=len(wanted)) > 0)[users]


def held_out(
    by: Split, test: float, seed: int, users: np.ndarray, identities: np.ndarray, times: np.ndarray | None
) -> np.ndarray:
    """Mark the test rows among rows in memory. Without `times`, their order is their time."""
    if not len(users):
        return np.zeros(0, bool)
    if by in ("random", "user"):
        keys = random_keys(identities, seed)
    else:
        keys = np.arange(len(users)) if times is None else times
    if by in ("random", "time"):
        return keys >= threshold(keys, test)
    counts = np.bincount(users)
    if by == "user":
        # Rounded at random, so that users with few rows give their share too.
        wanted = np.floor(test * counts + np.random.default_rng(seed).random(len(counts)))
        return of_each_user(users, keys, wanted, identities)
    # The same pair at another time is another event.
    copies = identities if times is None else mixed(identities) ^ np.ascontiguousarray(times).view(np.uint64)
    return of_each_user(users, keys, np.full(len(counts), min(test, len(users))), copies)


def fold_of(identities: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Return the number of each row's fold in a random cross-validation."""
    return random_keys(identities, seed) % np.uint64(folds)
