"""NumPy's interface on mxcy's arrays, with autograd and on any context. Also known as `mx.np`."""

import math as _math
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from numpy import bool_ as bool_
from numpy import dtype as dtype
from numpy import finfo as finfo
from numpy import float16 as float16
from numpy import float32 as float32
from numpy import float64 as float64
from numpy import iinfo as iinfo
from numpy import int8 as int8
from numpy import int32 as int32
from numpy import int64 as int64
from numpy import promote_types as promote_types
from numpy import set_printoptions as set_printoptions
from numpy import uint8 as uint8

from mxcy.numpy import _host
from mxcy.numpy import linalg as linalg
from mxcy.numpy import random as random
from mxcy.numpy._array import ndarray as ndarray
from mxcy.numpy._creation import *  # noqa: F403
from mxcy.numpy._einsum import *  # noqa: F403
from mxcy.numpy._host import *  # noqa: F403
from mxcy.numpy._indexing import *  # noqa: F403
from mxcy.numpy._products import *  # noqa: F403
from mxcy.numpy._reductions import *  # noqa: F403
from mxcy.numpy._shapes import *  # noqa: F403
from mxcy.numpy._sorting import *  # noqa: F403
from mxcy.numpy._ufuncs import *  # noqa: F403

e, pi = _math.e, _math.pi
inf = PINF = _math.inf
NINF, NZERO, PZERO = -inf, -0.0, 0.0
nan = NAN = NaN = _math.nan
newaxis = None
bool = bool_

globals().update(_host.FUNCTIONS)
if _TYPE_CHECKING:

    def __getattr__(name: str) -> _Any: ...
