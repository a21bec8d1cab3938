"""Check a GPU in stages: `python -m tools.gpu_check [STAGE ...]`. Each ends within 8 minutes, and needs no network.

Results are written as they come. A test that hangs, crashes or breaks the CUDA context costs only itself, since its
process is replaced. Whatever was skipped or not reached is listed.
"""

import argparse
import collections
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
TESTS = Path("tests", "gpu")
MOST_WORKERS = 12
# The stages leave themselves time to start and to report.
SECONDS = 450
GOOD, SKIPPED = "passed", "skipped"


class Stage(NamedTuple):
    """Files of tests, which several processes share unless they run `alone`. `tool` is compute-sanitizer's."""

    files: list[str]
    seconds: float = SECONDS
    test_seconds: float = 90
    alone: bool = False
    tool: str | None = None
    environment: dict[str, str] = {}


# Without the pool, each array has an allocation of its own, whose end the sanitizer knows.
SANITIZED = {"test_seconds": 200, "environment": {"MXCY_UNPOOLED_GPU_TESTS": "1"}}
# racecheck reports hazards within the float16 kernels of cuBLAS itself.
NOT_OURS = {"racecheck": ["--kernel-name-exclude", "kns=nvjet_"]}
SHARED_MEMORY = ["test_dense.py", "test_tiles.py"]
STAGES = {
    "first": Stage(["test_first_kernels.py"], seconds=110, test_seconds=60),
    "operators": Stage(["test_operators.py", "test_behaviours.py"]),
    # These measure the GPU's free memory.
    "arrays": Stage(["test_arrays.py"], alone=True),
    "training": Stage([]),
    "large": Stage(["test_large.py"], alone=True, test_seconds=150, environment={"MXCY_LARGE_GPU_TESTS": "1"}),
    "memcheck": Stage(["test_first_kernels.py", "test_sparse.py", *SHARED_MEMORY], tool="memcheck", **SANITIZED),
    "racecheck": Stage(["test_first_kernels.py", *SHARED_MEMORY], tool="racecheck", **SANITIZED),
}
# All other files, but for the one that needs no GPU.
STAGES["training"].files.extend(
    sorted(
        {path.name for path in (ROOT / TESTS).glob("test_*.py")}
        - {"test_compilers.py", *(name for stage in STAGES.values() if not stage.tool for name in stage.files)}
    )
)
BENCHMARKS = "benchmarks"


def run_until(deadline: float, command: list[str], log: Path, environment: dict[str, str]) -> int | None:
    """Return a command's status, or None if it had to be ended."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, env=os.environ | environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        return process.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def outcomes_in(*paths: Path) -> dict[str, list[str]]:
    """Return the latest outcome of each test, with its reason. `tools.gpu_check_plugin` writes these files."""
    lines = (line for path in paths if path.exists() for line in path.read_text().splitlines(keepends=True))
    return {test: outcome for test, *outcome in (json.loads(line) for line in lines if line.endswith("\n"))}


def work(stage: Stage, folder: Path, deadline: float, share: int, shares: int) -> list[str]:
    """Run one share of the tests, in a new process after each that ends early. Return what else went wrong."""
    results, log = folder / f"{share}.jsonl", folder / f"{share}.log"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    command += [
        "-p",
        "tools.gpu_check_plugin",
        f"--check={json.dumps([str(results), share, shares, stage.test_seconds])}",
    ]
    command += ["--continue-on-collection-errors", *(str(TESTS / name) for name in stage.files)]
    if stage.tool:
        command = [
            "compute-sanitizer",
            f"--tool={stage.tool}",
            "--error-exitcode=86",
            *NOT_OURS.get(stage.tool, ()),
            *command,
        ]
    problems, left = [], None
    while True:
        status = run_until(deadline, command, log, stage.environment | {"MXCY_NUM_THREADS": "1"})
        if status == 86:
            problems.append(f"compute-sanitizer has found errors: see {log}")
        before, left = left, [test for test, (outcome, _) in outcomes_in(results).items() if outcome == "not reached"]
        if not results.exists():
            return [*problems, f"pytest did not come to its tests: see {log}"]
        if status is None or not left or left == before:
            return problems


def run_tests(stage: Stage, folder: Path, workers: int) -> tuple[bool, list[str]]:
    """Return whether a stage has passed, and its report."""
    if stage.tool and not shutil.which("compute-sanitizer"):
        return True, ["SKIPPED: compute-sanitizer, of the CUDA toolkit, is not on the PATH"]
    deadline, shares = time.monotonic() + stage.seconds, 1 if stage.alone else workers
    with ThreadPoolExecutor(shares) as pool:
        found = pool.map(lambda share: work(stage, folder, deadline, share, shares), range(shares))
        problems = [problem for each in found for problem in each]
    outcomes = outcomes_in(*folder.glob("*.jsonl"))
    counts = collections.Counter(outcome for outcome, _ in outcomes.values())
    lines = [f"{outcome.upper()}: {test} {why}" for test, (outcome, why) in outcomes.items() if outcome != GOOD]
    is_good = GOOD in counts and counts.keys() <= {GOOD, SKIPPED} and not problems
    return is_good, [", ".join(f"{count} {outcome}" for outcome, count in counts.items()), *problems, *lines]


def run_benchmarks(folder: Path) -> tuple[bool, list[str]]:
    log = folder / "figures.log"
    status = run_until(time.monotonic() + SECONDS, [sys.executable, "-u", "-m", "bench.gpu"], log, {})
    return status == 0, [*log.read_text().splitlines(), *["NOT REACHED: the rest, for lack of time"] * (status is None)]


def describe_gpu() -> str:
    """Return the first GPU's name, or exit. The stages must never fall back on the emulation."""
    program = (
        "import cupy, mxcy as mx; mx.nd.ones(1, mx.gpu()).wait_to_read(); "
        "print(cupy.cuda.runtime.getDeviceProperties(0)['name'].decode(), 'with CuPy', cupy.__version__)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, timeout=60)
    if done.returncode or os.environ.get("MXCY_EMULATE_GPU"):
        sys.exit(f"No GPU is usable, or MXCY_EMULATE_GPU is set.\n{done.stderr}")
    return done.stdout.strip()


def main() -> bool:
    names = [*STAGES, BENCHMARKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"by default all of {', '.join(names)}")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check", help="the folder of the results")
    parser.add_argument("--workers", type=int, default=min(MOST_WORKERS, os.cpu_count() or 1))
    parser.add_argument("--resume", action="store_true", help="keep earlier results, and run what was not reached")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(names):
        parser.error(f"there is no stage {unknown.pop()!r}: choose from {', '.join(names)}")
    gpu, has_failed = describe_gpu(), False
    for name in options.stages or names:
        folder, start = options.out.absolute() / name, time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)
        for path in () if options.resume and name != BENCHMARKS else [*folder.glob("*.jsonl"), *folder.glob("*.log")]:
            path.unlink()
        is_good, lines = run_tests(STAGES[name], folder, options.workers) if name in STAGES else run_benchmarks(folder)
        verdict = "FAILED" if not is_good else "has skips" if any("SKIPPED" in line for line in lines) else "passed"
        report = "\n".join([f"{name}: {verdict}, after {time.monotonic() - start:.0f} s on {gpu}", *lines, ""])
        (folder / "report.txt").write_text(report)
        print(report, flush=True)
        has_failed |= not is_good
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
