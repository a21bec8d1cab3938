"""Reading a file as the kind of data that a model takes."""

import argparse
from typing import Any

from mxcy import recommend
from mxcy.cli._options import refuse
from mxcy.recommend._clicks.layout import TABLE
from mxcy.recommend._clicks.reading import format_of, read_like
from mxcy.recommend._sequences import is_named_like_a_table
from mxcy.recommend._source import Source

COLUMNS = ("user", "item", "rating", "time", "sep")


def read_training(model: recommend.Model, options: argparse.Namespace) -> Any:
    """Return the rows of the training file. Those that skipgram makes sequences of are still interactions."""
    columns, kvstore = _given(options), options.kvstore
    if isinstance(model, recommend.ClickModel):
        refuse(options, ["item"], f"{model.name}, for which every column is a feature")
        label = columns.pop("rating", None)
        return recommend.read_clicks(options.file, label, ignore=options.ignore, kvstore=kvstore, **columns)
    refuse(options, ["ignore"], f"{model.name}, which reads only the columns that it needs")
    if isinstance(model, recommend.SkipGram):
        return _read_for_skipgram(options.file, columns, kvstore)
    source = Source(options.file, model._team)
    if not options.sep and (format := format_of(source)) != TABLE:
        cause = f"{source.name} is a {format} file, and {model.name} reads a table of users and items"
        raise recommend.InputError(f"{cause}. Use fm or linear.")
    columns.setdefault("rating", True if isinstance(model, recommend.MF) else None)
    columns.setdefault("time", None if options.split else False)
    return recommend.read_interactions(source, **columns)


def read_test(model: Any, options: argparse.Namespace, training: Any) -> Any:
    """Return the rows of the test file, before the model is trained."""
    columns = _given(options)
    if isinstance(model, recommend.ClickModel):
        return read_like(training.layout, Source(options.test, model._team), True, options.sep)
    if isinstance(model, recommend.SkipGram):
        return _read_for_skipgram(options.test, columns, options.kvstore)
    defaults: dict[str, Any] = {"rating": isinstance(model, recommend.MF), "time": False}
    return recommend.read_interactions(options.test, kvstore=options.kvstore, **defaults | columns)


def read_for(model: Any, options: argparse.Namespace, labelled: bool) -> Any:
    """Return the rows of a file for a trained model, which remembers how its training file was read."""
    columns = _given(options)
    if isinstance(model, recommend.ClickModel):
        refuse(options, COLUMNS[:-1], f"{model.name}, which finds the columns of its training file")
        return model.read(options.file, labelled, options.sep)
    if isinstance(model, recommend.SkipGram):
        return model.read(options.file, **columns)
    return model.read(options.file, **{"rating": labelled and isinstance(model, recommend.MF)} | columns)


def _given(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in COLUMNS if (value := getattr(options, name)) is not None}


def _read_for_skipgram(path: str, columns: dict[str, Any], kvstore: str | None) -> Any:
    if columns or is_named_like_a_table(path):
        return recommend.read_interactions(path, kvstore=kvstore, **columns)
    return recommend.read_sequences(path, kvstore=kvstore)
