import json
import lzma
import os
import subprocess
from pathlib import Path

import pytest

import mxcy as mx
from tests.comparison import models, observing
from tests.comparison.calls import CALLS

ROOT = Path(__file__).parents[2]
RECORDING = Path(__file__).with_name("from_mxnet.json.xz")
# Each writes the answers that the tests beside it read.
OTHER_RECORDERS = """data.programs gluon.networks gluon.programs np.expressions np.programs older.programs
    operators.boxes optimizer_runs.runs symbol_models"""
# One thread, so that a process can fork, and a crash comes in the call that causes it.
SETTINGS = {
    "MXNET_ENGINE_TYPE": "NaiveEngine",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MXNET_SUBGRAPH_BACKEND": "NONE",
    "DMLC_LOG_STACK_TRACE_DEPTH": "1",
}


def run(python, module, *arguments):
    command = [python, "-m", f"tests.{module}", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | SETTINGS, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:].decode(errors="replace")


@pytest.fixture(scope="session")
def answers(request, tmp_path_factory):
    """What MXNet gives. The groups "our graphs" and "our models" are there only with `--mxnet`."""
    python, renew = request.config.getoption("mxnet"), request.config.getoption("renew")
    if python is None:
        assert not renew, "--renew needs --mxnet"
        return json.loads(lzma.decompress(RECORDING.read_bytes()))
    folder = tmp_path_factory.mktemp("exchange")
    graphs = {
        name: observing.observe(mx, lambda call=call: observing.graph(mx, call))
        for name, call in CALLS.items()
        if not call.updates
    }
    (folder / "graphs.json").write_text(
        json.dumps({key: text for key, text in graphs.items() if isinstance(text, str)})
    )
    for name in models.MODELS:
        observing.observe(mx, lambda name=name: models.export(mx, name, folder))
    run(python, "comparison.record", folder)
    found = json.loads((folder / "answers.json").read_text())
    if renew:
        kept = {group: found[group] for group in found if not group.startswith("our ")}
        RECORDING.write_bytes(lzma.compress(json.dumps(kept, separators=(",", ":")).encode()))
        for module in OTHER_RECORDERS.split():
            run(python, module)
    return found
