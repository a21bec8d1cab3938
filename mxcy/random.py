"""Seeding, and the functions of `nd.random`."""

import contextlib
import operator
from collections.abc import Iterator
from numbers import Integral

from mxcy._core.dispatch import set_local_seed, set_seed
from mxcy.context import Context
from mxcy.ndarray import random as _arrays
from mxcy.ndarray.random import *  # noqa: F403

__all__ = ["seed", "seeded", *_arrays.__all__]


def seed(seed_state: int, ctx: Context | str = "all") -> None:
    """Make the random operators that follow repeatable, with any number of threads.

    By default every context is seeded, and each gets different values. Contexts that are seeded one by one with the
    same number get the same values. NumPy's and Python's generators are not touched.
    """
    if not isinstance(seed_state, Integral):
        raise ValueError(f"seed_state must be an integer, not {seed_state!r}.")
    set_seed(int(seed_state), None if ctx == "all" else Context(ctx))


@contextlib.contextmanager
def seeded(seed_state: int) -> Iterator[None]:
    """Let the block draw from a generator of its own, on every context. Other threads and later code are unaffected."""
    token = set_local_seed(operator.index(seed_state))
    try:
        yield
    finally:
        token.var.reset(token)
