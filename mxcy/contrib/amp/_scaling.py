"""Dynamic loss scaling, which keeps small float16 gradients from becoming zero."""

import contextlib
import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mxcy import autograd
from mxcy import ndarray as nd
from mxcy.gluon import Trainer
from mxcy.ndarray import NDArray

__all__ = ["init_trainer", "loss_scale", "scale_loss", "unscale"]

_FIRST_SCALE, _LARGEST_SCALE = 2.0**16, 2.0**24
# After this many steps with no overflow, the scale doubles.
_PATIENCE = 2000


class _LossScaler:
    """What a Trainer asks before each step. Its progress is kept on the optimizer, and so is saved with the states."""

    def __init__(self) -> None:
        # What the present gradients are multiplied by.
        self.applied = 1.0

    def allows_step(self, trainer: Trainer, replicas: Sequence[Any]) -> bool:
        """Return whether the gradients are finite on every rank. Undo their scale for the step, and adapt it."""
        grads = [grad for replica in replicas for grad in replica.grads]
        store = trainer._kvstore if trainer._updating.is_distributed else None
        # Parts that stay finite at this many times their size have a finite sum.
        parts = len(trainer._contexts) * (store.num_workers if store else 1)
        verdicts = [nd.all_finite(grad * parts if parts > 1 and grad.dtype == np.float16 else grad) for grad in grads]
        is_finite = all(verdict.asscalar() for verdict in verdicts)
        optimizer = trainer.optimizer
        optimizer.rescale_grad, self.applied = optimizer.rescale_grad / self.applied, 1.0
        if store and not store._is_async:
            return store._vote(is_finite)
        _adapt(trainer, is_finite)
        return is_finite


def _adapt(trainer: Trainer, is_finite: bool) -> None:
    optimizer = trainer.optimizer
    scale, good_steps = optimizer._loss_scaling
    if not is_finite:
        if scale == 1:
            warnings.warn("The gradients are not finite even unscaled, so the step is skipped.", stacklevel=5)
        optimizer._loss_scaling = max(1.0, scale / 2), 0
    elif good_steps + 1 < _PATIENCE:
        optimizer._loss_scaling = scale, good_steps + 1
    else:
        optimizer._loss_scaling = min(_LARGEST_SCALE, scale * 2), 0


def _scaler_of(trainer: Any) -> _LossScaler:
    if getattr(trainer, "_loss_scaler", None) is None:
        raise ValueError("Loss scaling needs a Trainer that was given to amp.init_trainer.")
    vars(trainer.optimizer).setdefault("_loss_scaling", (_FIRST_SCALE, 0))
    return trainer._loss_scaler


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Make a Trainer undo the scale of `scale_loss`, and skip each step whose gradients are not finite."""
    if not isinstance(optimizer_or_trainer, Trainer):
        raise TypeError(f"init_trainer takes a gluon.Trainer, not {type(optimizer_or_trainer).__name__}.")
    optimizer_or_trainer._loss_scaler = _LossScaler()
    _scaler_of(optimizer_or_trainer)
    if optimizer_or_trainer._updating.is_distributed:
        # A rank that has run out of batches takes no step, and must still keep the same scale.
        optimizer_or_trainer._kvstore._server.on_vote = functools.partial(_adapt, optimizer_or_trainer)


def loss_scale(trainer: Trainer) -> float:
    """Return the present scale. It starts at 2**16, halves at an overflow, and doubles after 2,000 steps without."""
    _scaler_of(trainer)
    return trainer.optimizer._loss_scaling[0]


@contextlib.contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """Give a loss, or a list of them, times the present scale, to call `backward` on."""
    _scaler_of(optimizer_or_trainer).applied = scale = loss_scale(optimizer_or_trainer)

    def scaled(one: NDArray) -> NDArray:
        return one.astype(np.promote_types(one.dtype, np.float32), copy=False) * scale

    with autograd.record(autograd.is_training()):
        result = list(map(scaled, loss)) if isinstance(loss, list | tuple) else scaled(loss)
    yield result


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Bring the gradients back to their true size, as for clipping them before the step. Sparse ones stay sparse."""
    scaler = _scaler_of(optimizer_or_trainer)
    with autograd.pause():
        for parameter in optimizer_or_trainer._params:
            for array in parameter._arrays:
                if (grad := array.grad) is not None:
                    grad /= scaler.applied
    scaler.applied = 1.0
