"""Train and test several models on the same folds, and print a table of their metrics and times."""

import argparse
from pathlib import Path

from mxcy import recommend
from mxcy.cli import _models
from mxcy.cli._options import add_evaluation, add_training_columns, check_outputs, reading, refuse, whole_number
from mxcy.cli._output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="rows as for train")
    add("--models", nargs="+", required=True, choices=sorted(recommend.models()), metavar="NAME", help="of %(choices)s")
    add("--folds", type=whole_number(1, 100), default=3, metavar="N", help="how many tests (default: 3)")
    add("--split", choices=("time", "random"), help="how the folds are cut (default: by time, if the rows have times)")
    add_evaluation(parser)
    add("--json", action="store_true", help="print the table as JSON")
    add("--plot", type=Path, metavar="FILE", help="draw the first metric and the times: .png, .svg or .pdf")
    add_training_columns(parser)
    _models.add_options(parser)


def run(options: argparse.Namespace) -> None:
    refuse(options, ["kvstore"], "compare, which runs in one process")
    models = _models.new_models(options.models, options)
    evaluation = {name: value for model in models for name, value in _models.evaluation(model, options).items()}
    check_outputs([options.plot], [options.file, options.user_features, options.item_features])
    plot = options.plot and recommend.Plot(options.plot)
    rows = models[0].read_training(options.file, **reading(options))
    result = recommend.compare(rows, models, folds=options.folds, by=options.split, seed=models[0].seed, **evaluation)
    if plot:
        plot.comparison(result.rows())
    if options.json:
        print_json({"models": result.rows()})
    else:
        print(result)
