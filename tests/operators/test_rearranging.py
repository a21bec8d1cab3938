import numpy as np
import pytest

import mxcy as mx
from tests.cases import Case, dense, table

WIDTHS = ((0, 0), (0, 0), (2, 1), (0, 3))


def padding(mode, **options):
    return lambda x: np.pad(x, WIDTHS, mode, **options)


def spread(x):
    out = np.empty((2, 2, 2, 6))
    for row, column in np.ndindex(2, 2):
        first = (row * 2 + column) * 2
        out[:, :, row::2, column::2] = x[:, first : first + 2]
    return out


def gathered(x):
    return np.concatenate([x[:, :, row::2, column::2] for row, column in np.ndindex(2, 2)], 1)


test_rearranging = table(
    *(
        Case("pad", dense(2, 1, 3, 4), mode=mode, pad_width=sum(WIDTHS, ()), expect=padding(mode))
        for mode in ("constant", "edge", "reflect")
    ),
    Case(
        "Pad",
        dense(3),
        mode="constant",
        pad_width=(1, 2),
        constant_value=7,
        expect=lambda x: np.pad(x, (1, 2), constant_values=7),
        dtypes=("float32", "int64"),
    ),
    Case("depth_to_space", dense(2, 8, 1, 3), block_size=2, expect=spread),
    Case("space_to_depth", dense(2, 3, 4, 2), block_size=2, expect=gathered),
    Case("split_v2", dense(2, 5), indices_or_sections=(1, 1, 3), axis=-1, expect=lambda x: np.split(x, (1, 1, 3), 1)),
    Case("_internal._split_v2", dense(2, 5), indices=(), sections=3, expect=lambda x: np.array_split(x, 3, 1)),
    Case("split_v2", dense(4, 2), indices_or_sections=2, expect=lambda x: np.split(x, 2)),
    Case("split_v2", dense(2, 3), indices_or_sections=2, squeeze_axis=True, expect=list),
)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.pad("reflect", (0, 0, 0, 0, 2, 0, 0, 0)), "too short"),
        (lambda x: x.pad("edge", (1, 1)), "each axis"),
        (lambda x: x.pad("constant", (0, 0, 0, 0, -1, 0, 0, 0)), "negative"),
        (lambda x: x.depth_to_space(2), "multiple of 4"),
        (lambda x: x.split_v2(2, axis=3), "equal parts"),
        (lambda x: x.split_v2((2, 1), axis=3), "rising"),
        (lambda x: x.split_v2((4,), axis=3), "at 4"),
    ],
)
def test_what_does_not_fit_is_refused(call, message):
    with pytest.raises((mx.MXNetError, ValueError), match=message):
        call(mx.nd.ones((1, 2, 2, 3)))
