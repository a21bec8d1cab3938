"""Which interactions a model is validated on: split as the user split the rows, or else the latest."""

import numpy as np

from mxcy.recommend.data import splits
from mxcy.recommend.data.feedback import Feedback
from mxcy.recommend.data.splits import Split

FEWEST_ROWS = 200
# A split by time that leaves fewer users than this with rows on both sides says too little, as with sessions.
# Then each user's own latest rows are held out.
FEWEST_USERS, FEWEST_USERS_SHARE = 500, 0.2


def held_rows(feedback: Feedback, share: float, rng: np.random.Generator, most_users: int | None = None) -> np.ndarray:
    """Mark the rows to validate on. With `most_users`, they are for ranking, and each of their users has others too.

    Those of at most that many users are marked, unless the split is by time, after which no row may be trained on.
    """
    users, seed = feedback.users, int(rng.integers(2**32))
    pairs, has_times = splits.pair_keys(users, feedback.items), feedback.times is not None and np.ptp(feedback.times)
    by: Split = feedback.split_by or ("time" if has_times else "random")
    held = splits.held_out(by, 1 if by == "last" else share, seed, users, pairs, feedback.times)
    if most_users is None:
        return held
    tested = tested_users(feedback, held)
    if by == "time" and len(tested) < min(FEWEST_USERS, FEWEST_USERS_SHARE * feedback.shape[0]):
        wanted = np.ceil(share * np.bincount(users))
        by, held = "last", splits.of_each_user(users, np.asarray(feedback.times), wanted, np.arange(len(users)))
        tested = tested_users(feedback, held)
        if feedback.times is not None:
            # The users who came last are the nearest to those that the model will meet.
            ends = np.zeros(feedback.shape[0])
            ends[users[held]] = feedback.times[held]
            tested = tested[np.argsort(ends[tested], kind="stable")[-most_users:]]
    return held if by == "time" else held & np.isin(users, rng.permutation(tested)[:most_users])


def tested_users(feedback: Feedback, held: np.ndarray) -> np.ndarray:
    """Return the users who have positives on both sides."""
    sides = (feedback.users[side & (feedback.strengths > 0)] for side in (held, ~held))
    return np.flatnonzero(np.minimum(*(np.bincount(side, minlength=feedback.shape[0]) for side in sides)))
