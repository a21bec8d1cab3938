"""mxcy in one process with libraries that bring their own OpenMP and BLAS.

`MXCY_TORCH_PATH` may name the site-packages folder of another environment that has PyTorch.
"""

import importlib.machinery
import os
import sys

import pytest

from tests.processes import output_of

TORCH_PATH = os.environ.get("MXCY_TORCH_PATH", "")

# Each defines `theirs(images, filters)`, the convolution with filters of 1 x 1, and `threads()`, its thread count.
LIBRARIES = {
    "torch": f"""
import sys
sys.path.append({TORCH_PATH!r})
import torch
threads = torch.get_num_threads
def theirs(images, filters):
    return torch.conv2d(torch.from_numpy(images), torch.from_numpy(filters)).numpy()
""",
    "sklearn": """
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import linear_kernel
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads as threads
def theirs(images, filters):
    pixels = images.transpose(0, 2, 3, 1).reshape(-1, 16)
    KMeans(2, max_iter=1, random_state=0).fit(pixels)
    return linear_kernel(pixels, filters[:, :, 0, 0]).reshape(4, 32, 32, 64).transpose(0, 3, 1, 2)
""",
}
OURS = """
import numpy as np
from mxcy import nd
rng = np.random.default_rng(0)
images, filters = rng.random((4, 16, 32, 32), "float32"), rng.random((64, 16, 1, 1), "float32")
def ours():
    product = nd.dot(nd.array(filters[:, :, 0, 0]), nd.array(images.swapaxes(0, 1))).swapaxes(0, 1)
    return product, nd.Convolution(nd.array(images), nd.array(filters), kernel=(1, 1), num_filter=64, no_bias=True)
"""
TOGETHER = """
usual = threads()
for _ in range(3):
    pending, expected = ours(), theirs(images, filters)
    for result in pending:
        np.testing.assert_allclose(result.asnumpy(), expected, 1e-4)
print(threads() == usual)
"""


@pytest.mark.parametrize("first", ["mxcy", "the other"])
@pytest.mark.parametrize("name", LIBRARIES)
def test_both_compute_side_by_side_and_keep_their_threads(name, first):
    if not importlib.machinery.PathFinder.find_spec(name, [*sys.path, TORCH_PATH]):
        pytest.skip(f"{name} is not installed")
    parts = (OURS, "ours()\n", LIBRARIES[name]) if first == "mxcy" else (LIBRARIES[name], OURS)
    assert output_of("".join([*parts, TOGETHER]), preamble="", MXCY_NUM_THREADS="2") == ["True"]
