"""Train a saved model further on new rows."""

import argparse
from pathlib import Path

from mxcy import recommend
from mxcy.cli._options import add_columns, add_folder, reading, whole_number
from mxcy.cli._output import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add = parser.add_argument
    add("file", metavar="FILE", help="the new rows, like those of the training file")
    add("--out", type=Path, metavar="DIR", help="where the result goes (default: in place of the model)")
    add("--epochs", type=whole_number(1, 10**6), metavar="N", help="passes over the rows (default: as in training)")
    add("--item-features", metavar="FILE", help="a table that describes new items, or known ones anew")
    add_columns(parser)


def run(options: argparse.Namespace) -> None:
    recommend.check_destination(out := options.out or options.folder)
    model, columns = recommend.load(options.folder), reading(options)
    features = columns.pop("item_features", None)
    rows = model.read(options.file, **columns)
    if features:
        if not isinstance(rows, recommend.Interactions):
            raise recommend.OptionError("item_features", model.name)
        rows = rows.with_features(items=recommend.read_features(features, encoding=options.encoding))
    log.info(f"{options.file}: {rows!r}.")
    model.partial_fit(rows, options.epochs).save(out)
    log.info(f"Saved the model in {out}.")
