"""Train a model on a file, and save it."""

import argparse
import dataclasses
import logging
from pathlib import Path
from typing import Any

from mxcy import recommend
from mxcy.cli import _files
from mxcy.cli._options import add_columns, add_count, context, refuse, whole_number
from mxcy.cli._output import described, print_json
from mxcy.cli._plot import Plot
from mxcy.recommend._model import LARGEST_DIM
from mxcy.recommend._saved import check_destination
from mxcy.recommend._text import log

# These go to the model under the same names.
MODEL_OPTIONS = (
    "epochs",
    "dim",
    "seed",
    "learning_rate",
    "regularization",
    "batch_size",
    "min_count",
    "max_features",
    "kvstore",
)
STORES = ("dist_sync", "dist_device_sync", "dist_async")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a table, a LibSVM or libffm file, or text for skipgram; - is standard input")
    add("--model", required=True, choices=sorted(recommend.models()), metavar="NAME", help="one of %(choices)s")
    add("--out", required=True, type=Path, metavar="DIR", help="the model's folder: new, empty, or an older model")
    add("--resume", action="store_true", help="go on with the same command, which was cut off")
    add("--kvstore", choices=STORES, help="under mpiexec, how the ranks share their steps")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns for a click model to skip")
    for side in ("user", "item"):
        add(f"--{side}-features", metavar="FILE", help=f"for two-tower, a table that describes each {side}")
    add("--ctx", type=context, metavar="DEVICE", help="where to train: cpu, gpu or gpu:N (default: cpu)")
    add_columns(parser)

    add = parser.add_argument_group("settings", "Without --epochs, validation chooses those left open.").add_argument
    add("--epochs", type=whole_number(1, 10**6), metavar="N", help="passes over the data")
    add("--dim", type=whole_number(1, LARGEST_DIM), metavar="N", help="the length of a vector of factors")
    add("--learning-rate", type=float, metavar="X", help="the size of a step")
    add("--regularization", type=float, metavar="X", help="the strength of the penalty")
    add("--batch-size", type=int, metavar="N", help="the rows in a step")
    add("--min-count", type=int, metavar="N", help="how often a click feature or a word must occur")
    add("--max-features", type=int, metavar="N", help="the most features that a click model has weights for")
    add("--seed", type=whole_number(0, 2**32 - 1), default=0, metavar="N", help="the random seed (default: 0)")

    results = parser.add_argument_group("results")
    add = results.add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", help="report metrics on these rows, which play no part in training")
    add("--split", choices=("random", "user", "time", "last"), help="keep a fifth of FILE, or last rows, as the test")
    add_count(results, "the length of the rankings that are tested")
    results.add_argument("--json", action="store_true", help="print the settings, curves and metrics as JSON")
    results.add_argument("--plot", type=Path, metavar="FILE", help="draw the learning curves: .png, .svg or .pdf")
    results.add_argument("--word2vec", type=Path, metavar="FILE", help="write skipgram's vectors; binary if .bin")


def run(options: argparse.Namespace) -> None:
    # All that can be wrong with the command is found first, so that it does not cost a training run.
    if options.kvstore and "-" in (options.file, options.test):
        raise recommend.InputError(
            "With --kvstore each rank reads its part of the rows, so they cannot come from standard input."
        )
    model = _new_model(options)
    if is_helper := model._team.rank > 0:
        log.setLevel(logging.ERROR)
    _check_outputs(options)
    plot = options.plot and Plot(options.plot)
    rows, test_rows = _read(model, options)
    share = f"; {rows.mean_label():.1%} are positive" if isinstance(rows, recommend.ClickLog) else ""
    log.info(f"{options.file}: {rows!r}{share}.")
    model.fit(rows, checkpoint=options.out, resume=options.resume)
    if is_helper:
        if isinstance(test_rows, recommend.ClickLog):
            model.evaluate(test_rows)  # Each rank scores its own part.
        return
    log.info(f"Saved the model in {options.out}.")
    report = {"model": model.name, "options": model.options, "setting": model.setting}
    report["history"] = list(map(dataclasses.asdict, model.history))
    if plot:
        plot.draw(model)
    if options.word2vec:
        model.export_word2vec(options.word2vec, binary=options.word2vec.suffix == ".bin")
    if test_rows is not None:
        metrics = model.evaluate(test_rows, **({"k": options.k} if options.k else {}))
        log.info(f"Test {metrics!r}.")
        report |= described(metrics)
    if options.json:
        print_json(report)


def _new_model(options: argparse.Namespace) -> Any:
    kind: Any = recommend.models()[options.model]
    accepted = {field.name for field in dataclasses.fields(kind)}
    refuse(options, [name for name in MODEL_OPTIONS if name not in accepted], kind.name)
    for owner, names in (
        (recommend.TwoTower, ["user_features", "item_features"]),
        (recommend.SkipGram, ["word2vec"]),
        (recommend.Recommender, ["k"]),
    ):
        if not issubclass(kind, owner):
            refuse(options, names, kind.name)
    if issubclass(kind, recommend.SkipGram) and options.split == "last":
        raise recommend.InputError("skipgram is tested on neighbours, and one last row has none. Use --split time.")
    if not (options.test or options.split):
        refuse(options, ["k"], "training without --test or --split")
    given = {name: value for name in MODEL_OPTIONS if (value := getattr(options, name)) is not None}
    return kind(ctx=options.ctx, **given)


def _check_outputs(options: argparse.Namespace) -> None:
    check_destination(options.out)
    for path in filter(None, (options.plot, options.word2vec)):
        if path.is_dir() or not (path.parent.is_dir() or path.parent == options.out):
            raise recommend.InputError(f"{path} cannot be written: it is a folder, or its folder does not exist.")


def _read(model: recommend.Model, options: argparse.Namespace) -> tuple[Any, Any]:
    """Return the rows to train on, and those to test on or None."""
    rows = _files.read_training(model, options)
    test_rows = _files.read_test(model, options, rows) if options.test else None
    if isinstance(rows, recommend.Sequences):
        refuse(options, ["split"], "text")
    if options.split:
        rows, test_rows = rows.split(by=options.split, seed=options.seed)
    if options.user_features or options.item_features:
        files = options.user_features, options.item_features
        rows = rows.with_features(*(path and recommend.read_features(path) for path in files))
    return rows, test_rows
