"""The processes or threads that make a loader's batches. `submit` returns a function that waits for one."""

import collections
import contextlib
import multiprocessing
import os
import pickle
import random
import signal
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextvars import copy_context
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from mxcy._core.dispatch import draw_seed, set_recording, set_seed
from mxcy._core.threads import set_thread_count
from mxcy.base import MXNetError
from mxcy.context import cpu
from mxcy.gluon.data._mailbox import Mailbox

Job = Callable[[Sequence[Any]], Any]
ORPHAN_CHECK_SECONDS = 1.0


class WorkerTraceback(Exception):
    """Where in a worker the error that follows was raised."""


def _late(timeout: float | None) -> TimeoutError:
    return TimeoutError(f"A DataLoader worker gave no batch in {timeout} seconds. Pass a longer timeout, or None.")


class Threads:
    """Workers that share the caller's memory and random generators."""

    def __init__(self, job: Job, count: int, timeout: float | None) -> None:
        self._job, self._timeout, self._pid = job, timeout, os.getpid()
        self._pool = futures.ThreadPoolExecutor(count, "mxcy-loader")
        weakref.finalize(self, self._pool.shutdown, wait=False, cancel_futures=True)

    @property
    def usable(self) -> bool:
        return self._pid == os.getpid()

    def submit(self, indices: Sequence[Any]) -> Callable[[], Any]:
        future = self._pool.submit(copy_context().run, self._job, indices)

        def result() -> Any:
            if not futures.wait([future], self._timeout).done:
                raise _late(self._timeout)
            return future.result()

        return result


class Processes:
    """Forked workers, which get batches in turn. After a death, a timeout or an interruption they are all stopped."""

    def __init__(self, job: Job, count: int, depth: int, timeout: float | None) -> None:
        self._timeout, self._pid, self._lock = timeout, os.getpid(), threading.Lock()
        self._workers: collections.deque[_Worker] = collections.deque()
        self._stop = weakref.finalize(self, _stop_all, self._workers, self._pid)
        with self._in_order():
            self._workers.extend(_Worker(job, depth) for _ in range(count))

    @property
    def usable(self) -> bool:
        return self._stop.alive and self._pid == os.getpid()

    def submit(self, indices: Sequence[Any]) -> Callable[[], Any]:
        with self._in_order():
            self._workers.rotate(-1)
            worker = self._workers[-1]
            if len(worker.pending) == len(worker.mailboxes):
                worker.collect(self._timeout)
            reply = worker.send(indices, draw_seed(cpu()))

        def result() -> Any:
            with self._in_order():
                while not reply:
                    worker.collect(self._timeout)
            batch, error, place = reply
            if error is not None:
                raise error from WorkerTraceback(f"\n{place}")
            return batch

        return result

    @contextlib.contextmanager
    def _in_order(self) -> Iterator[None]:
        if not self.usable:
            raise MXNetError("The workers of this pass were stopped, or are another process's. Start a new pass.")
        with self._lock:
            try:
                yield
            except BaseException:
                self._stop()
                raise


class _Worker:
    """One process. Requests and replies lie in mailboxes and the pipe carries only a byte, so no write can block."""

    def __init__(self, job: Job, depth: int) -> None:
        self.mailboxes = collections.deque(Mailbox() for _ in range(depth))
        self.pending: collections.deque[tuple[Mailbox, list[Any]]] = collections.deque()
        context = multiprocessing.get_context("fork")
        self._pipe, far_end = context.Pipe()
        with far_end:
            arguments = (job, far_end, self.mailboxes, os.getpid())
            self._process = context.Process(target=_serve, args=arguments, name="mxcy-loader", daemon=True)
            self._process.start()

    def send(self, indices: Sequence[Any], seed: int) -> list[Any]:
        """Return the list that `collect` will fill with the reply."""
        mailbox = self.mailboxes[0]
        self.mailboxes.rotate(-1)
        mailbox.put((indices, seed))
        with contextlib.suppress(ConnectionError):  # `collect` reports a death.
            self._pipe.send_bytes(b".")
        self.pending.append((mailbox, []))
        return self.pending[-1][1]

    def collect(self, timeout: float | None) -> None:
        """Wait for the oldest reply."""
        ready = wait([self._pipe, self._process.sentinel], timeout)
        if not ready:
            raise _late(timeout)
        if self._pipe in ready:
            with contextlib.suppress(EOFError, ConnectionError):
                self._pipe.recv_bytes()
                mailbox, reply = self.pending.popleft()
                reply.extend(mailbox.get())
                return
        self._process.join(ORPHAN_CHECK_SECONDS)
        code = self._process.exitcode or 0
        cause = f"was ended by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
        advice = " The system may have run out of memory." if code == -signal.SIGKILL else ""
        raise MXNetError(f"The DataLoader worker with the process id {self._process.pid} {cause}.{advice}")

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()
        for mailbox in self.mailboxes:
            mailbox.close()


def _stop_all(workers: Sequence[_Worker], owner: int) -> None:
    if os.getpid() == owner:
        for worker in workers:
            worker.stop()


def _serve(job: Job, pipe: Any, mailboxes: collections.deque[Mailbox], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the parent's to answer.
    set_thread_count(1)
    set_recording(False)
    with cpu(), contextlib.suppress(EOFError, ConnectionError):
        # Other children may hold the parent's end of the pipe, so its closing is no sign of the parent's end.
        while os.getppid() == parent:
            if pipe.poll(ORPHAN_CHECK_SECONDS):
                pipe.recv_bytes()
                _answer(job, mailboxes[0])
                mailboxes.rotate(-1)
                pipe.send_bytes(b".")


def _answer(job: Job, mailbox: Mailbox) -> None:
    try:
        indices, seed = mailbox.get()
        # Forked generators would all repeat the parent's numbers.
        set_seed(seed)
        random.seed(seed)
        np.random.seed(divmod(seed, 1 << 32))
        mailbox.put((job(indices), None, None))
    except Exception as error:
        mailbox.put((None, _portable(error), traceback.format_exc()))


def _portable(error: Exception) -> Exception:
    with contextlib.suppress(Exception):
        return pickle.loads(pickle.dumps(error))
    return MXNetError(f"{type(error).__name__}: {error}")
