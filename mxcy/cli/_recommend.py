"""Print the best unseen items for users, as user, item and score."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder, add_rules, method, refuse, rules
from mxcy.cli._output import print_ranking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--user", nargs="+", action="extend", metavar="ID", help="the users (default: all)")
    add("--history", nargs="+", action="extend", metavar="ID", help="the items of a new user, oldest first")
    add_count(parser, "how many items for each user")
    parser.add_argument("--fallback", action="store_true", default=None, help="give unknown users the popular items")
    add_rules(parser)


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    if options.history:
        refuse(options, ["fallback"], "--history")
        recommend_for = method(model, "recommend_for", "has no items. Use predict")
        print_ranking(recommend_for(options.history, options.k, **rules(options)))
        return
    recommend_many = method(model, "recommend_many", "has no users. Use similar or predict")
    for user, ranking in recommend_many(options.user, options.k, fallback=bool(options.fallback), **rules(options)):
        print_ranking(ranking, user)
