"""Starting MPI jobs that stay on this machine."""

import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.distributed.hosts import LINK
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


def start_job(ranks, *arguments, transport="memory", cwd=ROOT, python=sys.executable, hosts=None, **environment):
    """Start Python with `arguments` on each rank. They are dealt out in turn to `hosts`, a `Hosts`, if there is one."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    settings = {"PYTHONPATH": paths, "MXCY_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **TRANSPORTS[transport]}
    # Otherwise each of the many ranks might compile all of mxcy again.
    settings["PYTHONDONTWRITEBYTECODE"] = ""
    if hosts is None:
        command = [*only_loopback(), MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1"]
    else:
        command = [*hosts.on(0), MPIEXEC, "-launcher", "ssh", "-launcher-exec", hosts.ssh, "-wdir", cwd]
        command += ["-hosts", ",".join(hosts.addresses), "-localhost", hosts.addresses[0]]
        # The launcher would pass on its own TMPDIR.
        settings |= TRANSPORTS["tcp"] | {"FI_TCP_IFACE": LINK, "MPIR_CVAR_NOLOCAL": "0"} | environment
        command += ["-genvlist", ",".join(settings)]
    return subprocess.Popen(
        list(map(str, [*command, "-n", ranks, python, *arguments])),
        env=os.environ | settings | environment,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(job, patience=PATIENCE):
    """Wait for a job, and return the finished process."""
    try:
        out, err = job.communicate(timeout=patience)
    except BaseException:
        # On this signal the launcher ends its ranks, which it could not do if it were killed.
        job.send_signal(signal.SIGTERM)
        raise
    return subprocess.CompletedProcess(job.args, job.returncode, out, err)


def launch(ranks, *arguments, patience=PATIENCE, **options):
    """Run a job to its end. See `start_job`."""
    return finish(start_job(ranks, *arguments, **options), patience)


def run(ranks, function, *arguments, **options):
    """Call a function of `tests.distributed.ranks` on each rank."""
    return launch(ranks, "-m", "tests.distributed.ranks", function, *arguments, **options)
