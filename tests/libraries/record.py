"""Renew the recordings: `python -m tests.libraries.record [LIBRARY ...]`, with MXNet 1.9.1 and the libraries."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.libraries.common import LIBRARIES, mx, programs_on, recording_of, results

SETTINGS = {"OMP_NUM_THREADS": "1", "MXNET_SUBGRAPH_BACKEND": "NONE", "MXNET_STORAGE_FALLBACK_LOG_VERBOSE": "0"}
# With oneDNN, MXNet's max pooling has a wrong gradient outside training mode. Without, its RNN operator fails.
WITHOUT_ONEDNN = {"cv"}


def record(library):
    assert mx.__name__ == "mxnet", "Run this with MXNet itself."
    lines = []
    for name, program in programs_on(library).items():
        with tempfile.TemporaryDirectory() as folder:
            lines.append(f"{json.dumps(name)}: {json.dumps(results(program, Path(folder)), separators=(',', ':'))}")
    recording_of(library).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for library in sys.argv[1:] or LIBRARIES:
        settings = SETTINGS | {"MXNET_MKLDNN_ENABLED": str(int(library not in WITHOUT_ONEDNN))}
        program = f"from tests.libraries.record import record; record({library!r})"
        subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
