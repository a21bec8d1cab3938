"""Importing this registers the kernels for GPUs, one module for each family of operators."""

from mxcy.gpu.kernels import bags as bags
from mxcy.gpu.kernels import binary as binary
from mxcy.gpu.kernels import cast as cast
from mxcy.gpu.kernels import convolution as convolution
from mxcy.gpu.kernels import creation as creation
from mxcy.gpu.kernels import detection as detection
from mxcy.gpu.kernels import diagonals as diagonals
from mxcy.gpu.kernels import elementwise as elementwise
from mxcy.gpu.kernels import embedding as embedding
from mxcy.gpu.kernels import grouping as grouping
from mxcy.gpu.kernels import indexing as indexing
from mxcy.gpu.kernels import int8 as int8
from mxcy.gpu.kernels import loss as loss
from mxcy.gpu.kernels import matrix as matrix
from mxcy.gpu.kernels import nn as nn
from mxcy.gpu.kernels import normalization as normalization
from mxcy.gpu.kernels import optimizer as optimizer
from mxcy.gpu.kernels import ordering as ordering
from mxcy.gpu.kernels import pooling as pooling
from mxcy.gpu.kernels import random as random
from mxcy.gpu.kernels import reduce as reduce
from mxcy.gpu.kernels import rnn as rnn
from mxcy.gpu.kernels import sequence as sequence
from mxcy.gpu.kernels import shape as shape
from mxcy.gpu.kernels import sparse as sparse
from mxcy.gpu.kernels import standardization as standardization
