"""Helpers for testing programs: comparisons, random inputs, and checks of gradients, optimizers and generators.

A check that fails raises AssertionError, also under `python -O`. Random inputs come from `numpy.random`.
"""

from mxcy.test_utils._comparing import *  # noqa: F403
from mxcy.test_utils._consistency import *  # noqa: F403
from mxcy.test_utils._data import *  # noqa: F403
from mxcy.test_utils._making import *  # noqa: F403
from mxcy.test_utils._running import *  # noqa: F403
from mxcy.test_utils._sparse import *  # noqa: F403
from mxcy.test_utils._statistics import *  # noqa: F403
from mxcy.test_utils._symbols import *  # noqa: F403
