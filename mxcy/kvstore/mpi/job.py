"""This process as one rank of an MPI job: its messages, and the order in which they are handled.

Every rank is a worker and a server. What one rank sends to another is handled in the order it was sent:

- A `ROUND` waits until every rank has sent its own, or has come to a meeting. So a rank that has run out of batches
  counts as sending nothing, and goes on serving the others.
- A `MEETING` ends once every rank is there.
- A `CALL` is handled as soon as its sender's earlier messages are.

`REPLY` and `SUM` answer those, and pass the queue. Every rank sees the same queues, and so decides alike.
"""

import json
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from mxcy._tape import Scope
from mxcy.base import MXNetError
from mxcy.kvstore.launcher import confirm_world
from mxcy.kvstore.mpi._routing import new_bytes
from mxcy.kvstore.mpi.failure import Guard, Heartbeat, timeout_seconds

ROUND, MEETING, CALL, REPLY, SUM = range(5)
_HEADER_TAG, _BODY_TAG = range(2)
# Before version 4, MPI counts in 32 bits.
_LONGEST_PIECE = 1 << 30
_SPIN_SECONDS, _LONGEST_NAP, _LONGEST_PERIOD = 0.02, 0.004, 0.02
NOTHING = np.empty(0, np.uint8)


class Message(NamedTuple):
    """A header, which travels as JSON, and a body of plain bytes."""

    source: int
    kind: int
    header: Any
    body: np.ndarray


class Service(Protocol):
    """What handles the messages whose header has its number under "store"."""

    def on_round(self, messages: list[Message]) -> None: ...
    def on_call(self, message: Message) -> None: ...
    def on_sum(self, message: Message) -> None: ...


