"""Turning text into numbers."""

from mxcy.contrib.text import embedding as embedding
from mxcy.contrib.text import utils as utils
from mxcy.contrib.text import vocab as vocab
