"""The operators whose MXNet names start with an underscore."""

from mxcy.symbol._generated_internal import *  # noqa: F403
