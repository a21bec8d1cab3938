"""What `mx.np` programs need beyond NumPy: the operators of neural networks, contexts and files. Also `mx.npx`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from mxcy._core.engine import waitall as waitall
from mxcy._lazy import lazy_submodules as _lazy_submodules
from mxcy.context import *  # noqa: F403
from mxcy.numpy_extension import random as random
from mxcy.numpy_extension._operators import *  # noqa: F403
from mxcy.util import *  # noqa: F403

if _TYPE_CHECKING:
    from mxcy.numpy_extension import image as image
else:
    __getattr__, __dir__ = _lazy_submodules(__name__)
