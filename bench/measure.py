"""Time one workload in one library, in a process of its own: `python -m bench.measure LIBRARY WORKLOAD [SCALE]`."""

import importlib
import itertools
import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench.problems import WORKLOADS, Problem

SECONDS = 2.0
FEWEST_STEPS = 5


class Library(NamedTuple):
    """`package` is what must be installed, and `environment` says whose interpreter is asked for it."""

    title: str
    package: str
    environment: str
    programs: str
    workloads: set[str]


LIBRARIES = {
    "mxcy": Library("mxcy", "mxcy", "mxcy", "programs", set(WORKLOADS)),
    "mxnet": Library("MXNet", "mxnet", "mxnet", "programs", WORKLOADS.keys() - {"attention"}),
    "torch": Library(
        "PyTorch", "torch", "torch", "programs_torch", WORKLOADS.keys() - {"spmm_t", "libsvm", "bags_rowwise"}
    ),
    "fbgemm": Library(
        "FBGEMM",
        "fbgemm_gpu",
        "torch",
        "programs_torch",
        {"mf", "mf_eager", "mf_small", "bags", "bags_rowwise", "dlrm"},
    ),
    "scipy": Library("SciPy", "scipy", "torch", "programs_scipy", {"spmm", "spmm_t"}),
    "sklearn": Library("scikit-learn", "sklearn", "torch", "programs_scipy", {"libsvm"}),
}


class Result(NamedTuple):
    seconds: float
    answer: float
    peak_bytes: int | None
    version: str


def peak_resident_bytes():
    # Not getrusage, whose peak starts at that of the parent process.
    status = Path("/proc/self/status")
    found = status.exists() and re.search(r"VmHWM:\s*(\d+) kB", status.read_text())
    return int(found[1]) * 1024 if found else None


def measure(name, problem, seconds):
    library = LIBRARIES[name]
    package = importlib.import_module(library.package)
    program = getattr(importlib.import_module(f"bench.{library.programs}"), problem.model)
    step = program(package if library.programs == "programs" else name, problem)
    # The same batch again and again, so that the answer shows whether the updates were right.
    for _ in range(3):
        answer = float(step(0))
    times, deadline = [], time.perf_counter() + seconds
    for number in itertools.count(1):
        start = time.perf_counter()
        if start > deadline and len(times) >= FEWEST_STEPS:
            return Result(statistics.median(times), answer, peak_resident_bytes(), package.__version__)
        step(number)
        times.append(time.perf_counter() - start)


def main(name, workload, scale="1"):
    with tempfile.TemporaryDirectory() as folder:
        result = measure(name, Problem(workload, float(scale), folder=folder), SECONDS * min(float(scale), 1))
    print(json.dumps(result._asdict()))


if __name__ == "__main__":
    main(*sys.argv[1:])
