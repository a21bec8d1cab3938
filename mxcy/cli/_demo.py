"""Train on generated ratings."""

import argparse
import tempfile
from pathlib import Path

from mxcy.cli import _train
from mxcy.recommend import _demo
from mxcy.recommend._text import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has no options."""


def run(options: argparse.Namespace) -> None:
    log.info("This demo trains on generated ratings, from a fixed seed. They are not real data.")
    with tempfile.TemporaryDirectory(prefix="mxcy-demo-") as folder:
        train, test, model = (Path(folder, name) for name in ("train.csv", "test.csv", "model"))
        _demo.write_ratings(train, test)
        parser = argparse.ArgumentParser()
        _train.add_arguments(parser)
        _train.run(parser.parse_args([str(train), "--model", "mf", f"--out={model}", f"--test={test}"]))
    log.info("The demo's files are deleted. For ratings of your own: mxcy train ratings.csv --model mf --out model")
