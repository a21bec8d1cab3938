"""Operators on images."""

from mxcy.symbol._generated_image import *  # noqa: F403
