"""Making the failure of one rank the end of its job. Otherwise the other ranks would wait for it for ever."""

import atexit
import builtins
import functools
import os
import signal
import sys
import threading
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


class _Exit(SystemExit):
    """Tells the guard if it ends the program.

    Python has no hook for that, and hides the status from the functions that run at exit. But it reads the `code` of
    the exception once no frame is left.
    """

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "code" and sys._getframe().f_back is None:
            GUARD.status = value
        return value


def _telling(exit: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function like `exit` whose failures raise `_Exit`."""

    @functools.wraps(exit)
    def telling(*arguments: Any, **named: Any) -> Any:
        try:
            return exit(*arguments, **named)
        except SystemExit as error:
            if error.code in (None, 0) or threading.current_thread() is not threading.main_thread():
                raise
            raise _Exit(*error.args) from None

    return telling


@functools.cache
def _watch_exits() -> None:
    for owner, name in ((sys, "exit"), (builtins, "exit"), (builtins, "quit")):
        if hasattr(owner, name):
            setattr(owner, name, _telling(getattr(owner, name)))
    # `python -m mpi4py` sees a plain `raise SystemExit` too. Its own abort would come after this rank has served the
    # others to their end.
    if (runner := sys.modules.get("mpi4py.run")) is not None:
        set_abort_status = runner.set_abort_status

        def note(status: Any) -> None:
            GUARD.status = getattr(status, "code", status)
            set_abort_status(status)

        vars(runner)["set_abort_status"] = note


class Guard:
    """Watches for an uncaught exception, and for an exit with a status other than 0."""

    def __init__(self) -> None:
        # What a job replaces once it has started.
        self.rank = f"rank {os.environ.get('PMI_RANK')} of {os.environ.get('PMI_SIZE')}"
        self.end_all: Callable[[int], None] = _end_by_signal
        self.leave: Callable[[], None] | None = None
        self.status: Any = None
        self._pid: int | None = None

    def watch(self) -> None:
        if self._pid == os.getpid():
            return
        self._pid, report = os.getpid(), sys.excepthook

        def report_and_abort(kind: type[BaseException], error: BaseException, trace: Any) -> None:
            report(kind, error, trace)
            self.abort(f"raised {kind.__name__}")

        sys.excepthook = report_and_abort
        _watch_exits()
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
        if (status := self.status) not in (None, 0):
            self.abort(f"exited with the status {status!r}", status if isinstance(status, int) else 1)
        elif self.leave is not None and self._pid == os.getpid():
            self.leave()


GUARD = Guard()
if os.environ.get("PMI_SIZE", "1") != "1":
    GUARD.watch()
elif was_launched_with_others():
    # In `sys.exit(main())`, the function is looked up before `main` can start a job.
    _watch_exits()
