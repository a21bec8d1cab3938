"""Making the failure of one rank, or of a link, the end of its job. Otherwise the other ranks would wait for ever."""

import atexit
import contextlib
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mxcy.base import MXNetError

_DEFAULT_TIMEOUT = 300
_BEATS_IN_A_TIMEOUT = 10
_SECONDS_TO_ABORT = 5
_BEAT, _LAST_BEAT = b"\0", b"\1"


def timeout_seconds() -> float:
    """Return how long a rank may be silent."""
    text = os.environ.get("MXCY_DIST_TIMEOUT") or _DEFAULT_TIMEOUT
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= threading.TIMEOUT_MAX:
        raise MXNetError(f"MXCY_DIST_TIMEOUT must be a number of seconds above 0, not {text!r}.")
    return seconds


def _end_hydra_proxy() -> bool:
    """After an abort, MPICH's mpiexec waits for every host's answer. It gives up only when it loses a host's proxy.

    The proxy that started this rank is at the other end of `PMI_FD`. Return whether there was one to end.
    """
    with contextlib.suppress(OSError, KeyError, ValueError, AttributeError):
        with socket.socket(fileno=os.dup(int(os.environ["PMI_FD"]))) as channel:
            proxy = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
        if Path(f"/proc/{proxy}/comm").read_text().strip() == "hydra_pmi_proxy":
            os.kill(proxy, signal.SIGKILL)
            return True
    return False


class Guard:
    """Aborts the job at an uncaught exception. At any other end of the program it calls `leave`."""

    def __init__(self, comm: Any, leave: Callable[[], None]) -> None:
        self._comm, self._leave, self._pid = comm, leave, os.getpid()
        self._name = f"rank {comm.Get_rank()} of {comm.Get_size()}"
        report = sys.excepthook

        def report_and_abort(kind: type[BaseException], error: BaseException, trace: Any) -> None:
            report(kind, error, trace)
            self.abort(f"raised {kind.__name__}")

        sys.excepthook = report_and_abort
        # After the engine's own function, so that this one runs while the engine still works.
        atexit.register(self._at_exit)
        # `python -m mpi4py` sees the status of an exit, but would abort only after `leave` has served the others.
        if (runner := sys.modules.get("mpi4py.run")) is not None:
            vars(runner)["set_abort_status"] = self._abort_if_failed

    def abort(self, reason: str, status: int = 1, is_cut_off: bool = False) -> None:
        """End every rank now. A forked child is no rank, and only ends itself in the usual way."""
        if self._pid != os.getpid():
            return
        # Another rank of this host may have ended the proxy that reads this one's output.
        with contextlib.suppress(OSError):
            sys.stderr.write(f"mxcy: {self._name} {reason}, which ends the job.\n")
            sys.stderr.flush()
            sys.stdout.flush()
        # The launcher drops the output that it has not passed on by the time that it ends the ranks.
        time.sleep(0.2)
        if is_cut_off and _end_hydra_proxy():
            os._exit(status)
        # MPI asks the launcher to end the ranks, and waits. Behind a broken link, no answer comes.
        signal.alarm(_SECONDS_TO_ABORT)
        self._comm.Abort(status)

    def _abort_if_failed(self, outcome: Any) -> None:
        if isinstance(outcome, SystemExit) and (status := outcome.code) not in (None, 0):
            self.abort(f"exited with the status {status!r}", status if isinstance(status, int) else 1)

    def _at_exit(self) -> None:
        if self._pid == os.getpid():
            self._leave()


class Heartbeat:
    """A thread that tells all ranks that this one is there, and calls `abort` when one of them has fallen silent.

    Silence is counted in this rank's own beats, so a job that is suspended as a whole loses nothing.
    """

    def __init__(self, mpi: Any, calling: threading.Lock, timeout: float, abort: Callable[[str], None]) -> None:
        """`calling` is held for each call of MPI."""
        self._mpi, self._comm, self._calling = mpi, mpi.COMM_WORLD.Dup(), calling
        self._timeout, self._abort = timeout, abort
        self._others = [rank for rank in range(self._comm.Get_size()) if rank != self._comm.Get_rank()]
        # For each rank that has not sent its last beat, how many of ours have passed since its latest.
        self._silences = dict.fromkeys(self._others, 0)
        self._sends: list[Any] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mxcy heartbeat", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Wait for the last beat of each rank, so that MPI ends with no message under way. Every rank calls this."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        period = self._timeout / _BEATS_IN_A_TIMEOUT
        try:
            while not self._stopping.wait(period):
                self._silences = {rank: count + 1 for rank, count in self._silences.items()}
                self._exchange(_BEAT, period)
                if silent := [rank for rank, count in self._silences.items() if count > _BEATS_IN_A_TIMEOUT]:
                    self._give_up_on(silent)
            deadline = time.monotonic() + self._timeout
            self._exchange(_LAST_BEAT, self._timeout)
            while self._silences or self._sends:
                if time.monotonic() > deadline:
                    self._give_up_on(list(self._silences))
                time.sleep(0.001)
                self._exchange(None, period)
        except self._mpi.Exception as error:
            self._abort(f"cannot reach the others ({error})")

    def _exchange(self, beat: bytes | None, patience: float) -> None:
        # A call on another thread may be stuck on the very link that has failed.
        if not self._calling.acquire(timeout=patience):
            return
        try:
            self._sends += [self._comm.Isend(beat, rank) for rank in self._others if beat]
            self._sends = [send for send in self._sends if not send.Test()]
            # A probe may only bring in a message, for the next probe to find.
            for rank in [*self._silences] * 2:
                while found := self._comm.Improbe(rank):
                    found.Recv(heard := bytearray(1))
                    self._silences[rank] = 0
                    if heard == _LAST_BEAT:
                        del self._silences[rank]
        finally:
            self._calling.release()

    def _give_up_on(self, ranks: list[int]) -> None:
        self._abort(f"has heard nothing from the ranks {ranks} for {self._timeout:g} seconds (MXCY_DIST_TIMEOUT)")
