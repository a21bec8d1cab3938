"""Linear algebra on the matrices in the last two axes. All axes before them are a batch."""

from mxcy.ndarray._generated_linalg import *  # noqa: F403
