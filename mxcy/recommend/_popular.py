"""The baseline that personal recommendations have to beat."""

from typing import Any

import numpy as np

import mxcy as mx
from mxcy.recommend._factorization import Factorization, table
from mxcy.recommend._pairs import Pairs
from mxcy.recommend._recommender import Recommender
from mxcy.recommend._similar import Ranking
from mxcy.recommend._text import InputError


class Popular(Recommender, name="popular"):
    """Scores an item by how many users have met it."""

    epochs_without_search = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epochs not in (None, 1):
            raise InputError("popular counts in one pass, so epochs does not apply to it.")

    def build(self) -> Any:
        """Return a `Factorization` of one factor: 1 for each user, and for each item its count."""
        return Factorization(table("ones", len(self.users), 1, 0), table("counts", len(self.items), 1, 0))

    def train_epoch(self, examples: Pairs, rng: np.random.Generator) -> float:
        """Count. There is no loss."""
        self.network.user.weight.data()[:] = 1
        self.network.item.weight.set_data(examples.popularity[:, None])
        return 0.0

    def hold_out(self, examples: Pairs, rng: np.random.Generator) -> None:
        """Hold out nothing, since there is nothing to choose."""

    def embed_history(self, items: np.ndarray) -> Any:
        """Return the vector that all users have."""
        return mx.nd.ones((1, 1), self.context)

    def similar(self, item: Any, k: int = 10) -> Ranking:
        """Refuse: counts say nothing of likeness."""
        raise InputError("popular only counts items, and knows nothing of their likeness. Use als.")
