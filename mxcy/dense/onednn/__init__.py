"""Kernels on oneDNN, with the `onednn` extra. Each declines what it does not do faster than our own kernel."""

from mxcy.dense.onednn import convolution as convolution
from mxcy.dense.onednn import images as images
from mxcy.dense.onednn import matrix as matrix
