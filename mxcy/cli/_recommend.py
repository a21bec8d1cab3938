"""Print the best unseen items for users, as user, item and score."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder
from mxcy.cli._output import print_ranking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--user", nargs="+", action="extend", metavar="ID", help="the users (default: all)")
    add_count(parser, "how many items for each user")


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    if not isinstance(model, recommend.Recommender):
        instead = "predict" if isinstance(model, recommend.ClickModel) else "similar"
        raise recommend.InputError(f"{options.folder} holds a {model.name} model, which has no users. Use {instead}.")
    for user, ranking in model.recommend_many(options.user, options.k or 10):
        print_ranking(ranking, user)
