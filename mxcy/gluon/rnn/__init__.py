"""Recurrent networks: fused layers for whole sequences, and cells that take one step at a time."""

from mxcy.gluon.rnn.base import *  # noqa: F403
from mxcy.gluon.rnn.cells import *  # noqa: F403
from mxcy.gluon.rnn.containers import *  # noqa: F403
from mxcy.gluon.rnn.layers import *  # noqa: F403
from mxcy.gluon.rnn.modifiers import *  # noqa: F403
