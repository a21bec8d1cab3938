"""Train on generated ratings, test the model, and recommend."""

import argparse

import numpy as np

from mxcy import recommend
from mxcy.cli._output import log, print_ranking

USERS, ITEMS, RATINGS, TASTES, NOISE = 600, 300, 30_000, 4, 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no options."""


def run(options: argparse.Namespace) -> None:
    log.info("This demo trains on generated ratings, from a fixed seed. They are not real data.")
    log.info("For ratings of your own: mxcy train ratings.csv --model mf --out model")
    train, test = _ratings().split(test=0.2)
    log.info(f"Training data: {train!r}.")
    model = recommend.MF().fit(train)
    log.info(f"Test {model.evaluate(test)!r}.")
    log.info("The best unseen items for two users, with their predicted ratings:")
    for user, ranking in model.recommend_many(["user 1", "user 2"], k=3):
        print_ranking(ranking, user)


def _ratings() -> recommend.Interactions:
    """Return one to five stars that come from hidden tastes, biases and noise."""
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.choice(USERS * ITEMS, RATINGS, replace=False), ITEMS)
    tastes, traits = rng.normal(0, 0.6, (USERS, TASTES)), rng.normal(0, 0.6, (ITEMS, TASTES))
    biases = rng.normal(0, 0.3, USERS)[users] + rng.normal(0, 0.4, ITEMS)[items]
    liking = 3.3 + biases + (tastes[users] * traits[items]).sum(axis=1) + rng.normal(0, NOISE, RATINGS)
    names = [f"user {user}" for user in users], [f"item {item}" for item in items]
    return recommend.Interactions(*names, liking.round().clip(1, 5))
