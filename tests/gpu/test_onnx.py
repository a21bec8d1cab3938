import numpy as np

import mxcy as mx
from tests.onnx.models import assert_same, random, runtime, saved

MODEL = """g (float[batch, 2, 3] x) => (float[batch, 6] y) <int64[1] rest = {-1}, int64[3] order = {2, 0, -2}> {
    batch = Shape<end = 1>(x)
    shape = Concat<axis = 0>(batch, rest)
    mixed = Gather<axis = 2>(x, order)
    flat = Reshape(mixed, shape)
    y = MatMul(flat, w)
}"""


def test_an_imported_model_runs_and_trains_on_the_card(tmp_path):
    path = saved(tmp_path, MODEL, w=random(6, 6))
    net, x = mx.contrib.onnx.import_to_gluon(path, mx.gpu()), random(4, 2, 3)
    with mx.autograd.record():
        y = net(mx.nd.array(x, mx.gpu()))
    y.backward()
    assert y.context == mx.gpu()
    assert_same(y, runtime(path)(x))
    expected = x[:, :, [2, 0, 1]].reshape(4, 6).T @ np.ones((4, 6))
    np.testing.assert_allclose(net.collect_params()["w"].grad().asnumpy(), expected, atol=1e-5)
