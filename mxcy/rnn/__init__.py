"""Recurrent cells that build symbols, for Module. `gluon.rnn` has the cells for Gluon."""

from mxcy.rnn._base import *  # noqa: F403
from mxcy.rnn._cells import *  # noqa: F403
from mxcy.rnn._checkpoints import *  # noqa: F403
from mxcy.rnn._containers import *  # noqa: F403
from mxcy.rnn._fused import *  # noqa: F403
from mxcy.rnn._sentences import *  # noqa: F403
