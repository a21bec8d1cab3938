"""Print the items or words that are most like one, as item and similarity."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder, add_rules, add_table, check_outputs, method, rules
from mxcy.cli._output import put_rankings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--item", metavar="ID", help="the item, or the word (default: each, in a first column)")
    add_count(parser, "how many items")
    add_table(parser)
    add_rules(parser)


def run(options: argparse.Namespace) -> None:
    check_outputs([options.out], [options.items_from], options.folder)
    similar_many = method(recommend.load(options.folder), "similar_many", "has no items. Use predict")
    rankings = similar_many(None if options.item is None else [options.item], options.k, **rules(options))
    put_rankings(rankings, options.out, with_ids=options.item is None)
