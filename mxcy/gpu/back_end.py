"""What the lower layers ask of a GPU, through `context.gpu_back_end()`. Importing this registers the kernels."""

from mxcy.gpu import kernels as kernels
from mxcy.gpu import sharing as sharing
from mxcy.gpu.collectives import join_ranks as join_ranks
from mxcy.gpu.collectives import nccl_bus_id as nccl_bus_id
from mxcy.gpu.collectives import nccl_token as nccl_token
from mxcy.gpu.collectives import sum_over_ranks as sum_over_ranks
from mxcy.gpu.device import device_count as device_count
from mxcy.gpu.device import device_of as device_of
from mxcy.gpu.kernels.indexing import check_ids as check_ids
from mxcy.gpu.kernels.step_rows import PaddedRows as PaddedRows
from mxcy.gpu.kernels.step_rows import overwrite as overwrite
from mxcy.gpu.selection import find_kernel as find_kernel
from mxcy.gpu.tensors import stored_values as stored_values
from mxcy.gpu.tensors import tensor_of as tensor_of
from mxcy.gpu.transfer import borrow as borrow
from mxcy.gpu.transfer import from_host as from_host
from mxcy.gpu.transfer import from_numpy as from_numpy
from mxcy.gpu.transfer import pin as pin
from mxcy.gpu.transfer import to_numpy as to_numpy
