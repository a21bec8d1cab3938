import contextlib
import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import Case, dense, given, positive, table
from tests.onednn import without_onednn


@pytest.fixture(autouse=True, params=["with-extras", "own-kernels"])
def kernels(request):
    with without_onednn() if request.param == "own-kernels" else contextlib.nullcontext():
        yield


def windows_of(x, kernel, stride=(), pad=(), dilate=(), fill=0):
    """Return (examples, channels, *places, taps)."""
    count = len(kernel)
    stride, pad, dilate = stride or (1,) * count, pad or (0,) * count, dilate or (1,) * count
    padded = np.pad(x, [(p, p) for p in (0, 0, *pad)], constant_values=fill)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilate)]
    steps = tuple(slice(None, None, step) for step in (1, 1, *stride, *dilate))
    views = sliding_window_view(padded, spans, range(2, x.ndim))[steps]
    return views.reshape((*views.shape[: x.ndim], np.prod(kernel)))


def convolve(x, weight, bias=0, num_group=1, **options):
    groups = zip(np.split(windows_of(x, **options), num_group, 1), np.split(weight, num_group))
    parts = [np.einsum("nc...t,fct->n...f", part, w.reshape(*w.shape[:2], part.shape[-1])) for part, w in groups]
    return np.moveaxis(np.concatenate(parts, -1) + bias, -1, 1)


def convolution_case(shape, filters, bias=True, dtypes=("float32", "float64"), **options):
    weight = dense(filters, shape[1] // options.get("num_group", 1), *options["kernel"])
    inputs = [dense(*shape), weight, dense(filters)][: 2 + bias]
    expect = functools.partial(convolve, **options)
    return Case("Convolution", *inputs, expect=expect, dtypes=dtypes, num_filter=filters, no_bias=not bias, **options)


def channels_last(function):
    def transposed(*arrays):
        return np.moveaxis(function(*(np.moveaxis(x, -1, 1) if x.ndim > 1 else x for x in arrays)), 1, -1)

    return transposed


test_convolution = table(
    convolution_case((2, 3, 9), 4, kernel=(3,), dtypes=["float16", "float32"]),
    convolution_case((2, 4, 6, 7), 6, kernel=(3, 2), stride=(2, 3), pad=(1, 4), dilate=(1, 2), num_group=2),
    convolution_case((1, 2, 4, 5, 3), 2, False, kernel=(2, 3, 1), stride=(2, 1, 1), pad=(1, 0, 2), num_group=2),
    convolution_case((2, 17, 23, 21), 2, kernel=(3, 3), pad=(1, 1), dtypes=["float64"]),
    convolution_case((2, 5, 6, 4), 5, kernel=(3, 3), stride=(2, 1), pad=(1, 1), num_group=5),
    convolution_case((1, 3, 4), 130, kernel=(2,)),
    convolution_case((1, 1, 1), 1, kernel=(5,), pad=(2,)),
    convolution_case((0, 2, 4), 3, kernel=(2,)),
    convolution_case((2, 0, 4), 3, kernel=(2,)),
    Case(
        "Convolution",
        dense(2, 4, 5, 3),
        dense(2, 2, 1, 3),
        dense(2),
        kernel=(2, 1),
        num_filter=2,
        layout="NHWC",
        expect=channels_last(functools.partial(convolve, kernel=(2, 1))),
    ),
)

POOLS = [
    ({"pool_type": "max"}, np.nanmax),
    ({"pool_type": "sum"}, np.nansum),
    ({"pool_type": "avg"}, lambda windows, axis: np.nan_to_num(windows).mean(axis)),
    ({"pool_type": "avg", "count_include_pad": False}, np.nanmean),
    ({"pool_type": "lp", "p_value": 2}, lambda windows, axis: np.sqrt(np.nansum(windows**2, axis))),
]
GEOMETRIES = [
    ((2, 2, 7), {"kernel": (3,)}),
    ((1, 2, 6, 7), {"kernel": (3, 2), "stride": (2, 3), "pad": (1, 1)}),
    ((1, 2, 4, 3, 4), {"kernel": (2, 2, 3), "stride": (2, 1, 1), "pad": (1, 0, 1)}),
]


def pooled(reduce, geometry, x):
    return reduce(windows_of(x, fill=np.nan, **geometry), -1)


def overhanging_means(x):
    # The last window covers one value and one place of padding. What lies beyond the padding does not count.
    return np.stack([x[..., :2].sum(-1) / 3, x[..., 1:4].mean(-1), x[..., 3:].mean(-1), x[..., 5] / 2], -1)


test_pooling = table(
    *(
        Case("Pooling", dense(*shape), expect=functools.partial(pooled, reduce, geometry), **kind, **geometry)
        for kind, reduce in POOLS
        for shape, geometry in GEOMETRIES
    ),
    Case(
        "Pooling", dense(2, 3, 4, 5), global_pool=True, pool_type="avg", expect=lambda x: x.mean((2, 3), keepdims=True)
    ),
    Case("Pooling", dense(2, 4, 3), global_pool=True, layout="NWC", expect=lambda x: x.max(1, keepdims=True)),
    Case(
        "Pooling",
        positive(1, 2, 6),
        kernel=3,
        stride=2,
        pad=1,
        pool_type="avg",
        pooling_convention="full",
        expect=overhanging_means,
    ),
    Case("Pooling", given([[[1, np.nan, 2]]]), kernel=3, expect=lambda x: x.max(2, keepdims=True), gradient=False),
)


def test_the_first_of_equal_maxima_gets_the_gradient():
    x = nd.array([[[1, 1, 3, 3]]])
    x.attach_grad()
    with autograd.record():
        out = nd.Pooling(x, kernel=2, stride=2)
    out.backward()
    assert x.grad.asnumpy().tolist() == [[[1, 0, 1, 0]]]


def test_a_convolution_has_second_derivatives(rng):
    x, w, u, v = (rng.normal(size=shape) for shape in [(1, 2, 5), (3, 2, 2)] * 2)
    arrays = [nd.array(each, dtype="float64") for each in (x, w)]
    for array in arrays:
        array.attach_grad()
    with autograd.record():
        out = nd.Convolution(*arrays, kernel=2, num_filter=3, no_bias=True)
        grads = autograd.grad(out * out, arrays, create_graph=True)
    autograd.backward(grads, [nd.array(each, dtype="float64") for each in (u, v)])
    above, middle, below = (np.sum(convolve(x + t * u, w + t * v, kernel=(2,)) ** 2) for t in (1e-4, 0, -1e-4))
    found = np.sum(arrays[0].grad.asnumpy() * u) + np.sum(arrays[1].grad.asnumpy() * v)
    assert found == pytest.approx((above - 2 * middle + below) / 1e-8, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nd.Convolution(x, nd.ones((1, 3, 6)), kernel=6, num_filter=1, no_bias=True), "does not fit"),
        (lambda x: nd.Convolution(x, nd.ones((2, 1, 1)), kernel=1, num_filter=2, num_group=2, no_bias=True), "groups"),
        (lambda x: nd.Pooling(x, kernel=(2, 2)), "each of the axes"),
        (lambda x: nd.Pooling(x, kernel=2, stride=2**63 - 1), "below"),
        (lambda x: nd.Pooling(x, kernel=2, stride=0), ">= 1"),
        (lambda x: nd.Pooling(x, kernel=2, layout="NCHW"), "needs the axes"),
        (lambda x: nd.Pooling(x, kernel=2, stride=2, pad=1, pooling_convention="full"), "none of the 5 values"),
    ],
)
def test_impossible_windows_are_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(nd.ones((1, 3, 5)))
