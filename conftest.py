"""The options of `pytest --benchmark`. They are here because pytest reads only this folder before its arguments."""

from pathlib import Path

import pytest

BENCH = Path(__file__).parent / "bench"


def pytest_addoption(parser):
    add = parser.getgroup("mxcy", "mxcy's regression suite (write these options with '=')").addoption
    add("--benchmark", action="store_true", help="Run bench/ instead of tests/, and compare with the baseline.")
    add(
        "--benchmark-against", metavar="COMMIT", help="The baseline, in place of the one that bench/baseline.txt marks."
    )
    add("--benchmark-record", type=Path, metavar="FILE", help="Compare with nothing, and add the figures to this file.")
    add("--benchmark-serve", type=int, metavar="FD", help="For the suite itself: run the tests that this socket names.")
    add("--benchmark-scale", type=float, default=1.0, metavar="FACTOR", help="Shrink the work, for a quick trial.")
    add("--benchmark-slow", type=float, default=1.0, metavar="FACTOR", help="Stretch each step, to see the suite fail.")
    add(
        "--benchmark-python",
        action="append",
        default=[],
        metavar="PEER=PYTHON",
        help="The interpreter that has the peer 'mxnet', 'torch' or 'recsys'. By default, this one is tried.",
    )
    add("--benchmark-ratings", metavar="FILE", help="The ratings.csv of ml-latest-small, for the recommenders' race.")
    add("--benchmark-report", type=Path, metavar="FOLDER", help="Put the peers' figures into performance.md there.")


def pytest_configure(config):
    if config.getoption("--benchmark") and config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = [str(BENCH)]


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.is_relative_to(BENCH) and not config.getoption("--benchmark") else None
