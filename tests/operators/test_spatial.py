"""Operators on images. `tests/gluon/test_networks.py` compares more of their attributes with MXNet."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import mxcy as mx
from mxcy import nd, sym
from tests.cases import Case, dense, given, table


def interpolated(images, rows, columns, mode="grid-constant"):
    """`rows` and `columns` hold the points of each example."""
    points = zip(*np.broadcast_arrays(rows, columns, np.zeros((len(images), 1, 1)))[:2])
    return np.array([[ndimage.map_coordinates(c, at, order=1, mode=mode) for c in x] for x, at in zip(images, points)])


def sampled(images, grid):
    return interpolated(images, *((grid[:, at] + 1) * (images.shape[3 - at] - 1) / 2 for at in (1, 0)))


def affine(matrices):
    x, y = np.meshgrid(np.linspace(-1, 1, 3), np.linspace(-1, 1, 2))
    return np.einsum("nij,jhw->nihw", matrices.reshape(-1, 2, 3), [x, y, x * 0 + 1])


def correlated(first, second):
    first, second = (np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]) for x in (first, second))
    shifts = [np.roll(second, (-y, -x), (2, 3)) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    return np.stack([(first * moved).mean(1)[:, 1:-1, 1:-1] for moved in shifts], 1)


def pooled(x, rows, columns, reduce):
    bins = [[reduce(x[..., slice(*down), slice(*across)], (-2, -1)) for across in columns] for down in rows]
    return np.moveaxis(bins, (0, 1), (-2, -1))


def aligned(x, rois):
    points = interpolated(x[1:], 0.5 + np.arange(0.25, 2, 0.5)[:, None], 1 + np.arange(0.375, 3, 0.75), "nearest")
    return np.concatenate([points.reshape(1, -1, 2, 2, 2, 2).mean((3, 5)), np.zeros((1, 2, 2, 2))])


def summed_back(columns):
    out = np.zeros((1, 2, 7))
    for place in range(3):
        out[..., place : place + 5 : 2] += columns.reshape(1, 2, 3, 3)[:, :, place]
    return out[..., 1:-1]


def with_regions(name, **attributes):
    def regions(F, x, rois):
        return getattr(F.contrib if name == "ROIAlign" else F, name)(x, F.stop_gradient(rois), **attributes)

    return regions


IMAGES = dense(2, 2, 4, 5)
test_spatial = table(
    Case("UpSampling", IMAGES, expect=lambda x: x.repeat(2, 2).repeat(2, 3), scale=2, sample_type="nearest"),
    Case("Crop", IMAGES, expect=lambda x: x[..., 1:3, 1:3], h_w=(2, 2), center_crop=True),
    Case("BilinearSampler", IMAGES, dense(2, 2, 3, 2), expect=sampled),
    Case("GridGenerator", dense(2, 6), expect=affine, transform_type="affine", target_shape=(2, 3)),
    Case(
        "SpatialTransformer",
        *(IMAGES, dense(2, 6, low=-0.7, high=0.7)),
        expect=lambda x, loc: sampled(x, affine(loc)),
        **{"target_shape": (2, 3), "transform_type": "affine", "sampler_type": "bilinear"},
    ),
    Case("Correlation", IMAGES, IMAGES, expect=correlated, pad_size=1),
    Case(
        "contrib.AdaptiveAvgPooling2D",
        IMAGES,
        expect=lambda x: pooled(x, [(0, 2), (2, 4)], [(0, 2), (1, 4), (3, 5)], np.mean),
        output_size=(2, 3),
    ),
    Case(
        "contrib.BilinearResize2D",
        IMAGES,
        expect=lambda x: interpolated(x, np.linspace(0, 3, 3)[:, None], np.linspace(0, 4, 7)),
        **{"height": 3, "width": 7},
    ),
    Case(
        with_regions("ROIPooling", pooled_size=(2, 2), spatial_scale=1),
        *(IMAGES, given([[1, 1, 0, 3, 3], [-1, 0, 0, 1, 1]])),
        expect=lambda x, rois: np.stack(
            [pooled(x[1], [(0, 2), (2, 4)], [(1, 3), (2, 4)], np.max), x[0, :, :2, :2] * 0]
        ),
    ),
    Case(
        with_regions("ROIAlign", pooled_size=(2, 2), spatial_scale=0.5, sample_ratio=2),
        *(IMAGES, given([[1, 2, 1, 8, 5], [-1, 0, 0, 1, 1]])),
        expect=aligned,
    ),
    Case(
        "im2col",
        IMAGES,
        expect=lambda x: (
            sliding_window_view(x, (2, 3), (2, 3))[:, :, ::2].transpose(0, 1, 4, 5, 2, 3).reshape(2, 12, 6)
        ),
        **{"kernel": (2, 3), "stride": (2, 1)},
    ),
    Case("col2im", dense(1, 6, 3), expect=summed_back, output_size=5, kernel=3, stride=2, pad=1),
    Case("SoftmaxActivation", IMAGES, expect=lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True), mode="channel"),
    Case("SVMOutput", dense(2, 3), given([0, 2], "int32"), expect=lambda x, label: x, gradient=False),
)


def test_bilinear_upsampling_starts_out_as_interpolation():
    net = sym.UpSampling(data=sym.var("data"), scale=2, sample_type="bilinear", num_filter=1, name="up")
    module = mx.mod.Module(sym.load_json(net.tojson()), label_names=None)
    module.bind([("data", (1, 1, 2, 3))])
    module.init_params()
    module.forward(mx.io.DataBatch([nd.array([[[[0, 4, 8]] * 2]])]))
    assert module.get_outputs()[0].asnumpy()[0, 0, 1, 1:-1].tolist() == [1, 3, 5, 7]


def test_points_far_outside_give_zeros_and_nan_stays():
    grid = nd.array([[[[1e30, -np.inf, np.nan]], [[0, 0, 0]]]])
    np.testing.assert_equal(nd.BilinearSampler(nd.ones((1, 1, 2, 2)), grid).asnumpy().ravel(), [0, 0, np.nan])


@pytest.mark.parametrize("function", [nd.ROIPooling, nd.contrib.ROIAlign])
@pytest.mark.parametrize("region", [[1, 0, 0, 1, 1], [np.nan, 0, 0, 1, 1], [0, 0, 0, np.inf, 1]])
def test_a_region_outside_the_batch_is_an_error(function, region):
    with pytest.raises(mx.MXNetError, match="not in one of the 1 images"):
        function(nd.ones((1, 1, 2, 2)), nd.array([region]), (1, 1), 1).wait_to_read()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: nd.Crop(x, h_w=(2, 2), offset=(2, 0)), "does not lie within"),
        (lambda x: nd.UpSampling(x, x[:, :, :2], scale=2, sample_type="nearest"), "no whole factor"),
        (lambda x: nd.Correlation(x, x, max_displacement=2), "do not fit"),
        (lambda x: nd.contrib.BilinearResize2D(x, scale_height=0.1, scale_width=1), "at least one pixel"),
        (lambda x: nd.col2im(x[0], (9, 9), (1, 1)), "is needed"),
    ],
)
def test_sizes_that_do_not_fit_are_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call(nd.ones((1, 1, 3, 3)))
