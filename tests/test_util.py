import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mxcy as mx
from mxcy import nd, sym

SWITCHES = {
    "shape": (mx.is_np_shape, mx.set_np_shape, mx.np_shape, mx.use_np_shape),
    "dtype": (mx.is_np_default_dtype, mx.set_np_default_dtype, mx.np_default_dtype, mx.use_np_default_dtype),
}


def on_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.mark.parametrize("name", SWITCHES)
def test_a_switch_is_off_or_on_for_one_thread_or_on_for_all(name):
    is_on, turn, scope, _ = SWITCHES[name]
    try:
        assert (turn(True), is_on(), on_another_thread(is_on)) == (False, True, False)
        assert (turn(2), is_on(), on_another_thread(is_on)) == (True, True, True)
        with scope(False):
            assert (is_on(), on_another_thread(is_on)) == (False, True)
        assert is_on()
    finally:
        turn(False)
    assert (is_on(), on_another_thread(is_on)) == (False, False)
    with pytest.raises(ValueError, match="2 for all threads"):
        turn(3)


@pytest.mark.parametrize("name", SWITCHES)
def test_functions_and_classes_can_be_decorated(name):
    is_on, _, _, use = SWITCHES[name]

    @use
    class Asking:
        seen = property(lambda self: is_on())
        method = lambda self: is_on()  # noqa: E731
        static = staticmethod(is_on)

    assert [use(is_on)(), Asking().seen, Asking().method(), Asking.static(), is_on()] == [True] * 4 + [False]


def test_single_values_have_no_axes():
    matrix = nd.array([[1, 2], [3, 4]])
    with mx.np_shape():
        values = [matrix[1][0], matrix[1, -1], matrix[0][..., 0], nd.random.uniform(1, 1, shape=())]
        assert [(each.shape, float(each)) for each in values] == [((), 3), ((), 4), ((), 1), ((), 1)]
        assert (matrix[0].shape, matrix[0, :1].shape, matrix.sum().shape) == ((2,), (1,), (1,))
    assert matrix[1][0].shape == matrix[1, 0].shape == nd.random.uniform(shape=()).shape == (1,)


def test_inference_takes_shapes_literally():
    x = sym.var("x")
    with mx.np_shape():
        assert [(x + 1).infer_shape(x=shape)[1] for shape in ((0, 3), ())] == [[(0, 3)], [()]]
        assert [(x + 1).infer_shape_partial(x=shape)[1] for shape in ((-1, 3), None)] == [[(-1, 3)], [None]]
        assert (x + sym.ones((-1, 3))).eval(x=nd.ones((2, 3)))[0].sum() == 12
        assert sym.concat(x, sym.ones((0, 3)), dim=0).simple_bind(mx.cpu(), x=(2, 3)).forward()[0].shape == (2, 3)
    assert (x + 1).infer_shape_partial(x=(0, 3))[1] == [(0, 3)]
    assert (x + sym.var("y")).infer_shape(x=(0, 3), y=(2, 0))[1] == [(2, 3)]


@pytest.mark.parametrize("active", [False, True])
def test_a_layer_finds_its_shape_and_takes_an_empty_batch(active):
    with mx.np_shape():
        layer = mx.gluon.nn.Dense(3)
        layer.initialize()
        layer.hybridize(active)
        assert layer.weight.shape == (3, -1)
        assert (layer(nd.ones((0, 4))).shape, layer.weight.shape) == ((0, 3), (3, 4))


def test_a_saved_symbol_keeps_its_meaning_on_the_other_side_of_the_switch():
    open_ended = (sym.var("x", shape=(0, 10)) + sym.zeros((0, 10)) + sym.var("y")).tojson()
    with mx.np_shape():
        assert sym.load_json(open_ended).infer_shape(y=(2, 10))[1] == [(2, 10)]
        empty = sym.zeros((0, 3)).tojson()
        assert sym.load_json(empty).infer_shape()[1] == [(0, 3)]
    assert json.loads(empty)["attrs"]["is_np_shape"] == ["int", 1]
    with pytest.raises(mx.MXNetError, match="np_shape"):
        sym.load_json(empty)


def test_arrays_are_saved_in_the_version_that_mxnet_reads_under_the_switch(tmp_path):
    with mx.np_shape():
        nd.save(tmp_path / "arrays", [nd.ones((0, 3)), nd.ones(()), nd.eye(2).tostype("csr")])
    assert (tmp_path / "arrays").read_bytes()[24:28].hex() == "cafa93f9"
    assert [array.shape for array in nd.load(tmp_path / "arrays")] == [(0, 3), (), (2, 2)]


@pytest.mark.parametrize(
    "make",
    [
        lambda **given: nd.array([1, 2], **given),
        lambda **given: nd.zeros(2, **given),
        lambda **given: nd.ones(2, **given),
        lambda **given: nd.full(2, 7, **given),
        lambda **given: nd.arange(2, **given),
        lambda **given: nd.linspace(0, 1, 2, **given),
        lambda **given: nd.eye(2, **given),
        lambda **given: nd.random.normal(**given),
        lambda **given: sym.ones(2, **given).eval()[0],
    ],
)
def test_the_default_type_can_be_float64(make):
    with mx.np_default_dtype():
        assert (make().dtype, make(dtype="float16").dtype) == (np.float64, np.float16)
    assert make().dtype == np.float32
