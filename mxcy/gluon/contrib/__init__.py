"""What MXNet keeps under `gluon.contrib`."""

from typing import TYPE_CHECKING

from mxcy._lazy import lazy_submodules as _lazy_submodules
from mxcy.gluon.contrib import cnn as cnn
from mxcy.gluon.contrib import nn as nn

if TYPE_CHECKING:
    from mxcy.gluon.contrib import data as data
else:
    __getattr__, __dir__ = _lazy_submodules(__name__)
from mxcy.gluon.contrib import rnn as rnn
