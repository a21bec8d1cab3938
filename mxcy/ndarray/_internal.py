"""The operators whose MXNet names start with an underscore."""

from mxcy.ndarray._generated_internal import *  # noqa: F403
