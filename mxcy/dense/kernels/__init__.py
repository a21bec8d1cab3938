"""Importing this registers the kernels for dense inputs and outputs, one module for each family of operators."""

from mxcy.dense.kernels import bags as bags
from mxcy.dense.kernels import composite as composite
from mxcy.dense.kernels import convolution as convolution
from mxcy.dense.kernels import creation as creation
from mxcy.dense.kernels import deconvolution as deconvolution
from mxcy.dense.kernels import diagonals as diagonals
from mxcy.dense.kernels import elementwise as elementwise
from mxcy.dense.kernels import embedding as embedding
from mxcy.dense.kernels import indexing as indexing
from mxcy.dense.kernels import linalg as linalg
from mxcy.dense.kernels import loss as loss
from mxcy.dense.kernels import matrix as matrix
from mxcy.dense.kernels import nn as nn
from mxcy.dense.kernels import normalization as normalization
from mxcy.dense.kernels import ordering as ordering
from mxcy.dense.kernels import pooling as pooling
from mxcy.dense.kernels import positions as positions
from mxcy.dense.kernels import random as random
from mxcy.dense.kernels import reduce as reduce
from mxcy.dense.kernels import rnn as rnn
from mxcy.dense.kernels import sequence as sequence
from mxcy.dense.kernels import shape as shape
from mxcy.dense.kernels import special as special
from mxcy.dense.kernels import standardization as standardization
from mxcy.dense.kernels import statistics as statistics
from mxcy.dense.kernels import view as view
