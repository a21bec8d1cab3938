"""The commit that the suite compares with, and the rule for what counts as worse.

No figure carries over from one processor to another. So the baseline is code, and is measured on the same machine.
"""

import contextlib
import io
import json
import multiprocessing
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
# Halfway to a slowdown of 30%, so that noise is as unlikely to hide one as to feign one.
MOST_TIME, MOST_MEMORY = 1.15, 1.05
# Nearly all tests are unchanged, so passing is made the quicker, and failing the surer.
LEAD_TO_PASS, LEAD_TO_FAIL, MOST_TURNS = 3, 4, 11
# A turn between this and the limit counts for neither.
EVEN_TIME = 1.07
# The baseline runs this tree's benchmarks, on its own mxcy.
BENCHMARKS = ("bench", "tests", "examples", "conftest.py")


class Figure(NamedTuple):
    """A number of which less is better. `noise` is its relative spread, and None for one that is counted."""

    value: float
    noise: float | None = None

    @classmethod
    def of_rounds(cls, seconds, reference_seconds):
        """Return the typical ratio between timings that were taken in turns, in which the machine's drift cancels."""
        ratios = [ours / theirs for ours, theirs in zip(seconds, reference_seconds, strict=True)]
        low, middle, high = statistics.quantiles(ratios, n=4)
        return cls(middle, (high - low) / middle)


def slowdown(first, ours, theirs):
    """Return our time over the baseline's. `ours()` and `theirs()` run again the test that gave `first`.

    They take turns, since a machine's speed drifts even against the reference, until one verdict leads clearly.
    """
    ratios = [first.value / theirs().value]
    while len(ratios) < MOST_TURNS and -LEAD_TO_PASS < _lead(ratios) < LEAD_TO_FAIL:
        ratios.append(ours().value / theirs().value)
    return statistics.median(ratios)


def _lead(ratios):
    return sum((ratio > MOST_TIME) - (ratio <= EVEN_TIME) for ratio in ratios)


def growth(ours, theirs):
    """Return the ratio of two counted figures, which may both be 0."""
    return 1 if ours.value == theirs.value else ours.value / theirs.value


def processor():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"^model name\s*: (.*)", details.read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout


class Baseline:
    """A commit's build under `build/baselines`."""

    def __init__(self, revision):
        chosen = (revision, "--") if revision else ("--", "bench/baseline.txt")
        self.commit = git("log", "-1", "--format=%h", *chosen).decode().strip()
        self.folder = ROOT / "build" / "baselines" / self.commit

    def build(self):
        if not (self.folder / "built").exists():
            with tarfile.open(fileobj=io.BytesIO(git("archive", self.commit))) as archive:
                archive.extractall(self.folder, filter="data")
            subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=self.folder, check=True)
            (self.folder / "built").touch()
        for name in BENCHMARKS:
            if (ROOT / name).is_dir():
                shutil.rmtree(self.folder / name, ignore_errors=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, self.folder / name)


@contextlib.contextmanager
def measuring(folder, tests, options, log):
    """Start pytest in a tree, and yield the function that has it run one of `tests` and returns the figure."""
    connection, theirs = multiprocessing.Pipe()
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", "--benchmark", *options]
    command += [f"--benchmark-serve={theirs.fileno()}", *dict.fromkeys(test.partition("::")[0] for test in tests)]
    with log.open("w") as output, theirs:
        environment = os.environ | {"PYTHONPATH": str(folder)}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, pass_fds=[theirs.fileno()])

    def measured(test):
        with contextlib.suppress(EOFError, OSError):
            connection.send(test)
            if figure := connection.recv():
                return figure
        raise LookupError(f"It does not run in {folder}: see {log}. For a new benchmark, move the baseline.")

    with process, connection:
        # The answer comes once it has collected its tests, which must not go on while another is timed.
        with contextlib.suppress(LookupError):
            measured("")
        yield measured


def read_figures(file):
    return {test: Figure(*figure) for test, figure in json.loads(file.read_text()).items()} if file.exists() else {}


def add_figures(file, figures):
    file.write_text(json.dumps(read_figures(file) | figures))