class Job:
    """All of its methods need `lock`, which also keeps out the thread that serves while the program computes."""

    def __init__(self) -> None:
        timeout = timeout_seconds()
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            advice = 'Run pip install ".[distributed]" in a clone of mxcy.'
            raise MXNetError(f"The dist stores need MPI ({error}). {advice}") from None
        if MPI.Query_thread() < MPI.THREAD_SERIALIZED:
            raise MXNetError("The dist stores need an MPI that was started with MPI_THREAD_SERIALIZED or more.")
        confirm_world(MPI.COMM_WORLD.Get_size(), MPI.get_vendor()[0])
        self._mpi, self._comm, self._status = MPI, MPI.COMM_WORLD.Dup(), MPI.Status()
        self.rank: int = self._comm.Get_rank()
        self.size: int = self._comm.Get_size()
        self.lock = threading.RLock()
        # Held for each call of MPI. The heartbeat needs only this, and so goes on through a long checkpoint.
        self._calling = threading.Lock()
        self.services: list[Service] = []
        self.bytes_sent = 0
        # The least time between two looks for requests while the program computes. It grows while none come.
        self.period = _LONGEST_PERIOD
        self._last_arrival = time.monotonic()
        # Rounds that have begun on this rank, and whose sums have not all come back.
        self.open_rounds = 0
        self._sends: list[tuple[list[Any], np.ndarray]] = []
        self._arriving: list[deque[tuple[list[Any], Message]]] = [deque() for _ in range(self.size)]
        self._queues: list[deque[Message]] = [deque() for _ in range(self.size)]
        self._replies: dict[int, np.ndarray] = {}
        self._met: list[Message] | None = None
        self._disagreement: str | None = None
        self._broken = False
        self._ended = threading.Event()
        self._pid = os.getpid()
        if self.size > 1:
            self._guard = Guard(self._comm, self._leave)
            self._heartbeat = Heartbeat(MPI, self._calling, timeout, partial(self._guard.abort, is_cut_off=True))
            threading.Thread(target=self._serve, name="mxcy kvstore", daemon=True).start()

    # Sending

    def send(self, rank: int, kind: int, header: Any, body: np.ndarray = NOTHING) -> None:
        """Start to send a message. Its body is flat bytes, which must stay as they are."""
        if rank == self.rank:
            self._accept(Message(rank, kind, header, body))
            return
        text = json.dumps([kind, body.size, header], separators=(",", ":")).encode()
        with self._calling:
            requests = [self._comm.Isend(text, rank, _HEADER_TAG)]
            requests += [self._comm.Isend(piece, rank, _BODY_TAG) for piece in _pieces(body)]
        self._sends.append((requests, body))
        self.bytes_sent += len(text) + body.size

    def scatter(self, kind: int, header: Any, bodies: Sequence[np.ndarray]) -> None:
        """Send each rank its body. Ranks start at their own neighbours, so that none is everyone's first."""
        for step in range(1, self.size + 1):
            rank = (self.rank + step) % self.size
            self.send(rank, kind, header, bodies[rank])

    def ask(self, requests: dict[int, tuple[Any, np.ndarray]]) -> dict[int, np.ndarray]:
        """Send a header and a body to each of some ranks, and return the bodies of their replies."""
        for rank, (header, body) in requests.items():
            self.send(rank, CALL, header, body)
        self.wait(lambda: len(self._replies) == len(requests) and self._is_settled())
        replies, self._replies = self._replies, {}
        return replies

    def meet(self, purpose: str, facts: Any = None, bodies: Sequence[np.ndarray] | None = None) -> list[Message]:
        """Wait until every rank is here for the same purpose, and return what each sent, with `facts` as the header.

        Nothing that was sent after the meeting is handled until `lock` is given up.
        """
        with self.lock:
            self.scatter(MEETING, [purpose, facts], bodies or [NOTHING] * self.size)
            self.wait(lambda: self._met is not None)
            messages, self._met = self._met or [], None
        for message in messages:
            if message.header[0] != messages[0].header[0]:
                raise MXNetError(
                    f"The ranks disagree: rank 0 came to {messages[0].header[0]}, and rank {message.source} to "
                    f"{message.header[0]}. Every rank must make these calls, in the same order."
                )
        return [message._replace(header=message.header[1]) for message in messages]

    def agree(self, purpose: str, facts: Any = None) -> list[Any]:
        """Meet, and return every rank's `facts`, which are plain data."""
        return [message.header for message in self.meet(purpose, facts)]

    def exchange(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Meet, send each rank its array, and return the arrays that came."""
        kinds = {(array.dtype, array.shape[1:]) if array.ndim else None for array in arrays}
        if len(arrays) != self.size or len(kinds) > 1 or None in kinds or arrays[0].dtype.hasobject:
            raise MXNetError(f"exchange takes {self.size} arrays of numbers, one for each rank, alike but for length.")
        dtype, row = arrays[0].dtype, arrays[0].shape[1:]
        bodies = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays]
        messages = self.meet(f"exchange rows of {dtype}{list(row)}", list(map(len, arrays)), bodies)
        return [message.body.view(dtype).reshape(message.header[self.rank], *row) for message in messages]

    # Waiting

    def settle(self) -> None:
        """Wait until all that this rank has pushed in rounds has been applied to what it holds."""
        self.wait(self._is_settled)

    def _is_settled(self) -> bool:
        return not (self._queues[self.rank] or self.open_rounds)

    def wait(self, is_done: Callable[[], bool]) -> None:
        """Serve until `is_done`, and until nothing that this rank has sent still depends on it."""
        if os.getpid() != self._pid:
            raise MXNetError("A dist store cannot be used in a forked process.")
        idle_since, done = time.monotonic(), False
        try:
            while True:
                moved = self._transfer() if done else self.advance()
                done = done or is_done()
                if done and not self._sends:
                    break
                if moved:
                    idle_since = time.monotonic()
                elif (idle := time.monotonic() - idle_since) < _SPIN_SECONDS * (10 if any(self._arriving) else 1):
                    os.sched_yield()
                else:
                    time.sleep(min(idle / 8, _LONGEST_NAP))
        except BaseException:
            # Others may now wait for an answer that will never come.
            self._broken = True
            raise
        if self._disagreement is not None:
            problem, self._disagreement = self._disagreement, None
            self._replies, self._met = {}, None
            raise MXNetError(problem)

    def flush(self) -> None:
        """Wait until no rank needs a message from this one for the rounds so far."""
        self.transfer_until(lambda: not (self._sends or self.open_rounds))

    def transfer_until(self, is_done: Callable[[], bool]) -> None:
        """Keep messages moving, and leave those that come in their queues."""
        while not is_done():
            if not self._transfer():
                os.sched_yield()

    def advance(self) -> bool:
        """Handle whatever can be handled now. Return whether anything happened."""
        moved = self._transfer()
        if any(self._queues):
            with Scope(False, None):
                while self._met is None and self._handle_next():
                    moved = True
        return moved

    def _transfer(self) -> bool:
        moved, mpi, arrived = False, self._mpi, []
        with self._calling:
            while found := self._comm.Improbe(mpi.ANY_SOURCE, _HEADER_TAG, self._status):
                source, text = self._status.Get_source(), bytearray(self._status.Get_count())
                found.Recv(text)
                kind, size, header = json.loads(text)
                body = new_bytes(size) if size else NOTHING
                requests = [self._comm.Irecv(piece, source, _BODY_TAG) for piece in _pieces(body)]
                self._arriving[source].append((requests, Message(source, kind, header, body)))
                moved, self._last_arrival = True, time.monotonic()
            for arriving in filter(None, self._arriving):
                while arriving and mpi.Request.Testall(arriving[0][0]):
                    arrived.append(arriving.popleft()[1])
            if self._sends:
                self._sends = [send for send in self._sends if not mpi.Request.Testall(send[0])]
        for message in arrived:
            self._accept(message)
        return moved or bool(arrived)

    def _accept(self, message: Message) -> None:
        if message.kind == REPLY:
            self._replies[message.source] = message.body
        elif message.kind == SUM:
            with Scope(False, None):
                self.services[message.header["store"]].on_sum(message)
        else:
            self._queues[message.source].append(message)

    def _handle_next(self) -> bool:
        for queue in self._queues:
            if queue and queue[0].kind == CALL:
                message = queue.popleft()
                self.services[message.header["store"]].on_call(message)
                return True
        if not all(self._queues):
            return False
        if messages := [queue.popleft() for queue in self._queues if queue[0].kind == ROUND]:
            if problem := next(filter(None, (_difference(messages[0], other) for other in messages[1:])), None):
                self._disagreement = f"The ranks disagree: {problem}"
            else:
                self.services[messages[0].header["store"]].on_round(messages)
        elif self.open_rounds:
            return False
        else:
            self._met = [queue.popleft() for queue in self._queues]
        return True

    def _serve(self) -> None:
        while not self._ended.wait(min(max(self.period, (time.monotonic() - self._last_arrival) / 8), _LONGEST_PERIOD)):
            if self.lock.acquire(blocking=False):
                try:
                    while not self._ended.is_set() and self.advance():
                        pass
                except BaseException:
                    traceback.print_exc()
                    self._guard.abort("failed while it served another rank")
                finally:
                    self.lock.release()

    def _leave(self) -> None:
        """Serve the other ranks until they all end."""
        if self._broken:
            self._guard.abort("was interrupted in an exchange")
        with self.lock:
            try:
                self.meet("the end of the program")
            except BaseException:
                traceback.print_exc()
                self._guard.abort("could not end with the others")
            self._ended.set()
        self._heartbeat.stop()


def _pieces(body: np.ndarray) -> list[np.ndarray]:
    return [body[start : start + _LONGEST_PIECE] for start in range(0, body.size, _LONGEST_PIECE)]


def _difference(first: Message, other: Message) -> str | None:
    """Say why two messages cannot be part of one round."""
    ours, theirs = first.header, other.header
    if any(ours[field] != theirs[field] for field in ("store", "keys", "mode")):
        one, another = (
            f"the keys {each['keys']} of store {each['store']} to {each['mode']}" for each in (ours, theirs)
        )
        return (
            f"rank {first.source} pushed {one}, and rank {other.source} {another}. Every rank must push the same keys, "
            "in the same order."
        )
    if ours["edits"] != theirs["edits"]:
        names = sorted({name for name, _ in ours["edits"].items() ^ theirs["edits"].items()})
        return f"the program changed the keys {names} differently on the ranks {first.source} and {other.source}."
    return None


_jobs: list[Job] = []


def current_job() -> Job:
    """Return this process's job, after starting MPI if this is the first call."""
    if not _jobs:
        _jobs.append(Job())
    return _jobs[0]
