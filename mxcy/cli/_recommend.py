"""Print the best unseen items for users, as user, item and score."""

import argparse
from pathlib import Path
from typing import Any

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder, add_rules, add_table, check_outputs, ids_in, method, refuse, rules
from mxcy.cli._output import print_ranking, put_rankings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--user", nargs="+", action="extend", metavar="ID", help="the users (default: all)")
    add("--users-from", type=Path, metavar="FILE", help="the users in a file, one on each line")
    add("--history", nargs="+", action="extend", metavar="ID", help="the items of a new user, oldest first")
    add_count(parser, "how many items for each user")
    parser.add_argument("--fallback", action="store_true", help="give unknown users the popular items, and mark them")
    add_table(parser)
    add_rules(parser)


def run(options: argparse.Namespace) -> None:
    check_outputs([options.out], [options.items_from, options.users_from], options.folder)
    model = recommend.load(options.folder)
    if options.history:
        _print_for_history(model, options)
        return
    recommend_many = method(model, "recommend_many", "has no users. Use similar or predict")
    users = ids_in(options.users_from) if options.users_from else options.user
    put_rankings(recommend_many(users, options.k, fallback=options.fallback, **rules(options)), options.out)


def _print_for_history(model: Any, options: argparse.Namespace) -> None:
    refuse(options, ["out"], "--history")
    popular = method(model, "recommend_popular", "has no fallback") if options.fallback else None
    if popular and (model.items.find(options.history) < 0).all():
        print_ranking(popular(options.k, **rules(options)), fallback=True)
        return
    recommend_for = method(model, "recommend_for", "has no items. Use predict")
    print_ranking(
        recommend_for(options.history, options.k, **rules(options)), fallback=False if options.fallback else None
    )
