"""Train auto on the events of a generated shop, compare it with simple models, and recommend."""

import argparse
from pathlib import Path

from mxcy import recommend
from mxcy.cli._options import check_outputs
from mxcy.cli._output import log, print_ranking

MODELS = "auto", "als", "item-knn", "transitions"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the comparison: .png, .svg or .pdf")


def run(options: argparse.Namespace) -> None:
    check_outputs([options.plot], [])
    plot = options.plot and recommend.Plot(options.plot)
    log.info("This demo trains on the events of a generated shop, from a fixed seed. They are not real data.")
    log.info("For a file of your own: mxcy train events.csv --out model")
    rows = recommend.datasets.shop_events()
    log.info(f"{rows!r}. Each model trains on the earlier days, and is tested on the latest.")
    comparison = recommend.compare(rows, MODELS, folds=1, keep_seen=True)
    model = recommend.Auto(effort=1).fit(rows)
    print(f"\n{comparison}\n\nWhat auto recommends to two customers:")
    for user, ranking in model.recommend_many(["c1", "c2"], k=3):
        print_ranking(ranking, user)
    if plot:
        plot.comparison(comparison.rows())
        log.info(f"The comparison is drawn in {options.plot}.")
