"""The workloads in other libraries, each in a process of its own, with its default number of threads."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.measure import LIBRARIES, Result
from bench.problems import WORKLOADS

FIND = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"


def run(*command):
    return subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True, check=False)


@pytest.fixture(scope="session")
def interpreters(pytestconfig):
    """The interpreter of each library that is installed."""
    given = dict(option.partition("=")[::2] for option in pytestconfig.getoption("--benchmark-python"))
    given.pop("recsys", None)
    # Not resolved: a virtual environment's interpreter is a link to one outside it.
    given = {name: os.path.abspath(os.path.expanduser(python)) for name, python in given.items()}
    for name, python in given.items():
        if name not in ("mxnet", "torch") or not os.path.isfile(python) or run(python, "-c", FIND, name).returncode:
            pytest.exit(f"--benchmark-python needs mxnet=PYTHON or torch=PYTHON, and {python} has no {name}.", 4)
    pythons = {name: given.get(library.environment, sys.executable) for name, library in LIBRARIES.items()}
    found = {
        name: each for name, each in pythons.items() if not run(each, "-c", FIND, LIBRARIES[name].package).returncode
    }
    if not found.keys() & {"mxnet", "torch"}:
        pytest.skip("no other library: install the bench extra, or give --benchmark-python")
    return found


@pytest.mark.parametrize("workload", WORKLOADS)
def test_peers_compute_the_same(workload, scale, interpreters, peer_results):
    names = [name for name in interpreters if workload in LIBRARIES[name].workloads]
    if names == ["mxcy"]:
        pytest.skip("none of the installed libraries does this")
    row = {}
    for name in names:
        done = run(interpreters[name], "-m", "bench.measure", name, workload, str(scale))
        assert done.returncode == 0, f"{name} failed:\n{done.stderr}"
        row[name] = Result(**json.loads(done.stdout.splitlines()[-1]))
    answers = {name: result.answer for name, result in row.items()}
    assert answers == pytest.approx(dict.fromkeys(row, answers["mxcy"]), rel=1e-3)
    peer_results[workload] = row
