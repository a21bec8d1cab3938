"""Made-up ratings, for trying the command without a download."""

from pathlib import Path

import numpy as np

USERS, ITEMS, RATINGS, TASTES, NOISE = 600, 300, 30_000, 4, 0.5


def write_ratings(train: Path, test: Path, seed: int = 0) -> None:
    """Write one to five stars that come from hidden tastes, biases and noise. Every fifth rating goes to `test`."""
    rng = np.random.default_rng(seed)
    users, items = np.divmod(rng.choice(USERS * ITEMS, RATINGS, replace=False), ITEMS)
    tastes, traits = rng.normal(0, 0.6, (USERS, TASTES)), rng.normal(0, 0.6, (ITEMS, TASTES))
    biases = rng.normal(0, 0.3, USERS)[users] + rng.normal(0, 0.4, ITEMS)[items]
    liking = 3.3 + biases + (tastes[users] * traits[items]).sum(axis=1) + rng.normal(0, NOISE, RATINGS)
    rows, held_out = np.column_stack([users, items, liking.round().clip(1, 5)]), np.arange(RATINGS) % 5 == 4
    for path, part in ((train, rows[~held_out]), (test, rows[held_out])):
        np.savetxt(path, part, "%d", ",", header="user,item,rating", comments="")
