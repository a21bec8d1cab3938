"""Data sets of images, and transforms for them."""

from mxcy.gluon.data.vision import transforms as transforms
from mxcy.gluon.data.vision.datasets import *  # noqa: F403
