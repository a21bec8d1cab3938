"""The operators that MXNet keeps under `contrib`."""

from mxcy.symbol._generated_contrib import *  # noqa: F403
