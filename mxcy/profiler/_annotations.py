"""What a program adds to the profile itself. All of it also goes to VTune, whether or not the profiler runs."""

import math
import threading
from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

from mxcy._core.trace import clock
from mxcy.base import MXNetError, one_of
from mxcy.profiler import _vtune
from mxcy.profiler._control import is_recording, note
from mxcy.profiler._report import MARKER_SCOPES, Record


class _Named:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"The name of a {type(self).__name__} must be a string, not {type(name).__name__}.")
        self.name = name

    def __str__(self) -> str:
        return self.name


class Domain(_Named):
    """A heading for the tasks, frames, counters and markers of one part of a program."""

    def new_task(self, name: str) -> "Task":
        """Return a `Task` in this domain."""
        return Task(self, name)

    def new_frame(self, name: str) -> "Frame":
        """Return a `Frame` in this domain."""
        return Frame(self, name)

    def new_counter(self, name: str, value: float | None = None) -> "Counter":
        """Return a `Counter` in this domain."""
        return Counter(self, name, value)

    def new_marker(self, name: str) -> "Marker":
        """Return a `Marker` in this domain."""
        return Marker(self, name)


def _note_instant(kind: Any, group: str, name: str, detail: Any) -> None:
    if is_recording():
        now = clock()
        note(Record(kind, group, name, now, now, threading.get_ident(), detail))


class _Span(_Named):
    def __init__(self, name: str, group: str, in_vtune: tuple[str | None, str]) -> None:
        super().__init__(name)
        self._group, self._in_vtune = group, in_vtune
        self._open: list[tuple[int, int, Callable[[], object]]] = []
        self._lock = threading.Lock()

    def start(self) -> None:
        """Begin to time. Pending operators are not waited for: call `nd.waitall` first to leave them out."""
        end_in_vtune = _vtune.begin(*self._in_vtune)
        with self._lock:
            self._open.append((threading.get_ident(), clock(), end_in_vtune))

    def stop(self) -> None:
        """End what this thread started last, or else what another thread did."""
        end, thread = clock(), threading.get_ident()
        with self._lock:
            if not self._open:
                raise MXNetError(f"The {type(self).__name__} {self.name!r} was stopped without being started.")
            own = [at for at, (starter, _, _) in enumerate(self._open) if starter == thread]
            starter, start, end_in_vtune = self._open.pop(own[-1] if own else -1)
        end_in_vtune()
        if is_recording():
            note(Record("span", self._group, self.name, start, end, starter))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class Task(_Span):
    """A piece of work, timed from `start` to `stop`, or over a `with` block. Tasks may nest and overlap."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name, domain.name, (domain.name, name))


class Frame(_Span):
    """One round of something that repeats, such as a batch. It is timed like a `Task`."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name, f"{domain.name},frame", (domain.name, f"{name} (frame)"))


class Event(_Span):
    """A stretch of time that belongs to no domain. It is timed like a `Task`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "event", (None, name))


class Counter(_Named):
    """A number that is plotted over time. It starts at `value`, or at 0, and `+=` and `-=` change it."""

    def __init__(self, domain: Domain, name: str, value: float | None = None) -> None:
        super().__init__(name)
        self._domain = domain.name
        self._value: float = 0
        self._lock = threading.RLock()
        if value is not None:
            self.set_value(value)

    def set_value(self, value: float) -> None:
        """Give the counter a new value."""
        if not math.isfinite(value):
            raise ValueError(f"The counter {self.name!r} cannot be {value}: a trace holds only finite numbers.")
        with self._lock:
            self._value = int(value) if isinstance(value, Integral) else float(value)
            _vtune.mark(self._domain, f"{self.name} = {self._value}")
            _note_instant("counter", self._domain, self.name, self._value)

    def increment(self, delta: float = 1) -> None:
        """Add `delta` to the counter."""
        with self._lock:
            self.set_value(self._value + delta)

    def decrement(self, delta: float = 1) -> None:
        """Subtract `delta` from the counter."""
        self.increment(-delta)

    def __iadd__(self, delta: float) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: float) -> Self:
        self.decrement(delta)
        return self


class Marker(_Named):
    """Points out moments in the trace."""

    def __init__(self, domain: Domain, name: str) -> None:
        super().__init__(name)
        self._domain = domain.name

    def mark(self, scope: str = "process") -> None:
        """Mark the present. A viewer draws the mark across everything ("global"), this "process" or this "thread"."""
        one_of("scope", scope, MARKER_SCOPES)
        _vtune.mark(self._domain, self.name)
        _note_instant("marker", f"{self._domain},instant_marker", self.name, scope)
