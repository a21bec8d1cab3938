"""The profiler's records, and the two ways to read them: as a Chrome trace, and as totals."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

SORT_KEYS = ("total", "avg", "min", "max", "count")
MARKER_SCOPES = {"global": "g", "process": "p", "thread": "t", "task": "t", "marker": "t"}


class Record(NamedTuple):
    """Something that happened between two readings of the trace clock, in nanoseconds.

    A call nests within its thread, while a span may overlap others. `detail` is a call's mode, a marker's scope, or
    the value of a counter or of the memory in use.
    """

    kind: Literal["call", "span", "marker", "counter", "memory"]
    group: str
    name: str
    start: int
    end: int
    thread: int
    detail: Any = None


def chrome_events(records: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """Yield the records in the Trace Event format, whose times are in microseconds."""
    process = os.getpid()
    # The system's thread identifiers are addresses, which viewers show badly.
    threads: dict[int, int] = {}
    for number, (kind, group, name, start, end, thread, detail) in enumerate(records):
        tid = threads.setdefault(thread, len(threads) + 1)
        event = {"name": name, "cat": group, "ts": start / 1e3, "pid": process, "tid": tid}
        if kind == "call":
            yield event | {"ph": "X", "dur": (end - start) / 1e3, "args": {"mode": detail}}
        elif kind == "span":
            yield event | {"ph": "b", "id": number}
            yield event | {"ph": "e", "id": number, "ts": end / 1e3}
        elif kind == "marker":
            yield event | {"ph": "i", "s": MARKER_SCOPES[detail]}
        else:
            yield event | {"ph": "C", "args": {name: detail}}


class Totals:
    """Count, sum and extremes for each name. Its size does not grow with the length of the run."""

    UNITS = {"Time": "ms", "Memory": "kB", "Counter": "value"}

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, str], tuple[int, float, float, float]] = {}

    def add(self, record: Record) -> None:
        if record.kind == "memory":
            section, value = "Memory", record.detail / 1e3
        elif record.kind == "counter":
            section, value = "Counter", record.detail
        else:
            section, value = "Time", (record.end - record.start) / 1e6
        key = section, record.group, record.name
        count, total, least, most = self._rows.get(key, (0, 0, math.inf, -math.inf))
        self._rows[key] = count + 1, total + value, min(least, value), max(most, value)

    def _sections(self, sort_by: str, ascending: bool) -> dict[str, Any]:
        rows = [
            (key, {"Count": count, "Total": total, "Min": least, "Max": most, "Avg": total / count})
            for key, (count, total, least, most) in self._rows.items()
        ]
        rows.sort(key=lambda row: row[1][sort_by.capitalize()], reverse=not ascending)
        sections: dict[str, Any] = {section: {} for section in self.UNITS}
        for (section, group, name), figures in rows:
            if section != "Time":
                # Levels do not add up to anything.
                del figures["Total"]
            sections[section].setdefault(group, {})[name] = figures
        return sections

    def as_json(self, sort_by: str, ascending: bool) -> str:
        return json.dumps(self._sections(sort_by, ascending) | {"Unit": self.UNITS}, indent=2)

    def as_table(self, sort_by: str, ascending: bool) -> str:
        width = max([20, *(len(name) for _, _, name in self._rows)])
        lines = []
        for section, groups in self._sections(sort_by, ascending).items():
            for group, rows in sorted(groups.items()):
                headings = "".join(f"{heading:>14}" for heading in next(iter(rows.values())))
                lines += [f"{group} ({self.UNITS[section]})", f"{'Name':<{width}}{headings}"]
                for name, figures in rows.items():
                    count, *others = figures.values()
                    lines.append(f"{name:<{width}}{count:>14}" + "".join(f" {value:>13.4f}" for value in others))
                lines.append("")
        return "\n".join(lines)
