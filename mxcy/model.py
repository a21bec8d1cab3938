"""Checkpoints in MXNet's layout, what callbacks are told after a batch, and the oldest way to train a symbol."""

from mxcy._checkpoints import BatchEndParam, load_checkpoint, load_params, save_checkpoint
from mxcy.module.feed_forward import FeedForward

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]
