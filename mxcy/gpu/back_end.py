"""What the lower layers ask of a GPU, through `context.gpu_back_end()`. Importing this registers the kernels."""

from mxcy.gpu import kernels as kernels
from mxcy.gpu.collectives import join_ranks as join_ranks
from mxcy.gpu.collectives import nccl_card as nccl_card
from mxcy.gpu.collectives import nccl_token as nccl_token
from mxcy.gpu.collectives import sum_over_ranks as sum_over_ranks
from mxcy.gpu.device import device_count as device_count
from mxcy.gpu.device import device_of as device_of
from mxcy.gpu.selection import find_kernel as find_kernel
from mxcy.gpu.transfer import borrow as borrow
from mxcy.gpu.transfer import from_host as from_host
from mxcy.gpu.transfer import from_numpy as from_numpy
from mxcy.gpu.transfer import to_numpy as to_numpy
