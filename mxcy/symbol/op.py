"""The generated functions of the operators, under the name that MXNet gives their module."""

from mxcy.symbol._generated import *  # noqa: F403
