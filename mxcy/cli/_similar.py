"""Print the items or words that are most like one, as item and cosine."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_count, add_folder
from mxcy.cli._output import print_ranking


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--item", required=True, metavar="ID", help="the item, or for skipgram the word")
    add_count(parser, "how many items")


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    if isinstance(model, recommend.ClickModel):
        raise recommend.InputError(f"{options.folder} holds a {model.name} model, which has no items. Use predict.")
    print_ranking(model.similar(options.item, options.k or 10))
