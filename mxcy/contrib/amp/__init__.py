"""Mixed precision: float16 for the products of a float32 network, and a loss scale that keeps small gradients alive."""

from mxcy.contrib.amp._casting import *  # noqa: F403
from mxcy.contrib.amp._scaling import *  # noqa: F403
