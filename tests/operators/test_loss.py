import numpy as np
import pytest
from scipy import special

import mxcy as mx
from mxcy import autograd, nd
from tests.cases import RUNNERS, Case, csr, dense, given, ids, positive, table


def huber(x):
    return np.where(abs(x) < 0.25, 2 * x * x, abs(x) - 0.125)


def one_hot(label, classes=3):
    return label[..., None] == np.arange(classes)


def error(x, label):
    return special.softmax(x, -1) - one_hot(label, x.shape[-1])


def along_axis_1(x, label):
    return np.moveaxis(error(np.moveaxis(x, 1, -1), label), -1, 1)


def unless_ignored(gradient, label):
    return gradient * (label != -1)


CLASSES = given([0, -1, 2, 2], "float32")
PLACES = given([[0, -1], [2, 1]], "int64")

test_outputs = table(
    Case("smooth_l1", dense(40), scalar=2, expect=huber),
    Case("LinearRegressionOutput", dense(3, 2), dense(3, 2), expect=lambda x, y: x, gradient=False),
    Case("MAERegressionOutput", dense(3, 1), dense(3), expect=lambda x, y: x, gradient=False),
    Case("LogisticRegressionOutput", dense(3), dense(3, 1), expect=lambda x, y: special.expit(x), gradient=False),
    Case("MakeLoss", dense(3), expect=lambda x: x, gradient=False),
    Case("make_loss", csr(3, 4), expect=lambda x: x, result="csr", gradient=False),
    *(
        Case("SoftmaxOutput", dense(2, 3, 4), dense(2, 3, 4), expect=expect, gradient=False, **options)
        for options, expect in (
            ({}, lambda x, y: special.softmax(x, (1, 2))),
            ({"multi_output": True}, lambda x, y: special.softmax(x, 1)),
            ({"preserve_shape": True}, lambda x, y: special.softmax(x, 2)),
        )
    ),
)

# Here `expect` is the gradient of the first input, when a gradient of 5 arrives from above.
GRADIENTS = [
    Case("LinearRegressionOutput", dense(3, 2), dense(3, 2), grad_scale=3, expect=lambda x, y: (x - y) * 1.5),
    Case("MAERegressionOutput", dense(5, 1), dense(5), expect=lambda x, y: np.sign(x - y[:, None])),
    Case("LogisticRegressionOutput", dense(5), ids(5, below=2), expect=lambda x, y: special.expit(x) - y),
    Case("LinearRegressionOutput", dense(3, 4), csr(3, 4), expect=lambda x, y: (x - y) / 4),
    Case("make_loss", dense(3), expect=np.ones_like),
    Case("MakeLoss", dense(4, 2), grad_scale=2, normalization="batch", expect=lambda x: x * 0 + 0.5),
    Case(
        "MakeLoss", dense(4, 2), valid_thresh=0.5, normalization="valid", expect=lambda x: x * 0 + 1 / np.sum(x > 0.5)
    ),
    Case("SoftmaxOutput", dense(4, 3), ids(4, below=3), expect=error),
    Case("SoftmaxOutput", dense(4, 3), ids(4, 1, below=3), out_grad=True, expect=lambda x, y: error(x, y[:, 0]) * 5),
    Case(
        "SoftmaxOutput", dense(4, 3), positive(4, 3), grad_scale=2, expect=lambda x, y: (special.softmax(x, 1) - y) * 2
    ),
    Case(
        "SoftmaxOutput",
        dense(4, 3),
        ids(4, below=3),
        smooth_alpha=0.2,
        expect=lambda x, y: error(x, y) + np.where(one_hot(y), 0.2, -0.1),
    ),
    Case(
        "SoftmaxOutput",
        dense(2, 4, 3),
        ids(2, 4, below=3),
        preserve_shape=True,
        normalization="batch",
        expect=lambda x, y: error(x, y) / 8,
    ),
    *(
        Case(
            "SoftmaxOutput",
            dense(4, 3),
            CLASSES,
            use_ignore=True,
            normalization=kind,
            expect=lambda x, y, count=count: unless_ignored(error(x, y), y[:, None]) / count,
        )
        for kind, count in {"null": 1, "batch": 4, "valid": 3}.items()
    ),
    *(
        Case(
            "SoftmaxOutput",
            dense(2, 3, 2),
            PLACES,
            multi_output=True,
            use_ignore=True,
            normalization=kind,
            expect=lambda x, y, count=count: unless_ignored(along_axis_1(x, y), y[:, None]) / count,
        )
        for kind, count in {"null": 2, "batch": 4, "valid": 3}.items()
    ),
]


@pytest.mark.parametrize("case", GRADIENTS, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_output_gives_the_gradient_of_its_loss(case, dtype):
    values = case.draw(dtype)
    for run in RUNNERS:
        data, *label = case.arrays(values)
        data.attach_grad()
        with autograd.record():
            out = run(case, [data, *label])
        out.backward(nd.ones_like(out) * 5)
        np.testing.assert_allclose(
            data.grad.asnumpy(), case.expected(values)[0], atol=1e-5 if dtype == "float32" else 1e-2
        )


@pytest.mark.parametrize("label", [3, -1, 0.5, np.nan])
def test_a_label_that_is_no_class_is_an_error(label):
    data = nd.ones((2, 3))
    data.attach_grad()
    with autograd.record():
        out = nd.SoftmaxOutput(data, nd.array([0, label]))
    out.backward()
    with pytest.raises(mx.MXNetError, match="position 1 is not a class"):
        data.grad.wait_to_read()


@pytest.mark.parametrize("function", [nd.SoftmaxOutput, nd.LinearRegressionOutput])
def test_a_label_of_another_shape_is_refused(function):
    with pytest.raises(mx.MXNetError, match="label has the shape"):
        function(nd.ones((2, 3)), nd.ones((3, 2)))


@pytest.mark.parametrize(
    ("name", "options", "data", "label"),
    [
        ("LinearRegressionOutput", {}, (4, 1), (4,)),
        ("LogisticRegressionOutput", {}, (4, 2), (4, 2)),
        ("SoftmaxOutput", {}, (4, 3), (4,)),
        ("SoftmaxOutput", {"multi_output": True}, (4, 3, 2, 5), (4, 10)),
        ("SoftmaxOutput", {"preserve_shape": True}, (4, 3, 2), (4, 3)),
    ],
)
def test_the_shape_of_the_label_is_inferred(name, options, data, label):
    assert getattr(mx.sym, name)(mx.sym.var("data"), **options).infer_shape(data=data)[0] == [data, label]
