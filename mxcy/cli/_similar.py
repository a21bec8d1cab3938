"""Print the items or words that are most like one, as item and similarity."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder, add_rules, method, rules
from mxcy.cli._output import print_ranking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--item", metavar="ID", help="the item, or the word (default: each, in a first column)")
    add_count(parser, "how many items")
    add_rules(parser)


def run(options: argparse.Namespace) -> None:
    similar_many = method(recommend.load(options.folder), "similar_many", "has no items. Use predict")
    for item, ranking in similar_many(None if options.item is None else [options.item], options.k, **rules(options)):
        print_ranking(ranking, item if options.item is None else None)
