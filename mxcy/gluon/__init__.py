"""Models as trees of blocks, which run eagerly or, once hybridized, as compiled graphs."""

from typing import TYPE_CHECKING

from mxcy._lazy import lazy_submodules as _lazy_submodules
from mxcy.gluon import loss as loss
from mxcy.gluon import nn as nn
from mxcy.gluon import utils as utils
from mxcy.gluon.block import Block as Block
from mxcy.gluon.hybrid import HybridBlock as HybridBlock
from mxcy.gluon.parameter import Constant as Constant
from mxcy.gluon.parameter import DeferredInitializationError as DeferredInitializationError
from mxcy.gluon.parameter import Parameter as Parameter
from mxcy.gluon.parameter_dict import ParameterDict as ParameterDict
from mxcy.gluon.symbol_block import SymbolBlock as SymbolBlock
from mxcy.gluon.trainer import Trainer as Trainer

if TYPE_CHECKING:
    from mxcy.gluon import contrib as contrib
    from mxcy.gluon import data as data
    from mxcy.gluon import model_zoo as model_zoo
    from mxcy.gluon import rnn as rnn
else:
    __getattr__, __dir__ = _lazy_submodules(__name__)
