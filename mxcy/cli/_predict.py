"""Print a rating or a probability for each data row of a file."""

import argparse
import sys
from pathlib import Path

from mxcy.recommend._models import load_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a model's folder")
    add("file", metavar="FILE", help="rows like those of the training file, with or without the label")


def run(options: argparse.Namespace) -> None:
    model = load_model(options.folder)
    predictions = model.predict(model.read(options.file, labelled=False))
    sys.stdout.writelines(f"{value:.7g}\n" for value in predictions.tolist())
