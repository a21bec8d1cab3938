"""The `mxcy` command."""

import argparse
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mxcy.base import MXNetError, __version__
from mxcy.recommend import _demo
from mxcy.recommend._clicks import is_libsvm, read_training_clicks
from mxcy.recommend._folder import check_destination
from mxcy.recommend._models import DEFAULT_DIMS, ClickModel, RatingModel, load_model
from mxcy.recommend._ratings import read_ratings
from mxcy.recommend._text import InputError, counted, log

__all__ = ["main"]

LARGEST_DIM = 4096


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or with the program's, and return its exit status."""
    options = _parser().parse_args(arguments)
    handler, level = logging.StreamHandler(sys.stderr), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        options.run(options)
        sys.stdout.flush()
        return 0
    except BrokenPipeError:
        # The reader has seen enough, as `head` does. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        log.error(f"mxcy: {error.filename}: {error.strerror}." if error.filename else f"mxcy: {error}")
    except (InputError, MXNetError, MemoryError) as error:
        log.error(f"mxcy: {str(error) or 'out of memory.'}")
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 1


def _train(options: argparse.Namespace) -> None:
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


def _predict(options: argparse.Namespace) -> None:
    model = load_model(options.folder)
    predictions = model.predict(model.read(options.file, labelled=False))
    sys.stdout.writelines(f"{value:.7g}\n" for value in predictions.tolist())


def _run_demo(options: argparse.Namespace) -> None:
    log.info("This demo trains on generated ratings, from a fixed seed. They are not real data.")
    with tempfile.TemporaryDirectory(prefix="mxcy-demo-") as folder:
        train, test, model = (Path(folder, name) for name in ("train.csv", "test.csv", "model"))
        _demo.write_ratings(train, test)
        _train(_parser().parse_args(["train", str(train), "--model", "mf", f"--out={model}", f"--test={test}"]))
    log.info("The demo's files are deleted. For ratings of your own: mxcy train ratings.csv --model mf --out model")


def _whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest}")
        return int(text)

    return parse


def _parser() -> argparse.ArgumentParser:
    # Without abbreviations, a new option cannot change what an existing command line means.
    parser = argparse.ArgumentParser("mxcy", description="Train sparse recommenders from files.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"mxcy {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], None], purpose: str) -> Callable[..., object]:
        subparser = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.", allow_abbrev=False)
        subparser.set_defaults(run=run)
        return subparser.add_argument

    add = command("train", _train, "train a model on a file, and save it")
    add("file", metavar="FILE", help="a table of ratings for mf; a table or a LibSVM file for fm and linear")
    add("--model", required=True, choices=("mf", "fm", "linear"), help="mf predicts ratings, the others clicks")
    add("--out", required=True, type=Path, metavar="DIR", help="the model's folder: new, empty, or an older model")
    add("--test", metavar="FILE", help="report metrics on these rows, which play no part in training")
    add("--label", metavar="COL", help="the column to predict, by name or by number from 1")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns for fm or linear to leave out")
    add("--epochs", type=_whole_number(1, 10**6), metavar="N", help="passes over the data (default: by validation)")
    dims = ", ".join(f"{dim} for {model}" for model, dim in DEFAULT_DIMS.items())
    add("--dim", type=_whole_number(1, LARGEST_DIM), metavar="N", help=f"the length of a factor (default: {dims})")
    add("--seed", type=_whole_number(0, 2**32 - 1), default=0, metavar="N", help="the random seed (default: 0)")

    add = command("predict", _predict, "print a rating or a probability for each data row of a file")
    add("folder", type=Path, metavar="DIR", help="a model's folder")
    add("file", metavar="FILE", help="rows like those of the training file, with or without the label")

    command("demo", _run_demo, "train on generated ratings")
    return parser
