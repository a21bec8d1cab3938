import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.cases import Case, dense, table


def spread(data, weight, stride, dilate, pad, adj, groups=1):
    """Add each value's filters into the result, one place of the kernel at a time."""
    lengths, kernel = np.array(data.shape[2:]), np.array(weight.shape[2:])
    full = (lengths - 1) * stride + (kernel - 1) * dilate + 1 + adj
    out = np.zeros((len(data), groups, weight.shape[1], *full))
    data, weight = data.reshape(len(data), groups, -1, *lengths), weight.reshape(groups, -1, *weight.shape[1:])
    for place in np.ndindex(*kernel):
        region = map(slice, np.multiply(place, dilate), np.multiply(place, dilate) + (lengths - 1) * stride + 1, stride)
        out[..., *region] += np.einsum("ngc...,gcf->ngf...", data, weight[..., *place])
    return out.reshape(len(data), -1, *full)[..., *map(slice, pad, full - pad)]


test_deconvolution = table(
    Case(
        "Deconvolution",
        *(dense(2, 4, 5), dense(4, 3, 3), dense(6)),
        expect=lambda x, w, b: spread(x, w, (3,), (2,), (1,), (2,), 2) + b[:, None],
        **{"kernel": 3, "stride": 3, "dilate": 2, "pad": 1, "adj": 2, "num_filter": 6, "num_group": 2},
        no_bias=False,
    ),
    Case(
        "Deconvolution",
        *(dense(1, 2, 3, 4), dense(2, 1, 3, 2)),
        expect=lambda x, w: spread(x, w, (2, 2), (1, 1), (2, 1), (1, 0)),
        **{"kernel": (3, 2), "stride": (2, 2), "pad": (9, 9), "target_shape": (4, 6), "num_filter": 1},
    ),
    Case(
        "Deconvolution",
        *(dense(1, 2, 2, 3, 2), dense(2, 2, 1, 2, 3)),
        expect=lambda x, w: np.moveaxis(
            spread(np.moveaxis(x, -1, 1), np.moveaxis(w, -1, 1), (1, 2, 1), 1, (0, 0, 1), 0), 1, -1
        ),
        **{"kernel": (2, 1, 2), "stride": (1, 2, 1), "pad": (0, 0, 1), "num_filter": 3, "layout": "NDHWC"},
    ),
)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"adj": 1}, "less than the stride"), ({"target_shape": 9}, "cannot be cut"), ({"pad": 2}, "empty")],
)
def test_impossible_lengths_are_refused(options, message):
    with pytest.raises(mx.MXNetError, match=message):
        nd.Deconvolution(nd.ones((1, 1, 3)), nd.ones((1, 1, 2)), kernel=2, num_filter=1, **options)
