"""Reading, changing and batching images, which are arrays of the shape (height, width, channels).

Sizes are (width, height). Reading needs the `image` extra.
"""

from mxcy.image._augmenters import *  # noqa: F403
from mxcy.image._box_augmenters import *  # noqa: F403
from mxcy.image._box_iterator import ImageDetIter as ImageDetIter
from mxcy.image._functions import *  # noqa: F403
from mxcy.image._iterator import ImageIter as ImageIter
