"""Add an approximate index to a model with vectors, which speeds up rankings of a large catalogue."""

import argparse

from mxcy import recommend
from mxcy.cli._options import add_folder, method
from mxcy.cli._output import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    purpose = "the share of the exact top 10 to find; 1 removes the index (default: %(default)s)"
    parser.add_argument("--recall", type=float, default=0.95, metavar="X", help=purpose)


def run(options: argparse.Namespace) -> None:
    build_index = method(recommend.load(options.folder), "build_index", "has no items")
    try:
        build_index(options.recall).save(options.folder)
    except ImportError as error:
        raise recommend.InputError(str(error)) from None
    log.info(f"Saved the model in {options.folder}.")
