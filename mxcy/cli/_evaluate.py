"""Print a model's metrics on a file, beside those of a baseline."""

import argparse

from mxcy import recommend
from mxcy.cli._files import read_for
from mxcy.cli._options import add_columns, add_count, add_folder, refuse
from mxcy.cli._output import described, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("file", metavar="FILE", help="rows like those of the training file")
    add_count(parser, "the length of the rankings that are tested")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    add_columns(parser)


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    if not isinstance(model, recommend.Recommender):
        refuse(options, ["k"], model.name)
    metrics = model.evaluate(read_for(model, options, labelled=True), **({"k": options.k} if options.k else {}))
    if options.json:
        print_json({"model": model.name, **described(metrics)})
    else:
        print(repr(metrics))
