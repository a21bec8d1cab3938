"""Arrays, and the operators on them. Also known as `mx.nd`."""

from sys import modules as _modules
from typing import TYPE_CHECKING as _TYPE_CHECKING

from mxcy import gpu as _gpu  # noqa: F401
from mxcy._core.engine import waitall as waitall
from mxcy.dense import NDArray as NDArray
from mxcy.ndarray import _internal as _internal
from mxcy.ndarray import _subgraphs as _subgraphs
from mxcy.ndarray import contrib as contrib
from mxcy.ndarray import image as image
from mxcy.ndarray import linalg as linalg
from mxcy.ndarray import op as op
from mxcy.ndarray import random as random
from mxcy.ndarray import sparse as sparse
from mxcy.ndarray._generated import *  # noqa: F403
from mxcy.ndarray.cached_op import CachedOp as CachedOp
from mxcy.ndarray.creation import *  # noqa: F403
from mxcy.ndarray.custom import *  # noqa: F403
from mxcy.ndarray.finite import *  # noqa: F403
from mxcy.ndarray.functions import *  # noqa: F403
from mxcy.ndarray.resizing import *  # noqa: F403
from mxcy.ndarray.serialization import *  # noqa: F403
from mxcy.ndarray.sharing import *  # noqa: F403
from mxcy.ndarray.updates import *  # noqa: F403

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Give `hybrid_forward` its `F.np` and `F.npx`, which stand on this package."""
        if name not in ("np", "npx"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(_modules["mxcy"], name))
