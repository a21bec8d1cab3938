"""Learning rates as functions of the number of updates made so far."""

import bisect
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from mxcy.base import one_of

__all__ = ["CosineScheduler", "FactorScheduler", "LRScheduler", "MultiFactorScheduler", "PolyScheduler"]


class LRScheduler:
    """The base of schedules. Subclasses define `__call__(num_update)`.

    The built-in ones keep no state, so a resumed run gets the same rates. During the first `warmup_steps` updates the
    rate rises from `warmup_begin_lr` to `base_lr` ("linear"), or stays at `warmup_begin_lr` ("constant").
    """

    def __init__(
        self, base_lr: float = 0.01, warmup_steps: int = 0, warmup_begin_lr: float = 0, warmup_mode: str = "linear"
    ) -> None:
        if warmup_steps < 0:
            raise ValueError(f"warmup_steps cannot be {warmup_steps}.")
        if warmup_begin_lr > base_lr:
            raise ValueError(f"warmup_begin_lr ({warmup_begin_lr}) cannot be above base_lr ({base_lr}).")
        one_of("warmup_mode", warmup_mode, ("linear", "constant"))
        # An optimizer that is given a learning rate overwrites `base_lr`, but not `warmup_final_lr`.
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_begin_lr, self.warmup_mode = warmup_steps, warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """Return the rate of an update within the warm-up."""
        if num_update >= self.warmup_steps:
            raise ValueError(f"Update {num_update} is past the warm-up of {self.warmup_steps} steps.")
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        return self.warmup_begin_lr + (self.warmup_final_lr - self.warmup_begin_lr) * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        """Return the rate after `num_update` updates."""
        raise TypeError(f"{type(self).__name__} must define __call__.")


def _checked_factor(factor: float) -> float:
    if factor > 1:
        raise ValueError(f"factor must be at most 1, so that the rate falls, not {factor}.")
    return factor


class FactorScheduler(LRScheduler):
    """Multiply the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if step < 1:
            raise ValueError(f"step must be at least 1, not {step}.")
        self.step, self.factor, self.stop_factor_lr = step, _checked_factor(factor), stop_factor_lr

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        drops = math.ceil(num_update / self.step) - 1
        return max(self.base_lr * self.factor**drops, self.stop_factor_lr) if drops > 0 else self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiply the rate by `factor` after each of the update counts in the ascending list `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.step, self.factor = list(step), _checked_factor(factor)
        if not self.step or self.step[0] < 1 or any(a >= b for a, b in itertools.pairwise(self.step)):
            raise ValueError(f"step must be an ascending list of counts from 1 up, not {step}.")

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        return self.base_lr * self.factor ** bisect.bisect_left(self.step, num_update)


class _Decay(LRScheduler, ABC):
    """A fall to `final_lr` at `max_update`. As in MXNet, it starts from the `base_lr` that the constructor got."""

    def _fall_to(self, final_lr: float, max_update: int) -> None:
        if max_update <= self.warmup_steps:
            raise ValueError(f"max_update ({max_update}) must be above warmup_steps ({self.warmup_steps}).")
        self.base_lr_orig, self.final_lr, self.max_update = self.base_lr, final_lr, max_update

    @abstractmethod
    def _remaining(self, progress: float) -> float: ...

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        progress = min(1, (num_update - self.warmup_steps) / (self.max_update - self.warmup_steps))
        return self.final_lr + (self.base_lr_orig - self.final_lr) * self._remaining(progress)


class PolyScheduler(_Decay):
    """Fall from `base_lr` to `final_lr` at `max_update`, along a polynomial of degree `pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self._fall_to(final_lr, max_update)
        self.power = pwr

    def _remaining(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Decay):
    """Fall from `base_lr` to `final_lr` at `max_update`, along half a period of a cosine."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self._fall_to(final_lr, max_update)

    def _remaining(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
