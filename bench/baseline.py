"""The commit that the suite compares with, and the rule for what counts as worse.

No figure carries over from one processor to another. So the baseline is code, and is measured on the same machine.
"""

import io
import json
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
TRIES, TURNS = 3, 5
# A figure this close to its record needs no second look.
MOST_DRIFT = 1.04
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


def majority(ratios, count):
    """Return the median of `count` of `ratios`, or of fewer once it is settled on which side of the limit that is."""
    seen = []
    while max(above := sum(ratio > MOST_TIME for ratio in seen), len(seen) - above) <= count // 2:
        seen.append(next(ratios))
    return statistics.median(seen)


def slowdown(first, recorded, ours, theirs):
    """Return our time over the baseline's. `ours()` and `theirs()` measure again what `first` and `recorded` did.

    A record may stem from a busy moment, and then hides a slowdown. So unless the two agree, it is taken again, and the
    lower one counts. What still looks slower is measured in turns with the baseline.
    """
    if not 1 / MOST_DRIFT <= first.value / recorded.value <= MOST_DRIFT and first.value <= recorded.value * MOST_TIME:
        recorded = min(recorded, theirs(), key=lambda figure: figure.value)
    if first.value <= recorded.value * MOST_TIME:
        return first.value / recorded.value
    if (again := majority(iter(lambda: ours().value / recorded.value, None), TRIES)) <= MOST_TIME:
        return again
    return majority(iter(lambda: ours().value / theirs().value, None), TURNS)


def processor():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"^model name\s*: (.*)", details.read_text(), re.MULTILINE)
    return named[1] if named else platform.machine()


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout


class Baseline:
    """A commit's build under `build/baselines`, with the figures that it has given so far."""

    def __init__(self, revision, scale):
        chosen = (revision, "--") if revision else ("--", "bench/baseline.txt")
        self.commit, self.scale = git("log", "-1", "--format=%h", *chosen).decode().strip(), scale
        self.folder = ROOT / "build" / "baselines" / self.commit
        self.file = self.folder / re.sub(r"[^\w.]+", "-", f"{processor()} {scale:g}.json")
        self.figures = read_figures(self.file)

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

    def measure(self, tests):
        """Run the tests of these ids on the baseline, and keep their figures. One that cannot run there has none."""
        (selection := self.folder / "selection.txt").write_text("\n".join(tests))
        options = ["--benchmark", f"--benchmark-scale={self.scale}", f"--benchmark-record={self.file}"]
        with (self.folder / "output.txt").open("w") as output:
            command = [sys.executable, "-m", "pytest", "-q", *options, f"@{selection}"]
            subprocess.run(command, cwd=self.folder, env=os.environ | {"PYTHONPATH": str(self.folder)}, stdout=output)
        self.figures = read_figures(self.file)

    def measured(self, test):
        self.measure([test])
        return self.figures[test]


def read_figures(file):
    return {test: Figure(*figure) for test, figure in json.loads(file.read_text()).items()} if file.exists() else {}


def add_figures(file, figures):
    file.write_text(json.dumps(read_figures(file) | figures))
