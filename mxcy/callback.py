"""Callbacks for `Module.fit`. They report through `logging`, at the level INFO."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from mxcy._checkpoints import BatchEndParam, Params, save_checkpoint
from mxcy._files import StrPath
from mxcy.symbol import Symbol

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def do_checkpoint(prefix: StrPath, period: int = 1) -> Callable[[int, Symbol, Params, Params], None]:
    """Return an `epoch_end_callback` that saves a checkpoint every `period` epochs, numbered by the epochs done."""
    period = max(1, int(period))

    def save(iter_no: int, sym: Symbol, arg: Params, aux: Params) -> None:
        if (iter_no + 1) % period == 0:
            save_checkpoint(prefix, iter_no + 1, sym, arg, aux)

    return save


def module_checkpoint(
    mod: Any, prefix: StrPath, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Return a callback like `do_checkpoint`'s that saves through a module, and so can save the optimizer's states."""
    period = max(1, int(period))
    # A BucketingModule has no such argument.
    options = {"save_optimizer_states": True} if save_optimizer_states else {}

    def save(iter_no: int, sym: Symbol | None = None, arg: Params | None = None, aux: Params | None = None) -> None:
        if (iter_no + 1) % period == 0:
            mod.save_checkpoint(prefix, iter_no + 1, **options)

    return save


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """Return a `batch_end_callback` that logs the metric every `period` batches, and with `auto_reset` restarts it."""

    def log(param: BatchEndParam) -> None:
        if param.eval_metric is None or param.nbatch % period:
            return
        for name, value in param.eval_metric.get_name_value():
            logging.info("Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value)
        if auto_reset:
            param.eval_metric.reset_local()

    return log


class Speedometer:
    """A `batch_end_callback` that logs samples a second and the metric, every `frequent` batches.

    With `auto_reset`, each line's metric covers only the batches since the line before.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self._latest_batch = math.inf
        self._start_batch, self._start_time = 0, 0.0

    def __call__(self, param: BatchEndParam) -> None:
        new_epoch = param.nbatch <= self._latest_batch
        self._latest_batch = param.nbatch
        if not new_epoch:
            if param.nbatch % self.frequent:
                return
            self._log(param)
        self._start_batch, self._start_time = param.nbatch, time.perf_counter()

    def _log(self, param: BatchEndParam) -> None:
        samples = (param.nbatch - self._start_batch) * self.batch_size
        speed = f"Speed: {samples / (time.perf_counter() - self._start_time):.2f} samples/sec"
        if param.eval_metric is None:
            logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, param.nbatch, speed)
            return
        scores = "".join(f"\t{name}={value:f}" for name, value in param.eval_metric.get_name_value())
        first = self._start_batch if self.auto_reset else 0
        logging.info("Epoch[%d] Batch [%d-%d]\t%s%s", param.epoch, first, param.nbatch, speed, scores)
        if self.auto_reset:
            param.eval_metric.reset_local()


class ProgressBar:
    """A `batch_end_callback` that logs a bar of `length` characters, which is full after `total` batches."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: BatchEndParam) -> None:
        bar = "=" * min(round(self.bar_len * param.nbatch / self.total), self.bar_len)
        logging.info("[%s] %d%%\r", bar.ljust(self.bar_len, "-"), math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """An `eval_end_callback` that logs the validation metric."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric else ():
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
