"""Print a model's metrics on a file, beside those of a baseline."""

import argparse

from mxcy import recommend
from mxcy.cli._models import evaluation
from mxcy.cli._options import add_columns, add_evaluation, add_folder, reading
from mxcy.cli._output import described, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("file", metavar="FILE", help="rows like those of the training file")
    add_evaluation(parser)
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    add_columns(parser)


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    arguments = evaluation(model, options)
    metrics = model.evaluate(model.read(options.file, **reading(options)), **arguments)
    if options.json:
        print_json({"model": model.name, **described(metrics)})
    else:
        print(repr(metrics))
