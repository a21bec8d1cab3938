import numpy as np
import pytest

import mxcy as mx
from mxcy import nd
from tests.cases import Case, dense, given, table

ANCHORS = np.array([[[0, 0, 2, 2], [1, 0.5, 4, 3], [-1, 2, 0, 5]]])
OBJECTS = np.array([[[0.5, 0, 3, 1], [1, 1, 2, 4]]])


def decoded(offsets, anchors):
    centers, sizes = anchors[..., :2] + offsets[..., :2] * anchors[..., 2:], np.exp(offsets[..., 2:]) * anchors[..., 2:]
    return np.concatenate([centers - sizes / 2, centers + sizes / 2], -1)


test_boxes = table(Case("contrib.box_decode", dense(2, 3, 4), given(ANCHORS), expect=decoded, gradient=False))


def test_decoding_undoes_encoding_for_the_positive_anchors():
    given = [[1, -1, 1]], [[1, -1, 0]], ANCHORS, OBJECTS, [0] * 4, [0.1, 0.1, 0.2, 0.2]
    offsets, mask = nd.contrib.box_encode(*map(nd.array, given))
    boxes = nd.contrib.box_decode(offsets, nd.array(ANCHORS), 0.1, 0.1, 0.2, 0.2, format="corner")
    np.testing.assert_allclose(boxes.asnumpy()[0], [OBJECTS[0, 1], ANCHORS[0, 1], OBJECTS[0, 0]], atol=1e-6)
    assert mask.asnumpy()[0, :, 0].tolist() == [1, 0, 1]


def test_a_match_outside_its_image_is_refused():
    given = [[1, 1, 1]] * 2, [[2, 0, 0]] * 2, ANCHORS.repeat(2, 0), OBJECTS.repeat(2, 0), [0] * 4, [1] * 4
    with pytest.raises(mx.MXNetError, match="2"):
        nd.contrib.box_encode(*map(nd.array, given))[0].asnumpy()


@pytest.mark.parametrize("shape", [(7, 4), (3, 9), (30, 30), (0, 2), (2, 0)])
def test_matching_takes_the_best_score_that_is_left(shape, rng):
    scores, of_rows, of_columns = rng.integers(0, 5, shape), [-1] * shape[0], [-1] * shape[1]
    for row, column in sorted(np.argwhere(scores > 1).tolist(), key=lambda at: -scores[*at]):
        if of_rows[row] == of_columns[column] == -1:
            of_rows[row], of_columns[column] = column, row
    found = nd.contrib.bipartite_matching(nd.array(scores), threshold=1)
    assert [each.asnumpy().tolist() for each in found] == [of_rows, of_columns]
