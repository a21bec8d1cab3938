import numpy as np
import pytest

import mxcy as mx
from tests.cases import Case, given, table
from tests.operators.boxes import ANSWERS, CALLS


def as_in_mxnet(number, name, inputs, attributes):
    def expect(*values):
        with np.load(ANSWERS) as answers:
            return [answers[key] for key in answers if key.startswith(f"{number}/")]

    return Case(
        f"contrib.{name}", *map(given, inputs), expect=expect, dtypes=("float32",), gradient=False, **attributes
    )


def survivors_by_center(rows):
    kept = rows[[2, 0]]
    boxes = np.hstack([kept[:, 4:], (kept[:, :2] + kept[:, 2:4]) / 2, kept[:, 2:4] - kept[:, :2]])
    return np.vstack([np.roll(boxes, -1, 1), np.full(5, -1)])


test_detection = table(
    *(as_in_mxnet(number, *call) for number, call in enumerate(CALLS)),
    Case(
        "contrib.box_nms",
        given([[0, 0, 4, 4, 0.5], [0, 0, 4, 3, 0.25], [5, 5, 6, 7, 0.75]]),
        coord_start=0,
        score_index=4,
        out_format="center",
        expect=survivors_by_center,
    ),
)

APART = mx.nd.array([[[0, 0, 0.2, 0.2], [0.4, 0.4, 0.6, 0.6], [0.8, 0.8, 1, 1]]])


def test_the_background_may_be_any_class_and_rows_past_the_best_lose_their_class():
    scores = mx.nd.array([[[0.5, 0.1, 0], [0.5, 0.2, 0.7], [0, 0.7, 0.3]]])
    rows = mx.nd.contrib.MultiBoxDetection(scores, mx.nd.zeros((1, 12)), APART, background_id=1, nms_topk=2)
    np.testing.assert_allclose(rows.asnumpy()[0, :, :3], [[1, 0.7, 0.4], [0, 0.5, 0], [-1, 0.3, 0.8]], atol=1e-6)


def test_the_hardest_negatives_make_up_the_minimum():
    label, scores = mx.nd.array([[[0, 0, 0, 0.2, 0.2]]]), mx.nd.array([[[0, 5, 1], [0, 0, 0]]])
    classes = mx.nd.contrib.MultiBoxTarget(APART, label, scores, negative_mining_ratio=0.1, minimum_negative_samples=1)
    assert classes[2].asnumpy().tolist() == [[1, -1, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.nd.contrib.box_nms(mx.nd.ones((3, 5))), "no rows with a box"),
        (lambda: mx.nd.contrib.box_iou(mx.nd.ones((3, 5)), APART), "lhs"),
        (lambda: mx.nd.contrib.MultiBoxPrior(mx.nd.ones((1, 1, 2, 2)), ratios=(0,)), "positive"),
        (lambda: mx.nd.contrib.MultiBoxTarget(APART, mx.nd.ones((1, 1, 4)), mx.nd.ones((1, 2, 3))), "class and a box"),
    ],
)
def test_arrays_that_hold_no_boxes_are_refused(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()
