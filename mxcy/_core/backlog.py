"""Work whose inputs depend on calls that the program has not made yet.

In a meeting, several contexts each bring arrays and get a result that depends on all of them. The first context's call
has to return before the next one's is made. So its result is held, and whatever uses a held array is put off and holds
its own arrays in turn. When no meeting lacks a context any more, all of that runs. The engine cannot do this waiting,
since Python kernels and GPU launches run on the caller.

Asking for a held value could only hang, so it drops the backlog and raises.
"""

import collections
import graphlib
import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from mxcy._core.engine import add_device_wait
from mxcy.base import MXNetError

# An array, and whether it is written.
Use = tuple[Any, bool]

# For the address of each storage, the jobs that use it in the order of their calls, and whether they write it.
# Dispatch looks no further while this is empty.
held: dict[int, dict["_Job", bool]] = {}

_earlier: dict["_Job", list["_Job"]] = {}
_open: dict[Hashable, list["_Meeting"]] = {}
_lock = threading.RLock()
_running_on: int | None = None


class _Job:
    def __init__(self, action: Callable[..., Any]) -> None:
        self.action = action
        self.arguments: list[Any] = []
        self.uses: list[Use] = []
        _earlier[self] = []

    def hold(self, uses: list[Use]) -> None:
        self.uses += uses
        for array, written in uses:
            users = held.setdefault(array._address, {})
            for job, writes in reversed(users.items()):
                if job is not self and (writes or written):
                    _earlier[self].append(job)
                    if writes:
                        break
            users[self] = written or users.get(self, False)
            # The tape notes versions at the call, so a write counts now and not when it runs.
            array._version += written

    def run(self) -> None:
        versions = [array._version for array, _ in self.uses]
        self.action(*self.arguments)
        for (array, _), version in zip(self.uses, versions):
            array._version = version
        for address in {array._address for array, _ in self.uses}:
            del held[address][self]
            if not held[address]:
                del held[address]


class _Meeting(_Job):
    def __init__(self, action: Callable[..., Any], name: str, size: int) -> None:
        super().__init__(action)
        self.name, self.size = name, size
        self.contexts: list[Any] = []


def _must_wait(array: Any, written: bool) -> bool:
    users = held.get(array._address)
    return users is not None and (written or True in users.values()) and _running_on != threading.get_ident()


def put_off(uses: list[Use], action: Callable[[], Any]) -> bool:
    """Keep `action()` for later if it has to wait for one of its arrays. Return whether it does."""
    if not any(_must_wait(*use) for use in uses):
        return False
    with _lock:
        # Another thread may have been running the backlog.
        if waits := any(_must_wait(*use) for use in uses):
            _Job(action).hold(uses)
        return waits


def meet(name: str, purpose: str, size: int, ctx: Any, uses: list[Use], action: Callable[..., Any], part: Any) -> None:
    """Bring `part` to the oldest such meeting that lacks `ctx`. `action` gets the parts of all `size` contexts."""
    with _lock:
        if _running_on is not None:
            raise MXNetError(f"{name} cannot meet other contexts from inside a loop or a custom operator.")
        meetings = _open.setdefault(key := (name, purpose, size), [])
        if (meeting := next((each for each in meetings if ctx not in each.contexts), None)) is None:
            meetings.append(meeting := _Meeting(action, name, size))
        meeting.contexts.append(ctx)
        meeting.arguments.append(part)
        meeting.hold(uses)
        if len(meeting.contexts) == size:
            meetings.remove(meeting)
            if not meetings:
                del _open[key]
            if not _open:
                _run_all()


def _run_all() -> None:
    global _running_on
    _running_on = threading.get_ident()
    try:
        jobs = collections.deque(graphlib.TopologicalSorter(_earlier).static_order())
        _earlier.clear()
        while jobs:  # Each is let go once it has run, and with it the arrays that nothing else needs.
            jobs.popleft().run()
    except graphlib.CycleError:
        raise MXNetError("The contexts wait for each other: they called shared layers in different orders.") from None
    finally:
        _running_on = None
        _drop_all()


def _drop_all() -> None:
    for table in (held, _earlier, _open):
        table.clear()


def _give_up() -> MXNetError:
    # The caller may hold a GPU that the lock's owner needs.
    if not _lock.acquire(blocking=False):
        return MXNetError("A value was needed that depends on calls which another thread has not finished.")
    try:
        meeting = next((meetings[0] for meetings in _open.values()), None)
        _drop_all()
    finally:
        _lock.release()
    cause = meeting and f"{meeting.name} needs {meeting.size} contexts, and was reached only on {meeting.contexts}. "
    return MXNetError(
        f"{cause or ''}Call forward on every context before reading a result, and backward before reading a gradient "
        "or updating. The work that was waiting has been dropped."
    )


def check(arrays: Iterable[Any], written: bool = False) -> None:
    """Raise if one of `arrays` cannot be used right now."""
    if any(_must_wait(array, written) for array in arrays):
        raise _give_up()


def _check_all() -> None:
    if held and _running_on is None:
        raise _give_up()


add_device_wait(_check_all)
