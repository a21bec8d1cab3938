"""Train a model on a file, and save it."""

import argparse
import dataclasses
import logging
from pathlib import Path
from typing import Any

from mxcy import recommend
from mxcy.cli import _models
from mxcy.cli._options import add_evaluation, add_training_columns, check_outputs, reading, refuse
from mxcy.cli._output import described, log, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, models = parser.add_argument, sorted(recommend.models())
    add("file", metavar="FILE", help="a table, a folder or a glob of tables, or another format; - is standard input")
    add("--model", default="auto", choices=models, metavar="NAME", help="one of %(choices)s (default: auto)")
    add("--out", required=True, type=Path, metavar="DIR", help="the model's folder: new, empty, or an older model")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--resume", action="store_true", help="go on with the same command, which was cut off")
    add("--overwrite", action="store_true", help="give up a run that was cut off")
    add_training_columns(parser)
    _models.add_options(parser)

    results = parser.add_argument_group("results")
    add = results.add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", help="report metrics on these rows, which play no part in training")
    add("--split", choices=("random", "user", "time", "last"), help="keep a fifth of FILE, or last rows, as the test")
    add_evaluation(results)
    results.add_argument("--json", action="store_true", help="print the settings, curves and metrics as JSON")
    results.add_argument("--plot", type=Path, metavar="FILE", help="draw the learning curves: .png, .svg or .pdf")
    results.add_argument("--word2vec", type=Path, metavar="FILE", help="write skipgram's vectors; binary if .bin")


def run(options: argparse.Namespace) -> None:
    # All that can be wrong with the command is found first, so that it does not cost a training run.
    if options.kvstore and "-" in (options.file, options.test):
        raise recommend.InputError("With --kvstore each rank reads its part, so rows cannot come from standard input.")
    model: Any = _models.new_models([options.model], options)[0]
    if model.rank > 0:
        log.setLevel(logging.ERROR)
    evaluation, plot = _check(model, options), options.plot and recommend.Plot(options.plot)
    rows, test_rows = _read(model, options)
    if isinstance(rows, recommend.ClickLog):
        refuse(options, evaluation, "a click log")
    log.info(f"{options.file}: {rows!r}.")
    model.fit(rows, checkpoint=options.out, resume=options.resume, overwrite=options.overwrite)
    if model.rank > 0:
        # Each rank scores its own part of a click log.
        if isinstance(test_rows, recommend.ClickLog):
            model.evaluate(test_rows)
        return
    log.info(f"Saved the model in {options.out}.")
    report = {"model": model.name, "options": model.options, "setting": model.setting}
    report["history"] = list(map(dataclasses.asdict, model.history))
    if plot:
        plot.curves(model)
    if options.word2vec:
        model.export_word2vec(options.word2vec)
    if test_rows is not None:
        log.info(f"Test {(metrics := model.evaluate(test_rows, **evaluation))!r}.")
        report |= described(metrics)
    if options.json:
        print_json(report)


def _check(model: recommend.Model, options: argparse.Namespace) -> dict[str, Any]:
    if not hasattr(model, "export_word2vec"):
        refuse(options, ["word2vec"], model.name)
    elif options.split == "last":
        raise recommend.InputError(
            f"{model.name} is tested on neighbours, and one last row has none. Use --split time."
        )
    evaluation = _models.evaluation(model, options)
    if not (options.test or options.split):
        refuse(options, evaluation, "training without --test or --split")
    recommend.check_destination(options.out, unfinished=options.resume or options.overwrite)
    inputs = options.file, options.test, options.user_features, options.item_features
    check_outputs([options.plot, options.word2vec], inputs, options.out)
    return evaluation


def _read(model: recommend.Model, options: argparse.Namespace) -> tuple[Any, Any]:
    """Return the rows to train on, and those to test on or None."""
    rows = model.read_training(options.file, **reading(options))
    if not options.split:
        return rows, options.test and model.read_training(options.test, like=rows, **reading(options))
    if not hasattr(rows, "split"):
        refuse(options, ["split"], "text")
    return rows.split(by=options.split, seed=model.seed)
