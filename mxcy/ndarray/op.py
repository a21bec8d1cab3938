"""The generated functions of the operators, under the name that MXNet gives their module."""

from mxcy.ndarray._generated import *  # noqa: F403
