"""The list in docs/gpu.md, for operators whether or not they have cases. `test_operators` holds the cases to it."""

import inspect
import warnings

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from mxcy._core.kernel import registrations
from mxcy.gpu import back_end as back_end
from tests.gpu.conftest import HOST_SECTION, LISTED

# Their builders are written in Cython and only expand, or only the CPU's own expansions lead to them.
EXPANDED_OR_FOR_THE_CPU = {"gather_nd", "_view", "_contrib_als_solve", "_partial_dots"}
# These builders decline on a GPU, which gets the steps of `compose` or the kernel of a base class.
EXPANDED_OR_FOR_THE_CPU |= {"_channel_moment", "_channel_moments", "_channel_rescale"}
EXPANDED_OR_FOR_THE_CPU |= {"LayerNorm", "_standardizing_gradient", "_cross_entropy"}
EXPANDED_OR_FOR_THE_CPU |= {"_linalg_potrf", "_linalg_trsm", "_np_cumsum", "gammaln", "_polygamma", "_add_along"}
EXPANDED_OR_FOR_THE_CPU |= {"_csr_product_plus"}
EXPANDED_OR_FOR_THE_CPU |= {"_convolution_weight_gradients", "_int8_product", "ArgExtreme"}


def _without_gpu_kernel():
    served = {cls for cls, device, _ in registrations() if device == "gpu"}
    return [(cls, builder) for cls, _, builder in registrations() if cls not in served]


def test_what_only_the_host_can_compute_is_listed():
    """Those are typed loops, and NumPy kernels that have no array to start from."""
    names = {
        getattr(cls, "name", cls.__name__)
        for cls, builder in _without_gpu_kernel()
        if (
            "numpy_kernel" in builder.__qualname__ and not cls.inputs
            if inspect.isfunction(builder)
            else not builder.__qualname__.endswith("<lambda>")
        )
    }
    assert names - EXPANDED_OR_FOR_THE_CPU - LISTED == set()


def test_what_is_listed_does_compute_on_the_host(gpu):
    anchors, scores = nd.array([[[0, 0, 1, 1]]]), nd.ones((1, 2, 1))
    proposing = nd.ones((1, 2, 1, 1)), nd.zeros((1, 4, 1, 1)), nd.array([[32, 32, 1]])
    with pytest.warns(mx.HostFallbackWarning) as caught:
        nd.contrib.boolean_mask(scores, nd.ones(1))
        nd.contrib.box_nms(nd.ones((2, 6)))
        nd.contrib.bipartite_matching(scores, threshold=0)
        nd.contrib.MultiBoxTarget(anchors, nd.array([[[0, 0, 0, 1, 1]]]), scores)
        nd.contrib.MultiBoxDetection(scores, nd.zeros((1, 4)), anchors)
        for propose in (nd.contrib.Proposal, nd.contrib.MultiProposal):
            propose(*proposing, scales=(2,), ratios=(1,))
        nd._internal._sample_unique_zipfian(range_max=10, shape=(1, 2))
    assert {str(each.message).split()[0] for each in caught} == LISTED


def _growing(ids):
    table = mx.gluon.nn.GrowingEmbedding(2)
    table.initialize(ctx=mx.gpu())
    with mx.autograd.record():
        return table(ids)


FUNCTIONS = {
    "histogram": nd.histogram,
    "_contrib_boolean_mask": lambda image: nd.contrib.boolean_mask(image, image[:, 0, 0]),
    "Indexing": lambda image: image[:, nd.array([1, 0])],
    "GrowingEmbedding": _growing,
    "image.imrotate": lambda image: mx.image.imrotate(image, 30),
    "image.copyMakeBorder": lambda image: mx.image.copyMakeBorder(image, 1, 1, 1, 1),
    "image.Augmenter": mx.image.HueJitterAug(0.1),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_that_computes_on_the_host_warns_once_and_is_listed(gpu, name):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(2):
            FUNCTIONS[name](nd.ones((3, 3, 3)))
    assert [(each.category, str(each.message).split()[0]) for each in caught] == [(mx.HostFallbackWarning, name)]
    assert f"`{name}`" in HOST_SECTION


@pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
def test_ids_that_are_on_the_host_anyway_cost_no_wait(gpu, counts):
    values, ids = nd.arange(6).reshape(3, 2), np.array([2, 0])
    found = [values[ids], values[nd.array(ids, mx.cpu())], values[ids, :]]
    _growing(ids).backward()
    assert not counts["waits"]
    assert [each.asnumpy().tolist() for each in found] == [[[4, 5], [0, 1]]] * 3


@pytest.mark.filterwarnings("error::mxcy.base.HostFallbackWarning")
def test_an_array_of_row_numbers_is_checked_on_the_device(gpu, counts):
    values = nd.arange(6).reshape(3, 2)
    found = values[nd.array([[2, -3]])]
    values[nd.array([[-1], [0]])] = nd.array([8, 9])
    assert not counts["waits"]
    assert found.asnumpy().tolist() == [[[4, 5], [0, 1]]]
    for bad in (3, -4, 0.5):
        with pytest.raises(mx.MXNetError, match=f"Indexing: the id {bad} at position 1"):
            values[nd.array([0, bad])].asnumpy()
        values[nd.array([1, bad])] = 0
        with pytest.raises(mx.MXNetError, match=f" {bad} at position 1"):
            nd.waitall()
    assert values.asnumpy().tolist() == [[8, 9], [2, 3], [8, 9]]
