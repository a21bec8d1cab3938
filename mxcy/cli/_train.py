"""Train a model on a file, and save it."""

import argparse
from pathlib import Path
from typing import Any

from mxcy.cli._options import whole_number
from mxcy.recommend._clicks import is_libsvm, read_training_clicks
from mxcy.recommend._folder import check_destination
from mxcy.recommend._models import DEFAULT_DIMS, ClickModel, RatingModel
from mxcy.recommend._ratings import read_ratings
from mxcy.recommend._text import InputError, counted, log

LARGEST_DIM = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a table of ratings for mf; a table or a LibSVM file for fm and linear")
    add("--model", required=True, choices=("mf", "fm", "linear"), help="mf predicts ratings, the others clicks")
    add("--out", required=True, type=Path, metavar="DIR", help="the model's folder: new, empty, or an older model")
    add("--test", metavar="FILE", help="report metrics on these rows, which play no part in training")
    add("--label", metavar="COL", help="the column to predict, by name or by number from 1")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns for fm or linear to leave out")
    add("--epochs", type=whole_number(1, 10**6), metavar="N", help="passes over the data (default: by validation)")
    dims = ", ".join(f"{dim} for {model}" for model, dim in DEFAULT_DIMS.items())
    add("--dim", type=whole_number(1, LARGEST_DIM), metavar="N", help=f"the length of a factor (default: {dims})")
    add("--seed", type=whole_number(0, 2**32 - 1), default=0, metavar="N", help="the random seed (default: 0)")


def run(options: argparse.Namespace) -> None:
    if options.ignore and options.model == "mf":
        raise InputError("--ignore does not apply to mf, which reads only the user, the item and the rating.")
    if options.dim and options.model == "linear":
        raise InputError("--dim does not apply to linear, which has no factors.")
    check_destination(options.out)
    model, rows, summary = _read_ratings(options) if options.model == "mf" else _read_clicks(options)
    # A bad test file should not cost a training run.
    test_rows: Any = model.read(options.test, labelled=True) if options.test else None
    log.info(f"{options.file}: {summary}.")
    model.fit(rows, options.epochs, options.seed)
    model.save(options.out)
    log.info(f"Saved the model in {options.out}.")
    if test_rows is not None:
        log.info(f"Test {model.evaluate(test_rows)}.")


def _read_ratings(options: argparse.Namespace) -> tuple[RatingModel, Any, str]:
    if is_libsvm(options.file):
        raise InputError(f"{options.file} is a LibSVM file, and mf reads a table of ratings. Use fm or linear.")
    ratings = read_ratings(options.file, label=options.label)
    users, items = counted(len(ratings.users.words), "user"), counted(len(ratings.items.words), "item")
    scale = f"from {ratings.values.min():g} to {ratings.values.max():g}"
    summary = f"{counted(len(ratings.values), 'rating')} {scale}, by {users} of {items}"
    return RatingModel.untrained(ratings, options.dim, options.label), ratings, summary


def _read_clicks(options: argparse.Namespace) -> tuple[ClickModel, Any, str]:
    clicks, schema = read_training_clicks(options.file, options.label, options.ignore)
    if clicks.labels.min() == clicks.labels.max():
        raise InputError(f"{options.file}: every row has the same label, so there is nothing to learn.")
    if not len(clicks.keys):
        raise InputError(f"{options.file}: no row has a feature.")
    model = ClickModel.untrained(options.model, clicks, schema, options.dim)
    rows, features = counted(len(clicks.labels), "row"), counted(len(model.keys), "feature")
    summary = f"{rows}, {clicks.labels.mean():.1%} positive, with {features}"
    if schema:
        numeric = sum(field.deciles is not None for field in schema.fields)
        summary += f" from {counted(numeric, 'column')} of numbers and {len(schema.fields) - numeric} of categories"
        summary += f". The label is column {schema.label_name!r}" if schema.named else ""
    return model, clicks, summary
