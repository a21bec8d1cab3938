"""Optimizers. On a row_sparse gradient each one is lazy: only the stored rows, and their state, change."""

from mxcy.optimizer import contrib
from mxcy.optimizer._base import Optimizer, create, register
from mxcy.optimizer._rules import SGD, AdaGrad, Adam, Ftrl
from mxcy.optimizer._updater import Updater, get_updater

__all__ = ["SGD", "AdaGrad", "Adam", "Ftrl", "Optimizer", "Updater", "contrib", "create", "get_updater", "register"]
