"""Making the failure of one rank the end of its job. Otherwise the other ranks would wait for it for ever."""

import atexit
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

# What launchers tell a rank of the size of its job: MPICH's and Intel's, Open MPI's, MVAPICH's, and Slurm's srun.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def was_launched_with_others() -> bool:
    return any(os.environ.get(name, "1") != "1" for name in _SIZE_VARIABLES)


def _end_by_signal(status: int) -> None:
    """Until MPI is started, its launcher overlooks a rank that exits, but not one that a signal ends."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTERM)


class Guard:
    """Watches for an uncaught exception, and for `sys.exit` with a status other than 0."""

    def __init__(self) -> None:
        # What a job replaces once it has started.
        self.rank = f"rank {os.environ.get('PMI_RANK')} of {os.environ.get('PMI_SIZE')}"
        self.end_all: Callable[[int], None] = _end_by_signal
        self.leave: Callable[[], None] | None = None
        # Of the latest `sys.exit`, since Python does not tell it to the functions that run at exit.
        self.status: Any = None
        self._pid: int | None = None

    def watch(self) -> None:
        if self._pid == os.getpid():
            return
        self._pid, report, exit_ = os.getpid(), sys.excepthook, sys.exit

        def report_and_abort(kind: type[BaseException], error: BaseException, trace: Any) -> None:
            report(kind, error, trace)
            self.abort(f"raised {kind.__name__}")

        def note_and_exit(status: Any = None, /) -> Any:
            self.status = status
            exit_(status)

        sys.excepthook, sys.exit = report_and_abort, note_and_exit
        # After the engine's own function, so that this one runs while the engine still works.
        atexit.register(self._at_exit)

    def abort(self, reason: str, status: int = 1) -> None:
        """End every rank now. A forked child is no rank, and only ends itself in the usual way."""
        if self._pid != os.getpid():
            return
        sys.stderr.write(f"mxcy: {self.rank} {reason}, which ends the job.\n")
        sys.stderr.flush()
        sys.stdout.flush()
        # The launcher drops the output that it has not passed on by the time that it ends the ranks.
        time.sleep(0.2)
        self.end_all(status)

    def _at_exit(self) -> None:
        if self.status:
            self.abort(f"exited with the status {self.status!r}", self.status if isinstance(self.status, int) else 1)
        elif self.leave is not None and self._pid == os.getpid():
            self.leave()


GUARD = Guard()
if os.environ.get("PMI_SIZE", "1") != "1":
    GUARD.watch()
