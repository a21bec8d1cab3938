"""Statistics of the arrays inside a running graph, for debugging. Also known as `mx.mon`."""

import logging
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mxcy.base import DENSE
from mxcy.dense import NDArray

__all__ = ["Monitor"]


class Monitor:
    """Records `stat_func(array)` for the outputs of operators and for the arguments, on every `interval`th batch.

    The default statistic is the root mean square. Only names that start with a match of `pattern` are recorded.
    `sort` orders them by name, and `monitor_all` adds the inputs of operators.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[NDArray], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        if interval < 1:
            raise ValueError(f"interval must be at least 1, not {interval}.")
        self.interval, self.sort, self.monitor_all = interval, sort, monitor_all
        self.stat_func = stat_func or _root_mean_square
        self.step, self.activated = 0, False
        self.exes: list[Any] = []
        self._pattern = re.compile(pattern)
        self._records: list[tuple[str, str]] = []

    def install(self, exe: Any) -> None:
        """Watch an executor. `Module.install_monitor` and `fit` call this."""
        exe.set_monitor_callback(self._record, self.monitor_all)
        if exe not in self.exes:
            self.exes.append(exe)

    def _record(self, name: str, array: NDArray) -> None:
        if self.activated and self._pattern.match(name):
            stats = self.stat_func(array)
            # As text at once, since a statistic may be a view of an array that is about to be overwritten.
            self._records.append((name, "".join(map(_as_text, stats if isinstance(stats, list) else [stats]))))

    def tic(self) -> None:
        """Start a batch. Call it before `forward`."""
        self.activated, self._records = self.step % self.interval == 0, []
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """End a batch, and return the step, name and statistic of each array, if it was one to record."""
        for exe in self.exes if self.activated else ():
            for name, array in (exe.arg_dict | exe.aux_dict).items():
                self._record(name, array)
        records, self._records, self.activated = self._records, [], False
        if self.sort:
            records.sort(key=lambda record: record[0])
        return [(self.step, name, text) for name, text in records]

    def toc_print(self) -> None:
        """End a batch, and log what `toc` returns."""
        for step, name, text in self.toc():
            logging.info("Batch: %7d %-30s %s", step, name, text)


def _root_mean_square(array: Any) -> np.float32:
    values = (array if array.stype == DENSE else array.data).asnumpy()
    return np.float32(math.sqrt(np.square(values, dtype=np.float64).sum() / max(array.size, 1)))


def _as_text(stat: Any) -> str:
    values = stat.asnumpy() if isinstance(stat, NDArray) else np.asarray(stat)
    return f"{values.flat[0] if values.size == 1 else values!s}\t"
