"""Layers."""

from mxcy.gluon.block import Block as Block
from mxcy.gluon.hybrid import HybridBlock as HybridBlock
from mxcy.gluon.nn.activations import *  # noqa: F403
from mxcy.gluon.nn.attention import *  # noqa: F403
from mxcy.gluon.nn.basic import *  # noqa: F403
from mxcy.gluon.nn.containers import *  # noqa: F403
from mxcy.gluon.nn.convolution import *  # noqa: F403
from mxcy.gluon.nn.embeddings import *  # noqa: F403
from mxcy.gluon.nn.normalization import *  # noqa: F403
from mxcy.gluon.symbol_block import SymbolBlock as SymbolBlock
