"""The operators that MXNet keeps under `contrib`."""

from mxcy.ndarray._generated_contrib import *  # noqa: F403
