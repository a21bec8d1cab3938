"""What a launcher's variables say about the job that this process belongs to. Nothing here starts MPI."""

import os

from mxcy.base import MXNetError
from mxcy.kvstore._early_exit import signal_a_failed_exit

# The innermost launcher comes first: under Slurm, mpiexec starts its own helpers with srun.
_LAUNCHERS = {
    "OMPI_COMM_WORLD_SIZE": "Open MPI's mpiexec",
    "MV2_COMM_WORLD_SIZE": "MVAPICH's launcher",
    "PMI_SIZE": "A launcher of the MPICH family",
    "SLURM_STEP_NUM_TASKS": "srun",
    "DMLC_NUM_WORKER": "MXNet's launch.py",
}
# What MPI has said, once it is started.
_world_sizes: list[int] = []


def _announced() -> tuple[str, int]:
    """Return the variable that gives the job's size, and that size."""
    return next(((name, int(text)) for name in _LAUNCHERS if (text := os.environ.get(name, "")).isdecimal()), ("", 1))


def has_other_ranks() -> bool:
    """Whether the process is one of several that were launched together."""
    return (_world_sizes[0] if _world_sizes else _announced()[1]) > 1


def confirm_world(size: int, library: str) -> None:
    """Take the size that MPI reports, unless that shows that it has not understood the launcher."""
    variable, launched = _announced()
    signal_a_failed_exit(False)
    if variable and size < launched:
        raise MXNetError(
            f"{_LAUNCHERS[variable]} started {launched} processes ({variable}={launched}), but MPI has joined only "
            f"{size}, so they would train separate models. mpi4py has loaded {library}: start the job with that MPI's "
            f"own mpiexec, or with srun and an --mpi option that it supports. For separate jobs, unset {variable}."
        )
    _world_sizes.append(size)


if _announced()[0] == "PMI_SIZE" and has_other_ranks():
    signal_a_failed_exit(True)
