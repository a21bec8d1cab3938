"""Running a program in an interpreter of its own, for what would end or disturb the test process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
PREAMBLE = "import os, signal, sys, threading\nimport numpy as np\nimport mxcy as mx\nfrom mxcy import nd\n"
# Only a hang reaches this.
PATIENCE = 120


def output_of(program, cwd=ROOT, preamble=PREAMBLE, **environment):
    """Return the words that `program` prints. It must end well, and write nothing to standard error."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", preamble + textwrap.dedent(program)],
        env=os.environ | {"PYTHONPATH": paths} | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0 and not done.stderr, f"exit status {done.returncode}\n{done.stderr}"
    return done.stdout.split()
