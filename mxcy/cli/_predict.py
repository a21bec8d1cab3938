"""Print a rating, a score or a probability for each data row of a file."""

import argparse
import sys

from mxcy import recommend
from mxcy.cli._options import add_columns, add_folder, reading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("file", metavar="FILE", help="rows like those of the training file, with or without the label")
    add_columns(parser)


def run(options: argparse.Namespace) -> None:
    model = recommend.load(options.folder)
    for block in model.predict_blocks(model.read(options.file, labelled=False, **reading(options))):
        sys.stdout.writelines(map("{:.7g}\n".format, block.tolist()))
