"""Operators on images."""

from mxcy.ndarray._generated_image import *  # noqa: F403
