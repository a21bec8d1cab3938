"""Optimizers. On a row_sparse gradient each one is lazy: only the stored rows, and their state, change."""

from mxcy.ndarray import abs as NDabs
from mxcy.optimizer import contrib
from mxcy.optimizer._adaptive import FTML, AdaDelta, AdaGrad, Adam, Adamax, AdamW, Ftrl, Nadam, RMSProp
from mxcy.optimizer._base import Optimizer, create, register
from mxcy.optimizer._descent import DCASGD, NAG, SGD, SGLD, Signum
from mxcy.optimizer._large_batch import LAMB, LARS, LBSGD
from mxcy.optimizer._updater import Updater, get_updater

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "NDabs",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Updater",
    "contrib",
    "create",
    "get_updater",
    "register",
]
