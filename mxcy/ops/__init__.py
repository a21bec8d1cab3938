"""What each operator means: its attributes, its rules and its gradient. Importing this registers them all."""

from mxcy.ops import binary as binary
from mxcy.ops import convolution as convolution
from mxcy.ops import creation as creation
from mxcy.ops import custom as custom
from mxcy.ops import diagonals as diagonals
from mxcy.ops import elementwise as elementwise
from mxcy.ops import embedding as embedding
from mxcy.ops import indexing as indexing
from mxcy.ops import linalg as linalg
from mxcy.ops import loss as loss
from mxcy.ops import matrix as matrix
from mxcy.ops import nn as nn
from mxcy.ops import normalization as normalization
from mxcy.ops import optimizer as optimizer
from mxcy.ops import ordering as ordering
from mxcy.ops import positions as positions
from mxcy.ops import random as random
from mxcy.ops import rearranging as rearranging
from mxcy.ops import reduce as reduce
from mxcy.ops import shape as shape
from mxcy.ops import softmax_forms as softmax_forms
from mxcy.ops import sparse as sparse
from mxcy.ops import special as special
from mxcy.ops import statistics as statistics
from mxcy.ops import unary as unary
from mxcy.ops import view as view
