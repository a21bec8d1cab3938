"""Starting MPI jobs that stay on this machine."""

import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.processes import PATIENCE, ROOT

TRANSPORTS = {
    "memory": {"UCX_TLS": "self,sm"},
    "tcp": {
        "MPIR_CVAR_CH4_NETMOD": "ofi",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "lo",
        "MPIR_CVAR_NOLOCAL": "1",
        "UCX_TLS": "self,sm",
    },
}
MPIEXEC = Path(sys.executable).with_name("mpiexec")


@functools.cache
def only_loopback():
    """Return what starts a command in a network namespace with nothing but loopback, where one can be made."""
    for flags in ("-n", "-rn") if shutil.which("unshare") and shutil.which("ip") else ():
        prefix = ["unshare", flags, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            return prefix
    return []


def launch(ranks, *arguments, transport="memory", cwd=ROOT, patience=PATIENCE, python=sys.executable):
    """Run Python with `arguments` on each rank, and return the finished process."""
    command = [*only_loopback(), MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", ranks, python]
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    settings = {"PYTHONPATH": paths, "MXCY_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **TRANSPORTS[transport]}
    # Otherwise each of the many ranks might compile all of mxcy again.
    settings["PYTHONDONTWRITEBYTECODE"] = ""
    with subprocess.Popen(
        list(map(str, [*command, *arguments])),
        env=os.environ | settings,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            out, err = job.communicate(timeout=patience)
        except BaseException:
            # On this signal the launcher ends its ranks, which it could not do if it were killed.
            job.send_signal(signal.SIGTERM)
            raise
    return subprocess.CompletedProcess(job.args, job.returncode, out, err)


def run(ranks, function, *arguments, **options):
    """Call a function of `tests.distributed.ranks` on each rank."""
    return launch(ranks, "-m", "tests.distributed.ranks", function, *arguments, **options)
