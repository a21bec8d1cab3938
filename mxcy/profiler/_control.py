"""Starting and stopping the profiler, and getting its records out."""

import atexit
import collections
import json
import os
import threading
import warnings
from pathlib import Path

from mxcy._core import trace
from mxcy._core.engine import finish_pending
from mxcy._files import StrPath, atomic_write
from mxcy.base import one_of
from mxcy.profiler._report import SORT_KEYS, Record, Totals, chrome_events

_MODES = {bit: mode for mode, bit in trace.CATEGORIES.items()}


class Session:
    """The profiler's settings and records. `lock` guards all but `annotations`, to which any thread may append."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.file = Path("profile.json")
        self.categories = sum(_MODES)
        self.aggregates = True
        self.dump_period: float | None = None
        self.running = self.recording = False
        self.stopping = threading.Event()
        self.annotations: collections.deque[Record] = collections.deque()
        self.records: list[Record] = []
        self.totals = Totals()
        self.saved_count = 0
        self.finished = False

    def switch(self, running: bool, recording: bool) -> None:
        # Work counts by when it was submitted, and not by when a worker gets to it.
        finish_pending()
        with self.lock:
            if running and self.finished:
                self.records, self.saved_count, self.finished = [], 0, False
            self.stopping.set()
            self.running, self.recording = running, recording
            trace.set_active(self.categories if recording else 0)
            if running and self.dump_period:
                self.stopping = threading.Event()
                threading.Thread(target=self.keep_saving, args=(self.stopping, self.dump_period), daemon=True).start()

    def keep_saving(self, stopping: threading.Event, period: float) -> None:
        while not stopping.wait(period):
            self.save_news()

    def collect(self) -> None:
        events, lost = trace.take_events()
        fresh = [_record_of(*event) for event in events]
        while self.annotations:
            fresh.append(self.annotations.popleft())
        self.records += fresh
        if self.aggregates:
            for record in fresh:
                self.totals.add(record)
        if lost:
            warnings.warn(f"The profiler's buffer was full, and {lost:,} events are missing.", stacklevel=3)

    def save(self) -> None:
        with self.lock:
            self.collect()
            events = ",\n".join(map(json.dumps, chrome_events(self.records)))
            with atomic_write(self.file) as file:
                file.write(f'{{"traceEvents": [\n{events}\n], "displayTimeUnit": "ms"}}\n'.encode())
            self.saved_count = len(self.records)

    def save_news(self) -> None:
        with self.lock:
            self.collect()
            if len(self.records) > self.saved_count:
                self.save()


def _record_of(category: int, subject: str | int, start: int, end: int, thread: int) -> Record:
    if isinstance(subject, int):
        return Record("memory", "Device Storage", "Memory: cpu/0", start, end, thread, subject)
    mode = _MODES[category]
    return Record("call", "API" if mode == "api" else "operator", subject, start, end, thread, mode)


_session = Session()


def is_recording() -> bool:
    return _session.recording


def note(record: Record) -> None:
    _session.annotations.append(record)


def _require_worker(profile_process: str) -> None:
    if profile_process != "worker":
        raise ValueError(f"profile_process must be 'worker', not {profile_process!r}: there are no server processes.")


def set_config(
    *,
    filename: StrPath = "profile.json",
    profile_all: bool = False,
    profile_symbolic: bool = True,
    profile_imperative: bool = True,
    profile_memory: bool = True,
    profile_api: bool = True,
    continuous_dump: bool = False,
    dump_period: float = 1,
    aggregate_stats: bool = True,
    profile_process: str = "worker",
) -> None:
    """Choose what is recorded, and where `dump` writes it. Options that are left out return to their defaults.

    `profile_all` overrides the four switches after it. With `continuous_dump`, the file is also written every
    `dump_period` seconds, and when the profiler stops. Without `aggregate_stats`, nothing is added up for `dumps`.
    """
    _require_worker(profile_process)
    if not dump_period > 0:
        raise ValueError(f"dump_period must be a positive number of seconds, not {dump_period}.")
    wanted = {"symbolic": profile_symbolic, "imperative": profile_imperative, "memory": profile_memory}
    wanted["api"] = profile_api
    with _session.lock:
        _session.collect()
        _session.file = Path(filename).absolute()
        _session.categories = sum(bit for mode, bit in trace.CATEGORIES.items() if profile_all or wanted[mode])
        _session.aggregates = aggregate_stats
        _session.dump_period = dump_period if continuous_dump else None
    _session.switch(_session.running, _session.recording)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Start the profiler with "run", or stop it with "stop", once the work submitted so far is done."""
    one_of("state", state, ("run", "stop"))
    _require_worker(profile_process)
    _session.switch(state == "run", state == "run")
    if state == "stop" and _session.dump_period:
        _session.save_news()


def pause(profile_process: str = "worker") -> None:
    """Record nothing until `resume`."""
    _require_worker(profile_process)
    _session.switch(_session.running, False)


def resume(profile_process: str = "worker") -> None:
    """Go on recording after `pause`, unless the profiler is stopped."""
    _require_worker(profile_process)
    _session.switch(_session.running, _session.running)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write all records as a Chrome trace. With `finished` the profiler stops, and its next run is a new trace."""
    _require_worker(profile_process)
    if finished:
        _session.switch(False, False)
    finish_pending()
    _session.save()
    _session.finished |= finished


def dumps(reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False) -> str:
    """Return the totals for each name, as a "table" or as "json". With `reset`, they start again from nothing.

    `sort_by` is one of "total", "avg", "min", "max" and "count".
    """
    one_of("format", format, ("table", "json"))
    one_of("sort_by", sort_by, SORT_KEYS)
    finish_pending()
    with _session.lock:
        _session.collect()
        totals = _session.totals
        if reset:
            _session.totals = Totals()
        return (totals.as_json if format == "json" else totals.as_table)(sort_by, ascending)


def _deprecated(old: str, new: str) -> None:
    warnings.warn(f"profiler.{old} is deprecated. Use profiler.{new}.", DeprecationWarning, stacklevel=3)


def profiler_set_config(mode: str = "symbolic", filename: StrPath = "profile.json") -> None:
    """The old form of `set_config`, in which `mode` is "symbolic" or "all"."""
    _deprecated("profiler_set_config", "set_config")
    one_of("mode", mode, ("symbolic", "all"))
    others = mode == "all"
    set_config(filename=filename, profile_imperative=others, profile_memory=others, profile_api=others)


def profiler_set_state(state: str = "stop") -> None:
    """The old name of `set_state`."""
    _deprecated("profiler_set_state", "set_state")
    set_state(state)


def dump_profile() -> None:
    """The old name of `dump`."""
    _deprecated("dump_profile", "dump")
    dump()


def reset() -> None:
    """Stop, and forget all settings and records. A forked child does, so as not to overwrite its parent's trace."""
    global _session
    trace.set_active(0)
    trace.take_events()
    _session = Session()


@atexit.register
def _save_at_exit() -> None:
    _session.switch(False, False)
    _session.save_news()


os.register_at_fork(after_in_child=reset)
if os.environ.get("MXNET_PROFILER_AUTOSTART") == "1":
    set_config()
    set_state("run")
