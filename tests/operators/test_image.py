import numpy as np
import pytest

import mxcy as mx
from mxcy.gluon.data.vision import transforms
from tests.cases import Case, dense, table

test_operator = table(
    Case("image.flip_left_right", dense(3, 5, 3), expect=lambda x: x[:, ::-1]),
    Case("image.flip_top_bottom", dense(2, 3, 2, 1), expect=lambda x: x[:, ::-1]),
    Case("image.crop", dense(4, 5, 3), x=1, y=2, width=3, height=1, expect=lambda x: x[2:3, 1:4]),
    Case(
        "image.to_tensor",
        dense(2, 3, 3),
        expect=lambda x: x.transpose(2, 0, 1) / 255,
        dtypes=["float32"],
        gradient=False,
    ),
    Case("image.normalize", dense(3, 1, 2), mean=(0, 1, 2), std=2, expect=lambda x: (x - np.c_[:3][:, None]) / 2),
    Case("image.resize", dense(4, 2, 3), size=(1, 2), expect=lambda x: x.reshape(2, 1, 4, 3).mean(2), gradient=False),
    Case(
        "image.random_saturation",
        dense(2, 2, 3),
        min_factor=0,
        max_factor=0,
        expect=lambda x: (x @ [[0.299], [0.587], [0.114]]).repeat(3, 2),
        gradient=False,
    ),
)


@pytest.mark.parametrize(
    "name", ["Brightness", "Contrast", "Saturation", "Hue", "ColorJitter", "Lighting", "FlipLeftRight", "FlipTopBottom"]
)
def test_a_hybridized_random_transform_draws_anew_each_time(name, rng):
    block = getattr(transforms, f"Random{name}")(*(() if "Flip" in name else (0.3,)))
    block.hybridize()
    image = mx.nd.array(rng.integers(0, 256, (3, 3, 3)), dtype="uint8")
    results = [block(image).asnumpy() for _ in range(12)]
    assert results[0].dtype == np.uint8 and len(np.unique(results, axis=0)) > 1


def test_a_crop_must_lie_within_the_image():
    with pytest.raises(mx.MXNetError, match="not within"):
        mx.image.fixed_crop(mx.nd.zeros((4, 4, 3)), 2, 0, 3, 3)
