"""The quality of a model with default options on public splits: `python -m bench.quality FOLDER [SET ...]`.

docs/quality.md says which files the folder needs, and where they come from.
"""

import argparse
import gzip
import resource
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np

from mxcy import recommend
from mxcy.recommend import Interactions, metrics

Fit = Callable[[Interactions], recommend.Recommender]


def sequences_in(path: Path, first: int) -> list[list[str]]:
    with gzip.open(path, "rt") as file:
        return [line.split()[first:] for line in file]


def in_order(sequences: list[list[str]], times: np.ndarray) -> Interactions:
    users = np.repeat(np.arange(len(sequences)), list(map(len, sequences)))
    return Interactions(users, [item for sequence in sequences for item in sequence], times=times)


def continued(model: recommend.Recommender, sequences: list[list[str]], k: int, **rules: bool) -> dict[str, float]:
    """Return the metrics of predicting each sequence's last item from the others, as those of a stranger."""
    hits = np.zeros((len(sequences), k), bool)
    for row, sequence in zip(hits, sequences):
        if history := [item for item in sequence[:-1] if item in model.items]:
            ranking = model.recommend_for(history, k, **rules)
            row[: len(ranking)] = [item == sequence[-1] for item, _ in ranking]
    found = metrics.of_each_user(hits, np.ones(len(hits)))
    return {f"{name}@{k}": float(found[name].mean()) for name in ("hit", "ndcg", "mrr")}


def top_k(folder: Path, fit: Fit) -> dict[str, float]:
    train, test = (recommend.read_interactions(folder / f"{part}.txt.gz", format="lists") for part in ("train", "test"))
    figures = fit(train).evaluate(test, 20)
    return {name: figures[name] for name in ("recall@20", "ndcg@20")}


def next_item(path: Path, fit: Fit) -> dict[str, float]:
    sequences = sequences_in(path, 1)
    # The files have an order and no times, so each user's rows end at the same moment.
    earlier = [sequence[:-2] for sequence in sequences]
    return continued(
        fit(in_order(earlier, np.concatenate([np.arange(-len(each), 0) for each in earlier]))), sequences, 10
    )


def sessions(folder: Path, fit: Fit) -> dict[str, float]:
    train, test = (sequences_in(folder / f"{part}.txt.gz", 0) for part in ("train", "test"))
    return continued(fit(in_order(train, np.arange(sum(map(len, train))))), test, 20, keep_seen=True)


def baskets(path: Path, fit: Fit) -> dict[str, float]:
    table = duckdb.read_parquet(str(path))
    train, test = (
        recommend.read_interactions(table.filter(weeks), user="household_id") for weeks in ("week < 50", "week >= 50")
    )
    return {"ndcg@10": fit(train).evaluate(test, 10, keep_seen=True)["ndcg@10"]}


SETS = {
    "gowalla": (top_k, "gowalla"),
    "amazon-cds": (top_k, "amazon-cds"),
    "beauty": (next_item, "amazon-sequences/beauty.txt.gz"),
    "sports": (next_item, "amazon-sequences/sports.txt.gz"),
    "diginetica": (sessions, "diginetica"),
    "groceries": (baskets, "groceries/transactions.parquet"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--model", default="auto", choices=sorted(recommend.models()))
    options, seconds = parser.parse_args(), []

    def fit(rows: Interactions) -> recommend.Recommender:
        start = time.perf_counter()
        model = recommend.models()[options.model]().fit(rows)
        seconds.append(time.perf_counter() - start)
        return model

    for name in options.sets or SETS:
        run, path = SETS[name]
        figures = "  ".join(f"{metric} {value:.4f}" for metric, value in run(options.folder / path, fit).items())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{name:12}{figures}  fit in {seconds[-1]:.0f} s, peak so far {peak:.1f} GiB", flush=True)


if __name__ == "__main__":
    main()
