import numpy as np

from tests.cases import Case, dense, given, table
from tests.operators.test_spatial import interpolated, pooled

KERNEL = {"kernel": (1, 2), "num_filter": 2, "no_bias": True}
# Fractions that keep every point away from the kinks at whole pixels.
IMAGES, OFFSETS, WEIGHT = dense(2, 3, 3, 4), dense(2, 4, 3, 3, low=0.1, high=0.9), dense(2, 3, 1, 2)


def bent(x, offsets, mask, weight, mode="grid-constant"):
    rows, columns = np.indices((3, 3))
    taps = [
        interpolated(x, rows + offsets[:, 2 * at], columns + at + offsets[:, 2 * at + 1], mode) * mask[:, at, None]
        for at in range(2)
    ]
    return np.einsum("tnchw,fct->nfhw", taps, weight[:, :, 0])


def by_position(F, x, regions):
    return F.contrib.PSROIPooling(x, F.stop_gradient(regions), spatial_scale=1, output_dim=2, pooled_size=2)


def own_channels(x):
    means = pooled(x.reshape(1, 2, 2, 2, 4, 4), [(0, 2), (2, 4)], [(0, 2), (2, 4)], np.mean)
    return np.einsum("ncijij->ncij", means)


test_deformable = table(
    Case(
        "contrib.DeformableConvolution",
        *(IMAGES, OFFSETS, WEIGHT),
        expect=lambda x, offsets, weight: bent(x, offsets, np.ones((2, 2, 3, 3)), weight, "nearest"),
        **KERNEL,
    ),
    Case("contrib.ModulatedDeformableConvolution", IMAGES, OFFSETS, dense(2, 2, 3, 3), WEIGHT, expect=bent, **KERNEL),
    Case(by_position, dense(1, 8, 4, 4), given([[0, 0, 0, 3, 3]]), expect=lambda x, _: own_channels(x), gradient=False),
)
